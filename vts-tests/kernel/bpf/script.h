// SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0)

// What the tests and extfuseTest.c share.

#pragma once

#include <linux/types.h>

// With every callback, and without those that need backing inodes.
#define TEST_GATED_OPS "test_gated"
#define TEST_HOOK_OPS "test_hooks"
// The first again, with every offer.
#define TEST_OFFERED_OPS "test_offered"

#define TEST_ALICE 10001
#define TEST_BOB 10002
#define TEST_STAFF 3000

// The release callback takes one turn for each.
#define TEST_MAX_NODES 16

// A tag's kind, and the name that gets it. The tags of all but the first are inherited.
enum test_kind {
    TEST_KIND_PUBLIC,
    TEST_KIND_OWNED,     // "alice": for the uid in the id
    TEST_KIND_GROUP,     // "staff": for the group in the id
    TEST_KIND_DEFERRED,  // "askgate": the server judges
};

// Replaces what a callback does for one opcode.
struct test_override {
    __u32 active;
    __u32 opcode;
    __s32 verdict;
    // How much of `result` to write. Zero writes nothing.
    __u32 size;
    __u8 result[256];
    // Whether to look at more than the context first.
    __u32 reads_name;
    __u32 asks_group;
    // Set by the program: what bpf_extfuse_write() returned.
    __s32 write_status;
};

// What a callback got from bpf_extfuse_read() during a FUSE_GETXATTR.
struct test_probe {
    __u32 source;
    __u32 offset;
    __s32 status;
    __s32 error;
    char bytes[32];
};

// The programs' only global variable, which the tests have mapped.
struct test_script {
    struct test_override derive, gate, offer, request, control;
    struct test_probe request_probe, reply_probe;
    // EXTFUSE_SRC_BRANCH in the last offer of FUSE_MKNOD.
    struct test_probe branch;
    // EXTFUSE_SRC_BACKING in the last offer of FUSE_GETATTR.
    struct test_probe backing;
    // The first word of the connection's data, as the gate last saw it.
    __u64 conn_word;
    __u64 release_turns;
};
