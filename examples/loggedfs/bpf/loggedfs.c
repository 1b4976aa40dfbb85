// SPDX-License-Identifier: GPL-2.0
/*
 * The ExtFUSE programs of extfuse-loggedfs.  The kernel logs the most frequent
 * operations by itself.  Any other that is wanted goes to the server, which
 * sees its names and its outcome.  What is not wanted stays in the kernel.
 */

#include <extfuse/mirror_program.h>
#include <stdbool.h>

static __always_inline bool loggedfs_starts_with(const char *name, const char *start, int size)
{
	int i;

#pragma unroll
	for (i = 0; i < size; i++) {
		if (name[i] != start[i])
			return false;
	}
	return true;
}

/* The kernel reads these for its own checks, so they would fill the log */
static __always_inline bool loggedfs_is_for_checks(struct extfuse_ctx *ctx)
{
	char name[24] = {};

	bpf_extfuse_read(ctx, EXTFUSE_SRC_IN1, 0, name, sizeof(name));
	return loggedfs_starts_with(name, "system.posix_acl_", 17) ||
	       loggedfs_starts_with(name, "security.capability", 20);
}

EXTFUSE_CALLBACK(loggedfs_request)
{
	__u64 for_server = ctx->conn_data[EXTFUSE_MIRROR_DATA] & ~EXTFUSE_LOGGABLE;

	if (ctx->opcode < EXTFUSE_OPCODES && for_server >> ctx->opcode & 1 &&
	    !(ctx->opcode == FUSE_GETXATTR && loggedfs_is_for_checks(ctx)))
		return EXTFUSE_SERVER;
	return extfuse_mirror(ctx);
}

EXTFUSE_PROGRAMS("loggedfs",
		 .request = (void *)loggedfs_request,
		 .offers = EXTFUSE_ALL_OFFERS);

char _license[] SEC("license") = "GPL";
