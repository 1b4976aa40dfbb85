// SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0)

// For the BPF programs of a MirrorFs with Acceleration::kCaches: the maps "attrs" and "xattrs",
// which the server updates before it replies to a change. Each mount loads its own copy, so they
// need no connection id and no release callback.

#pragma once

#include <extfuse/answer.h>
#include <extfuse/mirror_abi.h>
#include <stdbool.h>

// A node has one slot in each cache. Ids count up and are never reused, so a new node evicts an old
// one and a forgotten node's record is harmless. A hash map would not do: it can give an element to
// another key under a reader.
#define EXTFUSE_CACHED_SLOTS 65536

struct extfuse_cached_attrs_slot {
    struct bpf_spin_lock lock;
    struct extfuse_cached_attrs record;
};

struct extfuse_cached_xattrs_slot {
    struct bpf_spin_lock lock;
    struct extfuse_cached_xattrs record;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, EXTFUSE_CACHED_SLOTS);
    __type(key, __u32);
    __type(value, struct extfuse_cached_attrs_slot);
} attrs SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, EXTFUSE_CACHED_SLOTS);
    __type(key, __u32);
    __type(value, struct extfuse_cached_xattrs_slot);
} xattrs SEC(".maps");

static __always_inline void* extfuse_cached_slot(void* map, __u64 nodeid) {
    __u32 index = nodeid % EXTFUSE_CACHED_SLOTS;

    return bpf_map_lookup_elem(map, &index);
}

static __always_inline void extfuse_cached_copy(struct bpf_spin_lock* lock, void* to,
                                                const void* from, __u32 size) {
    bpf_spin_lock(lock);
    __builtin_memcpy(__builtin_assume_aligned(to, 8), __builtin_assume_aligned(from, 8), size);
    bpf_spin_unlock(lock);
}

static __always_inline bool extfuse_cached_hit(const struct extfuse_ctx* ctx,
                                               const struct extfuse_cached_header* header) {
    return header->known && header->nodeid == ctx->nodeid;
}

static __always_inline int extfuse_cached_getattr(struct extfuse_ctx* ctx) {
    struct extfuse_cached_attrs_slot* slot = extfuse_cached_slot(&attrs, ctx->nodeid);
    struct extfuse_cached_attrs record;

    if (!slot) return EXTFUSE_SERVER;
    extfuse_cached_copy(&slot->lock, &record, &slot->record, sizeof(record));
    if (!extfuse_cached_hit(ctx, &record.header)) return EXTFUSE_SERVER;
    return extfuse_answer_attr(ctx, &record.attr, EXTFUSE_FOREVER);
}

static __always_inline int extfuse_cached_getxattr(struct extfuse_ctx* ctx) {
    struct extfuse_cached_xattrs_slot* slot = extfuse_cached_slot(&xattrs, ctx->nodeid);
    struct extfuse_cached_xattrs record;
    __u64 name[4] = {};
    int i;

    if (!slot) return EXTFUSE_SERVER;
    extfuse_cached_copy(&slot->lock, &record, &slot->record, sizeof(record));
    if (!extfuse_cached_hit(ctx, &record.header)) return EXTFUSE_SERVER;

    // Which names a list shows depends on the caller.
    if (ctx->opcode == FUSE_LISTXATTR)
        return record.xattr[0].name[0] ? EXTFUSE_SERVER
                                       : extfuse_answer_xattr(ctx, record.xattr[0].value, 0);

    // A longer name is cut off with no NUL, and so matches none.
    if (bpf_extfuse_read(ctx, EXTFUSE_SRC_IN1, 0, name, sizeof(name)) <= 1) return EXTFUSE_SERVER;

#pragma unroll
    for (i = 0; i < EXTFUSE_CACHED_MAX_XATTRS; i++) {
        const struct extfuse_cached_xattr* xattr = &record.xattr[i];
        __u64 size = xattr->size;

        if (name[0] != xattr->name[0] || name[1] != xattr->name[1] || name[2] != xattr->name[2] ||
            name[3] != xattr->name[3])
            continue;
        if (size > sizeof(xattr->value)) return EXTFUSE_SERVER;
        return extfuse_answer_xattr(ctx, xattr->value, size);
    }
    return -ENODATA;
}

// The body of a request callback.
static __always_inline int extfuse_cache_request(struct extfuse_ctx* ctx) {
    switch (ctx->opcode) {
        case FUSE_GETATTR:
            return extfuse_cached_getattr(ctx);
        case FUSE_GETXATTR:
        case FUSE_LISTXATTR:
            return extfuse_cached_getxattr(ctx);
        default:
            return EXTFUSE_SERVER;
    }
}

// The body of a control callback.
static __always_inline int extfuse_cache_control(struct extfuse_ctx* ctx) {
    union {
        struct extfuse_cached_header header;
        struct extfuse_cached_attrs attrs;
        struct extfuse_cached_xattrs xattrs;
    } in;
    int size;

    __builtin_memset(&in, 0, sizeof(in));
    size = bpf_extfuse_read(ctx, EXTFUSE_SRC_MESSAGE, 0, &in, sizeof(in));

    if (in.header.cache == EXTFUSE_CACHED_ATTRS && size == sizeof(in.attrs)) {
        struct extfuse_cached_attrs_slot* slot;

        slot = extfuse_cached_slot(&attrs, in.header.nodeid);
        if (!slot) return -EINVAL;
        extfuse_cached_copy(&slot->lock, &slot->record, &in, sizeof(in.attrs));
        return EXTFUSE_DONE;
    }
    if (in.header.cache == EXTFUSE_CACHED_XATTRS && size == sizeof(in.xattrs)) {
        struct extfuse_cached_xattrs_slot* slot;

        slot = extfuse_cached_slot(&xattrs, in.header.nodeid);
        if (!slot) return -EINVAL;
        extfuse_cached_copy(&slot->lock, &slot->record, &in, sizeof(in.xattrs));
        return EXTFUSE_DONE;
    }
    return -EINVAL;
}
