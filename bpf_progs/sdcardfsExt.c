// SPDX-License-Identifier: GPL-2.0
/*
 * The ExtFUSE programs of sdcardfs-ext.
 *
 * Android's policy lets the daemon open no map for writing, so it sends facts
 * as control messages and the programs store them.
 */

#include <extfuse/program.h>

#include "sdcard_account.h"
#include "sdcard_gate.h"

/* For all mounts together.  Beyond this, checks fall back to the daemon. */
#define SDCARD_MAX_FACTS	65536
#define SDCARD_RELEASE_BATCH	32
#define SDCARD_TYPE_FILE	0100000

struct sdcard_key {
	__u64 conn_id;
	struct sdcard_fact fact;
};

/*
 * bpf_for_each_map_elem() needs a subprogram, and Soong strips what it takes to
 * link one.  So that a mount's entries can be deleted when it ends, they form a
 * list that starts at the all-zero fact.  A withdrawn fact stays in it, as 0.
 */
struct sdcard_entry {
	struct sdcard_fact next;
	__u32 value;
	__u32 padding;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, SDCARD_MAX_FACTS);
	__type(key, struct sdcard_key);
	__type(value, struct sdcard_entry);
} facts SEC(".maps");

_Static_assert(sizeof(struct sdcard_config) == EXTFUSE_CONN_WORDS * sizeof(__u64),
	       "the settings are the connection's data");

struct sdcard_env {
	struct extfuse_ctx *ctx;
	bool unsure;
};

static __sdcard_inline const struct sdcard_config *
sdcard_config_of(const struct extfuse_ctx *ctx)
{
	return (const struct sdcard_config *)ctx->conn_data;
}

static __sdcard_inline __u32 sdcard_env_fact(struct sdcard_env *env,
					     struct sdcard_fact fact)
{
	struct sdcard_key key = { env->ctx->conn_id, fact };
	struct sdcard_entry *entry = bpf_map_lookup_elem(&facts, &key);

	if (entry)
		return entry->value;
	if (!sdcard_config_of(env->ctx)->facts_lost)
		return 0;

	env->unsure = true;
	return SDCARD_UNKNOWN;
}

static __sdcard_inline bool sdcard_env_in_group(struct sdcard_env *env, __u32 gid)
{
	return bpf_extfuse_in_group(env->ctx, gid);
}

static __sdcard_inline void sdcard_env_doubt(struct sdcard_env *env,
					     struct sdcard_fact fact __attribute__((unused)))
{
	env->unsure = true;
}

EXTFUSE_CALLBACK(sdcard_derive)
{
	struct sdcard_name name = {};
	struct extfuse_tag tag;
	int len;

	len = bpf_extfuse_read(ctx, EXTFUSE_SRC_NAME, 0, name.bytes,
			       sizeof(name.bytes));
	if (len <= 0 || len >= (int)sizeof(name.bytes))
		return -ENAMETOOLONG;
	name.len = len;

	/* It may be an alias, which only the daemon can resolve */
	if (!sdcard_name_is_plain(&name))
		return EXTFUSE_SERVER;

	tag = sdcard_child_tag(&ctx->parent_tag, &name,
			       sdcard_config_of(ctx)->hash_key);
	return bpf_extfuse_write(ctx, &tag, sizeof(tag)) ?: EXTFUSE_DONE;
}

EXTFUSE_CALLBACK(sdcard_gate)
{
	struct sdcard_env env = { .ctx = ctx };
	int err = sdcard_gate_errno(&env, sdcard_config_of(ctx), ctx);

	/* Facts and settings change only by control messages */
	if (!err)
		return EXTFUSE_DONE | EXTFUSE_KEEP;
	return env.unsure ? EXTFUSE_SERVER : -err;
}

static __sdcard_inline int sdcard_getattr(struct extfuse_ctx *ctx)
{
	const struct sdcard_config *config = sdcard_config_of(ctx);
	struct sdcard_env env = { .ctx = ctx };
	struct extfuse_attr attr = {};

	if (config->view != SDCARD_PER_UID) {
		struct sdcard_owner owner;

		owner = sdcard_view_owner(&env, config, &ctx->tag, ctx->mode);
		if (env.unsure)
			return EXTFUSE_SERVER;
		attr.valid = EXTFUSE_ATTR_UID | EXTFUSE_ATTR_GID | EXTFUSE_ATTR_MODE;
		attr.uid = owner.uid;
		attr.gid = owner.gid;
		attr.mode = owner.mode;
	} else if (sdcard_hides_links(&ctx->tag)) {
		attr.valid = EXTFUSE_ATTR_NLINK;
		attr.nlink = 1;
	} else {
		return EXTFUSE_BACKING | EXTFUSE_KEEP;
	}
	return bpf_extfuse_write(ctx, &attr, sizeof(attr)) ?: EXTFUSE_BACKING;
}

static __sdcard_inline int sdcard_lookup(struct extfuse_ctx *ctx)
{
	/* The daemon makes the graft */
	if (sdcard_config_of(ctx)->view_flags & SDCARD_SHARES_OBB &&
	    sdcard_zone_of(&ctx->tag) == SDCARD_ZONE_OBB)
		return EXTFUSE_SERVER;

	/* Elsewhere the daemon looks for other spellings */
	return EXTFUSE_KEEP |
	       (ctx->flags & EXTFUSE_F_FOLDED ? EXTFUSE_BACKING : EXTFUSE_IF_FOUND);
}

/* The name's length, or zero if the daemon has rules for such a name */
static __sdcard_inline int sdcard_ordinary_name(struct extfuse_ctx *ctx, bool covered)
{
	struct sdcard_name name = {};
	int len;

	len = bpf_extfuse_read(ctx, EXTFUSE_SRC_NAME, 0, name.bytes,
			       sizeof(name.bytes));
	if (len <= 0 || len >= (int)sizeof(name.bytes))
		return 0;
	name.len = len;

	if (!sdcard_name_is_plain(&name))
		return 0;
	if (covered && (sdcard_name_is(&name, ".nomedia") || !sdcard_name_fits_fat(&name)))
		return 0;
	return len;
}

/* Returns false if something is not known here */
static __sdcard_inline bool sdcard_describe(struct extfuse_ctx *ctx, __u32 len,
					    bool covered, struct sdcard_occupant *file)
{
	struct sdcard_env env = { .ctx = ctx };
	enum sdcard_zone zone = sdcard_zone_of(&ctx->tag);
	__u64 branch = 0, cache = 0;

	/* The daemon also keeps the limit on depth */
	if (bpf_extfuse_read(ctx, EXTFUSE_SRC_BRANCH, 0, &branch, sizeof(branch)) < 0)
		return false;

	if (sdcard_config_of(ctx)->view == SDCARD_PER_UID)
		file->maker = ctx->uid;

	if (sdcard_is_package(zone)) {
		__builtin_memcpy(&cache, SDCARD_CACHE_NAME, sizeof(SDCARD_CACHE_NAME));
		file->in_cache = sdcard_fold(branch) == cache;
		file->appid = sdcard_ask(&env, SDCARD_OWNERS, ctx->tag.id, 0);
		if (file->appid == SDCARD_AID_NOBODY)
			file->appid = 0;
		return !env.unsure;
	}

	bpf_extfuse_read(ctx, EXTFUSE_SRC_NAME, len > 8 ? len - 8 : 0, &file->tail,
			 sizeof(file->tail));
	if (!covered)
		return true;

	/* That fact need not fit in the map */
	file->stock_owner = sdcard_ask(&env, SDCARD_STOCK_OWNER, 0, 0);
	return file->stock_owner && !env.unsure;
}

/* What the kernel has to find equal for both names, or else the daemon renames */
struct sdcard_rename_key {
	struct sdcard_ledger ledger;
	__u32 uid;
	__u32 gid;
	__u32 project;
	__u32 padding;
};

static __sdcard_inline int sdcard_change(struct extfuse_ctx *ctx)
{
	const struct sdcard_config *config = sdcard_config_of(ctx);
	bool removes = ctx->opcode == FUSE_UNLINK || ctx->opcode == FUSE_RMDIR;
	struct sdcard_occupant file = { .is_dir = ctx->opcode == FUSE_MKDIR };
	struct sdcard_env env = { .ctx = ctx };
	struct extfuse_new account;
	bool covered;
	int len;

	/* The top levels have aliases, and a new name may be there in another case */
	if (!(ctx->parent_tag.flags & EXTFUSE_TAG_INHERIT) ||
	    !(removes || ctx->flags & EXTFUSE_F_FOLDED))
		return EXTFUSE_SERVER;

	covered = sdcard_covered(&env, config, &ctx->tag);
	len = sdcard_ordinary_name(ctx, covered);
	if (!len || env.unsure)
		return EXTFUSE_SERVER;
	if (removes)
		return EXTFUSE_BACKING;

	/* It may carry a covered folder along */
	if (covered && ctx->opcode == FUSE_RENAME && ctx->type == SDCARD_TYPE_DIR)
		return EXTFUSE_SERVER;
	if (!sdcard_describe(ctx, len, covered, &file))
		return EXTFUSE_SERVER;

	__builtin_memset(&account, 0, sizeof(account));
	sdcard_account(config->view_flags & (SDCARD_BY_GROUP | SDCARD_BY_PROJECT),
		       &ctx->tag, &file, &account);

	if (ctx->opcode == FUSE_RENAME) {
		struct sdcard_rename_key key = {
			.ledger = sdcard_ledger_of(&ctx->tag, file.in_cache),
			.uid = account.uid,
			.gid = account.gid,
			.project = account.project,
		};

		return bpf_extfuse_write(ctx, &key, sizeof(key)) ?: EXTFUSE_BACKING;
	}

	if (!(account.valid & EXTFUSE_NEW_MODE)) {
		account.valid |= EXTFUSE_NEW_MODE;
		account.mode = file.is_dir ? SDCARD_DIR_MODE : SDCARD_FILE_MODE;
	}
	return bpf_extfuse_write(ctx, &account, sizeof(account)) ?: EXTFUSE_BACKING;
}

static __sdcard_inline int sdcard_setattr(struct extfuse_ctx *ctx)
{
	if (ctx->type != SDCARD_TYPE_FILE && ctx->type != SDCARD_TYPE_DIR)
		return EXTFUSE_SERVER;

	/* chmod() and chown() succeed and change nothing, as on stock Android */
	return EXTFUSE_KEEP |
	       (ctx->flags & EXTFUSE_F_OWNER ? EXTFUSE_DONE : EXTFUSE_BACKING);
}

static __sdcard_inline int sdcard_offer(struct extfuse_ctx *ctx)
{
	switch (ctx->opcode) {
	case FUSE_GETATTR:
		return sdcard_getattr(ctx);
	case FUSE_SETATTR:
		return sdcard_setattr(ctx);
	case FUSE_LOOKUP:
		return sdcard_lookup(ctx);
	case FUSE_MKNOD:
	case FUSE_MKDIR:
	case FUSE_UNLINK:
	case FUSE_RMDIR:
	case FUSE_RENAME:
		return sdcard_change(ctx);
	default:
		return EXTFUSE_BACKING | EXTFUSE_KEEP;
	}
}

EXTFUSE_CALLBACK(sdcard_request)
{
	if (ctx->flags & EXTFUSE_F_BACKED)
		return sdcard_offer(ctx);

	/* Unsupported, but ordinary writes and opens send them */
	switch (ctx->opcode) {
	case FUSE_GETXATTR:
	case FUSE_LISTXATTR:
		return -EOPNOTSUPP;
	case FUSE_IOCTL:
		return -ENOTTY;
	default:
		return EXTFUSE_SERVER;
	}
}

static __sdcard_inline int sdcard_store(__u64 conn_id,
					const struct sdcard_update *update)
{
	struct sdcard_key key = { conn_id, update->fact };
	struct sdcard_key head_key = { .conn_id = conn_id };
	struct sdcard_entry *entry, *head;
	struct sdcard_entry new = {};
	int err;

	entry = bpf_map_lookup_elem(&facts, &key);
	if (entry) {
		entry->value = update->value;
		return 0;
	}
	if (!update->value)
		return 0;

	/* Fails if the head is there already */
	bpf_map_update_elem(&facts, &head_key, &new, BPF_NOEXIST);
	head = bpf_map_lookup_elem(&facts, &head_key);
	if (!head)
		return -E2BIG;

	new.next = head->next;
	new.value = update->value;
	err = bpf_map_update_elem(&facts, &key, &new, BPF_NOEXIST);
	if (!err)
		head->next = update->fact;
	return err;
}

/* While this is set, a missing entry is SDCARD_UNKNOWN and not "no such fact" */
static __sdcard_inline int sdcard_set_facts_lost(struct extfuse_ctx *ctx, bool lost)
{
	struct sdcard_config config = *sdcard_config_of(ctx);

	config.facts_lost = lost;
	return bpf_extfuse_write(ctx, &config, sizeof(config));
}

EXTFUSE_CALLBACK(sdcard_control)
{
	struct sdcard_update update = {};

	if (bpf_extfuse_read(ctx, EXTFUSE_SRC_MESSAGE, 0, &update,
			     sizeof(update)) != sizeof(update) ||
	    !update.fact.table || update.padding)
		return -EINVAL;

	if (update.fact.table == SDCARD_ALL_SENT)
		return sdcard_set_facts_lost(ctx, false) ?: EXTFUSE_DONE;
	if (!sdcard_store(ctx->conn_id, &update) ||
	    update.fact.table >= SDCARD_STOCK_GRANTS)
		return EXTFUSE_DONE;
	return sdcard_set_facts_lost(ctx, true) ?: -ENOSPC;
}

EXTFUSE_CALLBACK(sdcard_release)
{
	struct sdcard_key head_key = { .conn_id = ctx->conn_id };
	struct sdcard_entry *head = bpf_map_lookup_elem(&facts, &head_key);
	int i;

	if (!head)
		return EXTFUSE_DONE;

	for (i = 0; i < SDCARD_RELEASE_BATCH; i++) {
		struct sdcard_key key = { ctx->conn_id, head->next };
		struct sdcard_entry *entry = bpf_map_lookup_elem(&facts, &key);

		if (!entry || !key.fact.table) {
			bpf_map_delete_elem(&facts, &head_key);
			return EXTFUSE_DONE;
		}
		head->next = entry->next;
		bpf_map_delete_elem(&facts, &key);
	}
	return EXTFUSE_AGAIN;
}

SEC(".struct_ops.link")
struct extfuse_ops ops = {
	.derive		= (void *)sdcard_derive,
	.gate		= (void *)sdcard_gate,
	.request	= (void *)sdcard_request,
	.control	= (void *)sdcard_control,
	.release	= (void *)sdcard_release,
	.version	= EXTFUSE_VERSION,
	.name		= SDCARD_OPS_NAME,
	.offers		= EXTFUSE_ALL_OFFERS,
};

char _license[] SEC("license") = "GPL";
