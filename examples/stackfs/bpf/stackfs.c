// SPDX-License-Identifier: GPL-2.0
/*
 * The ExtFUSE programs of stackfs.  With backing inodes (AllOpt) they send all
 * they can to those.  Without (MDOpt) they answer from caches.
 */

#include <extfuse/cache.h>
#include <extfuse/mirror_program.h>

EXTFUSE_CALLBACK(stackfs_request)
{
	if (ctx->conn_data[EXTFUSE_MIRROR_BACKED])
		return extfuse_mirror(ctx);
	return extfuse_cache_request(ctx);
}

EXTFUSE_CALLBACK(stackfs_control)
{
	return extfuse_cache_control(ctx);
}

EXTFUSE_PROGRAMS("stackfs",
		 .request = (void *)stackfs_request,
		 .control = (void *)stackfs_control,
		 .offers = EXTFUSE_ALL_OFFERS);

char _license[] SEC("license") = "GPL";
