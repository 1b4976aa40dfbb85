// SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0)

// For a request callback, what fuse_reply_*() are for a server. Each gives the verdict to return.

#pragma once

#include <linux/errno.h>
#include <linux/fuse.h>

#include <extfuse/program.h>

// Answers with the reply's bytes.
static __always_inline int extfuse_answer(struct extfuse_ctx* ctx, const void* reply, __u64 size) {
    return bpf_extfuse_write(ctx, reply, size) ?: EXTFUSE_DONE;
}

// Answers FUSE_GETATTR. The kernel may keep the attributes for `seconds`.
static __always_inline int extfuse_answer_attr(struct extfuse_ctx* ctx,
                                               const struct fuse_attr* attr, __u64 seconds) {
    struct fuse_attr_out out = {.attr_valid = seconds, .attr = *attr};

    return extfuse_answer(ctx, &out, sizeof(out));
}

// Has the kernel answer FUSE_GETATTR from the backing inode. Its permission checks may then use
// those attributes for `seconds`. Not for a call with EXTFUSE_F_BACKED.
static __always_inline int extfuse_answer_backing_attr(struct extfuse_ctx* ctx, __u64 seconds) {
    struct fuse_attr_out out = {.attr_valid = seconds};

    return bpf_extfuse_write(ctx, &out, sizeof(out)) ?: EXTFUSE_BACKING;
}

// Answers FUSE_GETXATTR or FUSE_LISTXATTR with the value, its size or -ERANGE, as the caller's
// buffer requires. The verifier must be able to see that `size` is within `value`.
static __always_inline int extfuse_answer_xattr(struct extfuse_ctx* ctx, const void* value,
                                                __u64 size) {
    struct fuse_getxattr_out out = {.size = size};
    struct fuse_getxattr_in in = {};

    if (bpf_extfuse_read(ctx, EXTFUSE_SRC_IN0, 0, &in, sizeof(in)) != sizeof(in)) return -EIO;
    return in.size ? extfuse_answer(ctx, value, size) : extfuse_answer(ctx, &out, sizeof(out));
}
