// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: the super block of a connection with backing inodes.
 */

#include "extfuse_i.h"

static struct super_operations extfuse_super_operations __ro_after_init;

/* FUSE sends FUSE_SYNCFS to few servers, and the data never reached this one */
static int extfuse_sync_fs(struct super_block *sb, int wait)
{
	struct extfuse_conn *conn = get_fuse_conn_super(sb)->extfuse;
	struct extfuse_backing *root;
	struct super_block *backing_sb;
	int err, wb_err;

	/* Without a root this is an unmount, which leaves nothing of ours dirty */
	if (!wait || !sb->s_root)
		return 0;

	root = extfuse_backing_get(d_inode(sb->s_root));
	backing_sb = root->path.dentry->d_sb;
	down_read(&backing_sb->s_umount);
	err = sync_filesystem(backing_sb);
	up_read(&backing_sb->s_umount);

	/* syncfs() reports it from there, once to each open file */
	wb_err = errseq_check_and_advance(&backing_sb->s_wb_err, &conn->wb_err);
	if (wb_err)
		errseq_set(&sb->s_wb_err, wb_err);

	extfuse_backing_put(root);
	return err ?: fuse_super_operations.sync_fs(sb, wait);
}

void extfuse_super_bind(struct super_block *sb, struct super_block *backing_sb)
{
	sb->s_op = &extfuse_super_operations;
	sb->s_stack_depth = max(sb->s_stack_depth, backing_sb->s_stack_depth + 1);
	/* sync() comes to the backing file system by itself */
	sb->s_iflags |= SB_I_SKIP_SYNC;
}

void __init extfuse_super_init(void)
{
	extfuse_super_operations = fuse_super_operations;
	extfuse_super_operations.sync_fs = extfuse_sync_fs;
}
