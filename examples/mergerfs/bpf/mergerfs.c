// SPDX-License-Identifier: GPL-2.0
/*
 * The ExtFUSE programs of extfuse-mergerfs.  The kernel finds names and moves
 * data on every branch.  What needs a policy or every copy goes to the server.
 */

#include <extfuse/mirror_program.h>

EXTFUSE_CALLBACK(mergerfs_request)
{
	if (ctx->opcode == FUSE_SETATTR && !(ctx->flags & EXTFUSE_F_FILE))
		return EXTFUSE_SERVER;
	return extfuse_mirror(ctx);
}

EXTFUSE_PROGRAMS("mergerfs",
		 .request = (void *)mergerfs_request,
		 .offers = EXTFUSE_OFFER(FUSE_LOOKUP) | EXTFUSE_OFFER(FUSE_SETATTR) |
			   EXTFUSE_OFFER(FUSE_FALLOCATE));

char _license[] SEC("license") = "GPL";
