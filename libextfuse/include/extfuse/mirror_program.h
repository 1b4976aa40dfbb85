// SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0)

// For the BPF programs of a MirrorFs with backing inodes.

#pragma once

#include <extfuse/answer.h>
#include <extfuse/mirror_abi.h>

// Accepts an offer of FUSE_MKNOD or FUSE_MKDIR. The file gets the caller's mode and umask.
// `more` is 0 or EXTFUSE_NEW_EXACT_GID.
static __always_inline int extfuse_make_for(struct extfuse_ctx* ctx, __u32 uid, __u32 gid,
                                            __u32 more) {
    struct extfuse_new file = {
            .valid = EXTFUSE_NEW_UID | EXTFUSE_NEW_GID | more, .uid = uid, .gid = gid};

    return bpf_extfuse_write(ctx, &file, sizeof(file)) ?: EXTFUSE_BACKING;
}

// The server has none but ExtFUSE's own, and isatty() would cost a request for each file.
static __always_inline int extfuse_refuse_ioctl(struct extfuse_ctx* ctx) {
    struct fuse_ioctl_in in = {};

    bpf_extfuse_read(ctx, EXTFUSE_SRC_IN0, 0, &in, sizeof(in));
    return _IOC_TYPE(in.cmd) == EXTFUSE_IOC_MAGIC ? EXTFUSE_SERVER : -ENOTTY;
}

// The verdict that has the kernel do all it can, just as the default hooks would. Return it from a
// request callback for the operations that the file system leaves as they are.
static __always_inline int extfuse_mirror(struct extfuse_ctx* ctx) {
    if (ctx->flags & EXTFUSE_F_BACKED) {
        if (ctx->opcode == FUSE_MKNOD || ctx->opcode == FUSE_MKDIR) {
            return extfuse_make_for(ctx, ctx->uid, ctx->gid, 0);
        }
        return ctx->flags & EXTFUSE_F_OWNER ? EXTFUSE_SERVER : EXTFUSE_BACKING | EXTFUSE_KEEP;
    }

    switch (ctx->opcode) {
        case FUSE_GETATTR:
            return extfuse_answer_backing_attr(ctx, ctx->conn_data[EXTFUSE_MIRROR_TIMEOUT]);
        case FUSE_READLINK:
        case FUSE_GETXATTR:
        case FUSE_LISTXATTR:
            return EXTFUSE_BACKING;
        case FUSE_IOCTL:
            return extfuse_refuse_ioctl(ctx);
        default:
            return EXTFUSE_SERVER;
    }
}
