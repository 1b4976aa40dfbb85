// SPDX-License-Identifier: GPL-2.0

// Gates of which only the first may load. A test puts one at a time into `ops`.

#include <extfuse/program.h>

EXTFUSE_CALLBACK(harmless) {
    return bpf_extfuse_in_group(ctx, ctx->gid);
}

EXTFUSE_CALLBACK(writes_context) {
    ctx->uid = 0;
    return EXTFUSE_DONE;
}

EXTFUSE_CALLBACK(reads_past_context) {
    return *(volatile __u64*)(ctx + 1) != 0;
}

// The kfuncs find the kernel's own state behind the context.
EXTFUSE_CALLBACK(passes_own_context) {
    struct extfuse_ctx own = {};
    char name[8] = {};

    return bpf_extfuse_read(&own, EXTFUSE_SRC_NAME, 0, name, sizeof(name));
}

EXTFUSE_CALLBACK(overruns_buffer) {
    char name[8] = {};

    return bpf_extfuse_read(ctx, EXTFUSE_SRC_NAME, 0, name, EXTFUSE_NAME_SIZE);
}

EXTFUSE_CALLBACK(probes_kernel) {
    __u64 word = 0;

    return bpf_probe_read_kernel(&word, sizeof(word), ctx);
}

EXTFUSE_CALLBACK(gets_task) {
    return bpf_get_current_task() != 0;
}

SEC("struct_ops.s/sleepable")
int sleepable(void* args __attribute__((unused))) {
    return EXTFUSE_DONE;
}

SEC(".struct_ops.link")
struct extfuse_ops ops = {
        .gate = (void*)harmless,
        .version = EXTFUSE_VERSION,
        .name = "test_rejected",
};

char _license[] SEC("license") = "GPL";
