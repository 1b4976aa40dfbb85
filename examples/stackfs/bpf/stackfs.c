// SPDX-License-Identifier: GPL-2.0
/*
 * The ExtFUSE programs of stackfs.
 *
 * With backing inodes (AllOpt) they send all they can to those.  Without
 * (MDOpt) they answer from caches, which the server updates before it replies
 * to a change.  Each mount loads its own copy, so the caches need no connection
 * id and no release callback.
 */

#include <extfuse/answer.h>
#include <stdbool.h>

#include "stackfs.h"

/*
 * A node has one slot in each cache.  Ids count up and are never reused, so a
 * new node evicts an old one and a forgotten node's record is harmless.  A hash
 * map would not do: it can give an element to another key under a reader.
 */
#define STACKFS_SLOTS	65536

struct stackfs_attrs_slot {
	struct bpf_spin_lock lock;
	struct stackfs_attrs record;
};

struct stackfs_xattrs_slot {
	struct bpf_spin_lock lock;
	struct stackfs_xattrs record;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, STACKFS_SLOTS);
	__type(key, __u32);
	__type(value, struct stackfs_attrs_slot);
} attrs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, STACKFS_SLOTS);
	__type(key, __u32);
	__type(value, struct stackfs_xattrs_slot);
} xattrs SEC(".maps");

static __always_inline void *stackfs_slot(void *map, __u64 nodeid)
{
	__u32 index = nodeid % STACKFS_SLOTS;

	return bpf_map_lookup_elem(map, &index);
}

static __always_inline void stackfs_copy(struct bpf_spin_lock *lock, void *to,
					 const void *from, __u32 size)
{
	bpf_spin_lock(lock);
	__builtin_memcpy(__builtin_assume_aligned(to, 8),
			 __builtin_assume_aligned(from, 8), size);
	bpf_spin_unlock(lock);
}

static __always_inline bool stackfs_hit(const struct extfuse_ctx *ctx,
					const struct stackfs_header *header)
{
	return header->known && header->nodeid == ctx->nodeid;
}

static __always_inline int stackfs_getattr(struct extfuse_ctx *ctx)
{
	struct stackfs_attrs_slot *slot = stackfs_slot(&attrs, ctx->nodeid);
	struct stackfs_attrs record;

	if (!slot)
		return EXTFUSE_SERVER;
	stackfs_copy(&slot->lock, &record, &slot->record, sizeof(record));
	if (!stackfs_hit(ctx, &record.header))
		return EXTFUSE_SERVER;
	return extfuse_answer_attr(ctx, &record.attr, STACKFS_FOREVER);
}

static __always_inline int stackfs_xattr(struct extfuse_ctx *ctx)
{
	struct stackfs_xattrs_slot *slot = stackfs_slot(&xattrs, ctx->nodeid);
	struct stackfs_xattrs record;
	__u64 name[4] = {};
	int i;

	if (!slot)
		return EXTFUSE_SERVER;
	stackfs_copy(&slot->lock, &record, &slot->record, sizeof(record));
	if (!stackfs_hit(ctx, &record.header))
		return EXTFUSE_SERVER;

	/* Which names a list shows depends on the caller */
	if (ctx->opcode == FUSE_LISTXATTR)
		return record.xattr[0].name[0] ? EXTFUSE_SERVER :
			extfuse_answer_xattr(ctx, record.xattr[0].value, 0);

	/* A longer name is cut off with no NUL, and so matches none */
	if (bpf_extfuse_read(ctx, EXTFUSE_SRC_IN1, 0, name, sizeof(name)) <= 1)
		return EXTFUSE_SERVER;

#pragma unroll
	for (i = 0; i < STACKFS_MAX_XATTRS; i++) {
		const struct stackfs_xattr *xattr = &record.xattr[i];
		__u64 size = xattr->size;

		if (name[0] != xattr->name[0] || name[1] != xattr->name[1] ||
		    name[2] != xattr->name[2] || name[3] != xattr->name[3])
			continue;
		if (size > sizeof(xattr->value))
			return EXTFUSE_SERVER;
		return extfuse_answer_xattr(ctx, xattr->value, size);
	}
	return -ENODATA;
}

static __always_inline int stackfs_offer(struct extfuse_ctx *ctx)
{
	/* A new file is the caller's, with the caller's mode and umask */
	if (ctx->opcode == FUSE_MKNOD || ctx->opcode == FUSE_MKDIR) {
		struct extfuse_new new = {
			.valid = EXTFUSE_NEW_UID | EXTFUSE_NEW_GID,
			.uid = ctx->uid,
			.gid = ctx->gid,
		};

		return bpf_extfuse_write(ctx, &new, sizeof(new)) ?: EXTFUSE_BACKING;
	}
	return ctx->flags & EXTFUSE_F_OWNER ? EXTFUSE_SERVER :
					      EXTFUSE_BACKING | EXTFUSE_KEEP;
}

static __always_inline int stackfs_use_backing(struct extfuse_ctx *ctx)
{
	__u64 timeout = ctx->conn_data[STACKFS_TIMEOUT];

	if (ctx->flags & EXTFUSE_F_BACKED)
		return stackfs_offer(ctx);

	switch (ctx->opcode) {
	case FUSE_GETATTR:
		return extfuse_answer_backing_attr(ctx, timeout);
	case FUSE_READLINK:
	case FUSE_GETXATTR:
	case FUSE_LISTXATTR:
		return EXTFUSE_BACKING;
	default:
		return EXTFUSE_SERVER;
	}
}

EXTFUSE_CALLBACK(stackfs_request)
{
	if (ctx->conn_data[STACKFS_BACKED])
		return stackfs_use_backing(ctx);

	switch (ctx->opcode) {
	case FUSE_GETATTR:
		return stackfs_getattr(ctx);
	case FUSE_GETXATTR:
	case FUSE_LISTXATTR:
		return stackfs_xattr(ctx);
	default:
		return EXTFUSE_SERVER;
	}
}

EXTFUSE_CALLBACK(stackfs_control)
{
	union {
		struct stackfs_header header;
		struct stackfs_attrs attrs;
		struct stackfs_xattrs xattrs;
	} in;
	int size;

	__builtin_memset(&in, 0, sizeof(in));
	size = bpf_extfuse_read(ctx, EXTFUSE_SRC_MESSAGE, 0, &in, sizeof(in));

	if (in.header.cache == STACKFS_ATTRS && size == sizeof(in.attrs)) {
		struct stackfs_attrs_slot *slot;

		slot = stackfs_slot(&attrs, in.header.nodeid);
		if (!slot)
			return -EINVAL;
		stackfs_copy(&slot->lock, &slot->record, &in, sizeof(in.attrs));
		return EXTFUSE_DONE;
	}
	if (in.header.cache == STACKFS_XATTRS && size == sizeof(in.xattrs)) {
		struct stackfs_xattrs_slot *slot;

		slot = stackfs_slot(&xattrs, in.header.nodeid);
		if (!slot)
			return -EINVAL;
		stackfs_copy(&slot->lock, &slot->record, &in, sizeof(in.xattrs));
		return EXTFUSE_DONE;
	}
	return -EINVAL;
}

EXTFUSE_PROGRAMS("stackfs",
		 .request = (void *)stackfs_request,
		 .control = (void *)stackfs_control,
		 .offers = EXTFUSE_ALL_OFFERS);

char _license[] SEC("license") = "GPL";
