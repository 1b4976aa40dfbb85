// SPDX-License-Identifier: GPL-2.0
/*
 * The ExtFUSE programs of extfuse-bindfs.  They give each stat and permission
 * check the owner and mode to show, and each new file its owner.
 */

#include <extfuse/mirror_program.h>
#include <linux/stat.h>

#include "rules.h"

/* The server sets the size, and fills it before the mount can be reached */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u32);
} rules SEC(".maps");

static __u32 bindfs_rule(__u32 kind, __u32 id, __u32 otherwise)
{
	struct bindfs_rule key = { .kind = kind, .id = id };
	__u32 *value = bpf_map_lookup_elem(&rules, &key);

	return value ? *value : otherwise;
}

static __always_inline int bindfs_getattr(struct extfuse_ctx *ctx)
{
	struct extfuse_attr attr = {};

	if (bpf_extfuse_read(ctx, EXTFUSE_SRC_BACKING, 0, &attr, sizeof(attr)) != sizeof(attr))
		return EXTFUSE_SERVER;

	bindfs_show(ctx->uid, ctx->type, &attr);
	return bpf_extfuse_write(ctx, &attr, sizeof(attr)) ?: EXTFUSE_BACKING | EXTFUSE_KEEP;
}

static __always_inline int bindfs_open(struct extfuse_ctx *ctx)
{
	const __u32 both = EXTFUSE_F_BACKED | EXTFUSE_F_READ | EXTFUSE_F_WRITE;
	struct extfuse_attr attr = {};

	if ((ctx->flags & both) != both || !(ctx->mode & 06000))
		return extfuse_mirror(ctx);
	if (bpf_extfuse_read(ctx, EXTFUSE_SRC_BACKING, 0, &attr, sizeof(attr)) != sizeof(attr))
		return -EPERM;
	return bindfs_runs_as_another(ctx->uid, ctx->gid, &attr) ? -EPERM : EXTFUSE_BACKING;
}

EXTFUSE_CALLBACK(bindfs_request)
{
	switch (ctx->opcode) {
	case FUSE_GETATTR:
		return ctx->flags & EXTFUSE_F_BACKED ? bindfs_getattr(ctx) : EXTFUSE_SERVER;
	case FUSE_OPEN:
		return bindfs_open(ctx);
	case FUSE_MKNOD:
	case FUSE_MKDIR:
		/* --create-with-perms needs the caller's mode, which no offer has */
		if (!(ctx->flags & EXTFUSE_F_BACKED) || ctx->conn_data[EXTFUSE_MIRROR_DATA])
			return EXTFUSE_SERVER;
		return extfuse_make_for(ctx, bindfs_new_uid(ctx->uid), bindfs_new_gid(ctx->gid),
					bindfs_new_gid_is_exact() ? EXTFUSE_NEW_EXACT_GID : 0);
	default:
		return extfuse_mirror(ctx);
	}
}

EXTFUSE_CALLBACK(bindfs_control)
{
	struct bindfs_rule rule = {};

	if (bpf_extfuse_read(ctx, EXTFUSE_SRC_MESSAGE, 0, &rule, sizeof(rule)) != sizeof(rule))
		return -EINVAL;
	return bpf_map_update_elem(&rules, &rule, &rule.value, BPF_ANY) ? -ENOSPC : EXTFUSE_DONE;
}

EXTFUSE_PROGRAMS("bindfs",
		 .request = (void *)bindfs_request,
		 .control = (void *)bindfs_control,
		 .offers = EXTFUSE_ALL_OFFERS);

char _license[] SEC("license") = "GPL";
