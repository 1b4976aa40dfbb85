// SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0)

// For BPF programs that implement struct extfuse_ops.

#pragma once

#include <linux/bpf.h>
#include <linux/extfuse.h>
#include <linux/fuse.h>

#include <bpf/bpf_helpers.h>

// Copies from an enum extfuse_source and zeroes the rest of `buf`. Returns the number of bytes
// copied, or a negative errno. The verifier of android14-6.1 wants `buf` initialized all the same.
extern int bpf_extfuse_read(struct extfuse_ctx* ctx, __u32 source, __u32 offset, void* buf,
                            __u32 size) __ksym;

// Sets the callback's result. Returns 0 or a negative errno.
extern int bpf_extfuse_write(struct extfuse_ctx* ctx, const void* buf, __u32 size) __ksym;

// Returns 1 if the caller is in the group, else 0.
extern int bpf_extfuse_in_group(struct extfuse_ctx* ctx, __u32 gid) __ksym;

// For `.offers`: all that version 2 of ExtFUSE can offer.
#define EXTFUSE_ALL_OFFERS                                                                     \
    (EXTFUSE_OFFER(FUSE_LOOKUP) | EXTFUSE_OFFER(FUSE_READDIR) | EXTFUSE_OFFER(FUSE_FSYNCDIR) | \
     EXTFUSE_OFFER(FUSE_STATFS) | EXTFUSE_OFFER(FUSE_MKNOD) | EXTFUSE_OFFER(FUSE_MKDIR) |      \
     EXTFUSE_OFFER(FUSE_UNLINK) | EXTFUSE_OFFER(FUSE_RMDIR) | EXTFUSE_OFFER(FUSE_RENAME) |     \
     EXTFUSE_OFFER(FUSE_SETATTR) | EXTFUSE_OFFER(FUSE_FALLOCATE))

// Defines a callback, whose body follows and sees its context as `ctx`.
#define EXTFUSE_CALLBACK(name)                                       \
    static __always_inline int name##_body(struct extfuse_ctx* ctx); \
    SEC("struct_ops/" #name) int name(struct extfuse_ctx** args) {   \
        return name##_body(args[0]);                                 \
    }                                                                \
    static __always_inline int name##_body(struct extfuse_ctx* ctx __attribute__((unused)))

// Defines the programs that a server binds to by `ops_name`. The other arguments are initialisers
// such as `.request = (void*)my_request`.
#define EXTFUSE_PROGRAMS(ops_name, ...) \
    SEC(".struct_ops.link")             \
    struct extfuse_ops ops = {.version = EXTFUSE_VERSION, .name = {ops_name}, __VA_ARGS__}
