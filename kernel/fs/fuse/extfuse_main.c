// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: setting up and tearing down.
 */

#include "extfuse_i.h"

/* FUSE works without us: if this fails, no programs can be registered */
void __init extfuse_init(void)
{
	int err;

	BUILD_BUG_ON(EXTFUSE_IOC_MAGIC != FUSE_DEV_IOC_MAGIC);

	extfuse_super_init();
	extfuse_namei_init();
	extfuse_inode_init();
	extfuse_file_init();

	err = extfuse_watchers_init() ?: extfuse_bpf_init();
	if (err)
		pr_warn("extfuse: unavailable, error %d\n", err);
}

void extfuse_cleanup(void)
{
	fsnotify_wait_marks_destroyed();
	extfuse_watchers_cleanup();
}
