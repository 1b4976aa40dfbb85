// SPDX-License-Identifier: GPL-2.0

// A small policy and an attribute cache, any part of which a test can override.

#include <extfuse/program.h>
#include <linux/errno.h>
#include <linux/fuse.h>
#include <stdbool.h>

#include "script.h"

struct test_script script;

struct node_key {
    __u64 conn_id;
    __u64 nodeid;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4 * TEST_MAX_NODES);
    __type(key, struct node_key);
    __type(value, struct fuse_attr_out);
} attributes SEC(".maps");

static __always_inline bool applies(const struct test_override* override, struct extfuse_ctx* ctx) {
    return override->active && override->opcode == ctx->opcode;
}

static __always_inline int obey(struct test_override* override, struct extfuse_ctx* ctx) {
    __u32 size = override->size % sizeof(override->result);
    char letter = 0;

    if (override->reads_name) bpf_extfuse_read(ctx, EXTFUSE_SRC_NAME, 0, &letter, sizeof(letter));
    if (override->asks_group) bpf_extfuse_in_group(ctx, TEST_STAFF);
    if (size != 0) {
        override->write_status = bpf_extfuse_write(ctx, override->result, size);
    }
    return override->verdict;
}

static __always_inline void probe(struct test_probe* probe, struct extfuse_ctx* ctx) {
    if (ctx->opcode != FUSE_GETXATTR) return;
    probe->error = ctx->error;
    probe->status =
            bpf_extfuse_read(ctx, probe->source, probe->offset, probe->bytes, sizeof(probe->bytes));
}

// `text` is padded with zeroes to eight bytes, as the kfunc pads the name.
static __always_inline bool name_is(struct extfuse_ctx* ctx, const char text[8]) {
    __u64 name = 0;
    __u64 wanted;

    __builtin_memcpy(&wanted, text, sizeof(wanted));
    bpf_extfuse_read(ctx, EXTFUSE_SRC_NAME, 0, &name, sizeof(name));
    return name == wanted;
}

#define NAME_IS(ctx, literal) name_is(ctx, (const char[8]){literal})

EXTFUSE_CALLBACK(test_derive) {
    struct extfuse_tag tag = {};

    if (applies(&script.derive, ctx)) return obey(&script.derive, ctx);
    if (NAME_IS(ctx, "asktag")) return EXTFUSE_SERVER;

    if (NAME_IS(ctx, "alice")) {
        tag = (struct extfuse_tag){TEST_ALICE, TEST_KIND_OWNED, EXTFUSE_TAG_INHERIT};
    } else if (NAME_IS(ctx, "staff")) {
        tag = (struct extfuse_tag){TEST_STAFF, TEST_KIND_GROUP, EXTFUSE_TAG_INHERIT};
    } else if (NAME_IS(ctx, "askgate")) {
        tag = (struct extfuse_tag){0, TEST_KIND_DEFERRED, EXTFUSE_TAG_INHERIT};
    }
    return bpf_extfuse_write(ctx, &tag, sizeof(tag)) ?: EXTFUSE_DONE;
}

EXTFUSE_CALLBACK(test_gate) {
    script.conn_word = ctx->conn_data[0];
    if (applies(&script.gate, ctx)) return obey(&script.gate, ctx);
    if (ctx->uid == 0) return EXTFUSE_DONE;
    if (NAME_IS(ctx, "secret")) return -ENOENT;

    switch (ctx->tag.kind) {
        case TEST_KIND_OWNED:
            return ctx->uid == ctx->tag.id ? EXTFUSE_DONE : -EACCES;
        case TEST_KIND_GROUP:
            return bpf_extfuse_in_group(ctx, ctx->tag.id) ? EXTFUSE_DONE : -EACCES;
        case TEST_KIND_DEFERRED:
            return EXTFUSE_SERVER;
        default:
            return EXTFUSE_DONE;
    }
}

static __always_inline int offer(struct extfuse_ctx* ctx) {
    __u32 kind = ctx->tag.kind;

    if (applies(&script.offer, ctx)) return obey(&script.offer, ctx);
    if (ctx->flags & EXTFUSE_F_OWNER) return EXTFUSE_SERVER;
    if (ctx->opcode == FUSE_RENAME) bpf_extfuse_write(ctx, &kind, sizeof(kind));
    if (ctx->opcode == FUSE_GETATTR) {
        script.backing.status = bpf_extfuse_read(ctx, EXTFUSE_SRC_BACKING, 0, script.backing.bytes,
                                                 sizeof(script.backing.bytes));
    }
    if (ctx->opcode == FUSE_MKNOD) {
        script.branch.status = bpf_extfuse_read(ctx, EXTFUSE_SRC_BRANCH, 0, script.branch.bytes,
                                                sizeof(script.branch.bytes));
    }
    return EXTFUSE_BACKING;
}

EXTFUSE_CALLBACK(test_request) {
    struct node_key key = {ctx->conn_id, ctx->nodeid};
    struct fuse_attr_out* cached;

    if (ctx->flags & EXTFUSE_F_BACKED) return offer(ctx);
    probe(&script.request_probe, ctx);
    if (applies(&script.request, ctx)) return obey(&script.request, ctx);
    if (ctx->opcode != FUSE_GETATTR) return EXTFUSE_SERVER;

    cached = bpf_map_lookup_elem(&attributes, &key);
    if (!cached) return EXTFUSE_SERVER;
    return bpf_extfuse_write(ctx, cached, sizeof(*cached)) ?: EXTFUSE_DONE;
}

EXTFUSE_CALLBACK(test_reply) {
    struct node_key key = {ctx->conn_id, ctx->nodeid};
    struct fuse_attr_out reply = {};

    probe(&script.reply_probe, ctx);
    if (ctx->opcode == FUSE_GETATTR && ctx->nodeid < TEST_MAX_NODES &&
        bpf_extfuse_read(ctx, EXTFUSE_SRC_OUT0, 0, &reply, sizeof(reply)) == sizeof(reply)) {
        bpf_map_update_elem(&attributes, &key, &reply, BPF_ANY);
    }
    return EXTFUSE_DONE;
}

// The message is a node whose attributes to forget.
EXTFUSE_CALLBACK(test_control) {
    struct node_key key = {ctx->conn_id, 0};

    if (applies(&script.control, ctx)) return obey(&script.control, ctx);
    if (bpf_extfuse_read(ctx, EXTFUSE_SRC_MESSAGE, 0, &key.nodeid, sizeof(key.nodeid)) !=
        sizeof(key.nodeid)) {
        return -EBADMSG;
    }
    return bpf_map_delete_elem(&attributes, &key) ?: EXTFUSE_DONE;
}

EXTFUSE_CALLBACK(test_release) {
    struct node_key key = {ctx->conn_id, script.release_turns++ % TEST_MAX_NODES};

    bpf_map_delete_elem(&attributes, &key);
    return key.nodeid + 1 < TEST_MAX_NODES ? EXTFUSE_AGAIN : EXTFUSE_DONE;
}

SEC(".struct_ops.link")
struct extfuse_ops gated = {
        .derive = (void*)test_derive,
        .gate = (void*)test_gate,
        .request = (void*)test_request,
        .reply = (void*)test_reply,
        .control = (void*)test_control,
        .release = (void*)test_release,
        .version = EXTFUSE_VERSION,
        .name = TEST_GATED_OPS,
};

SEC(".struct_ops.link")
struct extfuse_ops hooks = {
        .request = (void*)test_request,
        .reply = (void*)test_reply,
        .control = (void*)test_control,
        .release = (void*)test_release,
        .version = EXTFUSE_VERSION,
        .name = TEST_HOOK_OPS,
};

SEC(".struct_ops.link")
struct extfuse_ops offered = {
        .derive = (void*)test_derive,
        .gate = (void*)test_gate,
        .request = (void*)test_request,
        .control = (void*)test_control,
        .version = EXTFUSE_VERSION,
        .name = TEST_OFFERED_OPS,
        .offers = EXTFUSE_ALL_OFFERS,
};

char _license[] SEC("license") = "GPL";
