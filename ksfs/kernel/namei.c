// SPDX-License-Identifier: GPL-2.0
/*
 * Names in directories.
 *
 * Where the driver folds case, only it knows which spellings are one name, and
 * each spelling has a dentry. A negative one is good until its directory gains
 * a name, and a positive one until its inode loses one. A directory has a
 * single dentry, which d_splice_alias() moves to the spelling last used.
 */

#include <linux/namei.h>

#include "ksfs_i.h"

static int ksfs_d_revalidate(struct dentry *dentry, unsigned int flags)
{
	struct inode *inode = d_inode_rcu(dentry);
	int valid = 1;

	if (inode && S_ISDIR(inode->i_mode))
		return 1;
	/* Nothing here sleeps, and RCU keeps the parent and its inode. */
	rcu_read_lock();
	inode = inode ?: d_inode_rcu(READ_ONCE(dentry->d_parent));
	if (!inode || READ_ONCE(dentry->d_time) < READ_ONCE(ksfs_inode(inode)->renamed))
		valid = 0;
	rcu_read_unlock();
	return valid;
}

/* Another spelling must not keep an unlinked file, and its blocks. */
static int ksfs_d_delete(const struct dentry *dentry)
{
	return d_really_is_positive(dentry) && !d_inode(dentry)->i_nlink;
}

const struct dentry_operations ksfs_folding_dentry_operations = {
	.d_revalidate	= ksfs_d_revalidate,
	.d_delete	= ksfs_d_delete,
};

/* Outdates the dentries that depend on @inode, but for @current_name. */
static void ksfs_outdate_spellings(struct inode *inode, struct dentry *current_name)
{
	unsigned long now = atomic_long_inc_return(&ksfs_mount(inode->i_sb)->name_clock);

	WRITE_ONCE(current_name->d_time, now);
	WRITE_ONCE(ksfs_inode(inode)->renamed, now);
}

/* The driver has done the same on the volume, so the inode stays clean. */
static void ksfs_touch_dir(struct inode *dir)
{
	inode_set_mtime_to_ts(dir, inode_set_ctime_current(dir));
}

static void ksfs_touch_node(struct inode *inode)
{
	inode_set_ctime_current(inode);
	if (inode->i_nlink)
		mark_inode_dirty_sync(inode);
}

static void ksfs_gain_name(struct inode *dir, struct dentry *dentry)
{
	ksfs_outdate_spellings(dir, dentry);
	ksfs_touch_dir(dir);
}

static void ksfs_lose_name(struct dentry *dentry)
{
	struct inode *inode = d_inode(dentry);

	ksfs_outdate_spellings(inode, dentry);
	/* A corrupt volume can have more names than its count. */
	if (inode->i_nlink)
		drop_nlink(inode);
	if (!inode->i_nlink)
		d_prune_aliases(inode);
	ksfs_touch_node(inode);
}

/*
 * For the option dirsync. As on FAT, the writes reach the device and it is not
 * flushed. After an error the dentries no longer match the volume.
 */
static int ksfs_sync_dir(struct inode *dir)
{
	struct super_block *sb = dir->i_sb;

	if (IS_DIRSYNC(dir) &&
	    (ksfs_notify(sb, FUSE_FSYNC, dir->i_ino) || sync_blockdev(sb->s_bdev)))
		return ksfs_fail(sb, "directory %lu cannot be written", dir->i_ino);
	return 0;
}

static struct dentry *ksfs_lookup(struct inode *dir, struct dentry *dentry, unsigned int flags)
{
	struct ksfs_request request = {
		.opcode = FUSE_LOOKUP,
		.nodeid = dir->i_ino,
		.in = { KSFS_NAME(dentry) },
	};
	struct inode *inode;

	/* Every name of another request has been through here. */
	if (dentry->d_name.len > KSFS_MAX_NAME)
		return ERR_PTR(-ENAMETOOLONG);
	dentry->d_time = atomic_long_read(&ksfs_mount(dir->i_sb)->name_clock);
	inode = ksfs_iget(dir->i_sb, &request, 0);
	/* This also refuses a directory that would be its own ancestor. */
	return d_splice_alias(inode == ERR_PTR(-ENOENT) ? NULL : inode, dentry);
}

static int ksfs_new_node(struct inode *dir, struct dentry *dentry, struct ksfs_request *request,
			 umode_t type)
{
	struct dentry *alias;
	struct inode *inode;

	request->nodeid = dir->i_ino;
	inode = ksfs_iget(dir->i_sb, request, type);
	if (IS_ERR(inode))
		return PTR_ERR(inode);
	ksfs_gain_name(dir, dentry);
	/* Not d_instantiate(): a false lookup elsewhere may have given a directory a dentry. */
	d_drop(dentry);
	alias = d_splice_alias(inode, dentry);
	if (!alias)
		return ksfs_sync_dir(dir);
	if (!IS_ERR(alias))
		dput(alias);
	return ksfs_fail(dir->i_sb, "a new directory has two names");
}

static int ksfs_mknod(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
		      umode_t mode, dev_t rdev)
{
	struct fuse_mknod_in in = { .mode = mode, .rdev = new_encode_dev(rdev) };
	struct ksfs_request request = {
		.opcode = FUSE_MKNOD,
		.in = { KSFS_ARG(in), KSFS_NAME(dentry) },
	};

	return ksfs_new_node(dir, dentry, &request, mode & S_IFMT);
}

static int ksfs_create(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
		       umode_t mode, bool exclusive)
{
	return ksfs_mknod(idmap, dir, dentry, mode | S_IFREG, 0);
}

static int ksfs_mkdir(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
		      umode_t mode)
{
	struct fuse_mkdir_in in = { .mode = mode };
	struct ksfs_request request = {
		.opcode = FUSE_MKDIR,
		.in = { KSFS_ARG(in), KSFS_NAME(dentry) },
	};

	return ksfs_new_node(dir, dentry, &request, S_IFDIR);
}

static int ksfs_symlink(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
			const char *target)
{
	struct ksfs_request request = {
		.opcode = FUSE_SYMLINK,
		.in = { KSFS_NAME(dentry), { target, strlen(target) + 1 } },
	};

	return ksfs_new_node(dir, dentry, &request, S_IFLNK);
}

static int ksfs_link(struct dentry *old, struct inode *dir, struct dentry *dentry)
{
	struct inode *inode = d_inode(old);
	struct fuse_link_in in = { .oldnodeid = inode->i_ino };
	struct ksfs_request request = {
		.opcode = FUSE_LINK,
		.nodeid = dir->i_ino,
		.in = { KSFS_ARG(in), KSFS_NAME(dentry) },
	};
	struct inode *linked = ksfs_iget(dir->i_sb, &request, 0);

	if (IS_ERR(linked))
		return PTR_ERR(linked);
	if (linked != inode) {
		int err = ksfs_fail(dir->i_sb, "false node %lu", linked->i_ino);

		iput(linked);
		return err;
	}
	inc_nlink(inode);
	ksfs_touch_node(inode);
	ksfs_gain_name(dir, dentry);
	d_instantiate(dentry, inode);
	return ksfs_sync_dir(dir);
}

static int ksfs_remove(struct inode *dir, struct dentry *dentry)
{
	struct ksfs_request request = {
		.opcode = d_is_dir(dentry) ? FUSE_RMDIR : FUSE_UNLINK,
		.nodeid = dir->i_ino,
		.in = { KSFS_NAME(dentry) },
	};
	int err = ksfs_request(dir->i_sb, &request);

	if (err)
		return err;
	ksfs_lose_name(dentry);
	ksfs_touch_dir(dir);
	return ksfs_sync_dir(dir);
}

static int ksfs_rename(struct mnt_idmap *idmap, struct inode *old_dir, struct dentry *old,
		       struct inode *new_dir, struct dentry *new, unsigned int flags)
{
	struct fuse_rename_in in = { .newdir = new_dir->i_ino };
	struct ksfs_request request = {
		.opcode = FUSE_RENAME,
		.nodeid = old_dir->i_ino,
		.in = { KSFS_ARG(in), KSFS_NAME(old), KSFS_NAME(new) },
	};
	int err;

	if (flags & ~RENAME_NOREPLACE)
		return -EINVAL;
	err = ksfs_request(old_dir->i_sb, &request);
	if (err)
		return err;
	if (d_really_is_positive(new))
		ksfs_lose_name(new);
	ksfs_outdate_spellings(d_inode(old), old);
	ksfs_touch_node(d_inode(old));
	ksfs_gain_name(new_dir, old);
	ksfs_touch_dir(old_dir);
	return ksfs_sync_dir(new_dir) ?: old_dir == new_dir ? 0 : ksfs_sync_dir(old_dir);
}

const struct inode_operations ksfs_dir_inode_operations = {
	.lookup		= ksfs_lookup,
	.create		= ksfs_create,
	.mknod		= ksfs_mknod,
	.mkdir		= ksfs_mkdir,
	.symlink	= ksfs_symlink,
	.link		= ksfs_link,
	.unlink		= ksfs_remove,
	.rmdir		= ksfs_remove,
	.rename		= ksfs_rename,
	.getattr	= ksfs_getattr,
	.setattr	= ksfs_setattr,
};
