// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: the super block of a connection with backing inodes.
 */

#include "extfuse_i.h"

#include <linux/magic.h>
#include <linux/statfs.h>

static struct super_operations extfuse_super_operations __ro_after_init;

static int extfuse_sync_backing(struct super_block *sb, const struct path *root,
				errseq_t *seen)
{
	struct super_block *backing_sb = root->dentry->d_sb;
	int err, wb_err;

	down_read(&backing_sb->s_umount);
	err = sync_filesystem(backing_sb);
	up_read(&backing_sb->s_umount);

	/* syncfs() reports it from there, once to each open file */
	wb_err = errseq_check_and_advance(&backing_sb->s_wb_err, seen);
	if (wb_err)
		errseq_set(&sb->s_wb_err, wb_err);
	return err;
}

/* FUSE sends FUSE_SYNCFS to few servers, and the data never reached this one */
static int extfuse_sync_fs(struct super_block *sb, int wait)
{
	struct extfuse_conn *conn = get_fuse_conn_super(sb)->extfuse;
	struct extfuse_union *un = conn->layers;
	struct extfuse_backing *root;
	unsigned int i;
	int err;

	/* Without a root this is an unmount, which leaves nothing of ours dirty */
	if (!wait || !sb->s_root)
		return 0;

	root = extfuse_backing_get(d_inode(sb->s_root));
	err = extfuse_sync_backing(sb, &root->path, &conn->wb_err);
	extfuse_backing_put(root);
	for (i = 1; un && i < un->count; i++)
		err = extfuse_sync_backing(sb, &un->layers[i].root,
					   &un->layers[i].wb_err) ?: err;
	return err ?: fuse_super_operations.sync_fs(sb, wait);
}

/* Of the backing root, since a directory's project quota would show through */
static int extfuse_statfs(struct dentry *entry, struct kstatfs *buf)
{
	struct inode *root = d_inode(entry->d_sb->s_root);
	struct extfuse_backing *backing;
	const struct cred *old_cred;
	struct kstatfs real;
	struct path path;
	int ret = EXTFUSE_SERVER;

	if (extfuse_allows_caller(get_fuse_conn(root)))
		ret = extfuse_offer_if_wanted(root, FUSE_STATFS, 0);
	if (ret == EXTFUSE_SERVER)
		return fuse_super_operations.statfs(entry, buf);
	if (ret < 0)
		return ret;

	extfuse_count_served(extfuse_conn_of(root), FUSE_STATFS);
	backing = extfuse_borrow_path(root, &path);
	old_cred = extfuse_act_as_server(root);
	ret = vfs_statfs(&path, &real);
	revert_creds(old_cred);
	extfuse_backing_put(backing);
	if (ret)
		return ret;

	*buf = real;
	buf->f_type = FUSE_SUPER_MAGIC;
	buf->f_fsid = (__kernel_fsid_t) {};
	return 0;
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
	extfuse_super_operations.statfs = extfuse_statfs;
	extfuse_super_operations.sync_fs = extfuse_sync_fs;
}
