// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: files and directories that are opened without the server.
 *
 * Such a file has no handle in the server, which gets no FLUSH or RELEASE for
 * it.  Requests that do reach the server carry a zero fh.
 *
 * The programs may leave other opens of the same inode to the server.  Those
 * that use FUSE's page cache exclude ours, since each would miss the other's
 * writes.
 */

#include "extfuse_i.h"

#include <linux/file.h>

struct file_operations extfuse_file_operations __ro_after_init;
struct file_operations extfuse_dir_operations __ro_after_init;
static struct file_operations extfuse_backed_operations __ro_after_init;
static struct file_operations extfuse_backed_dir_operations __ro_after_init;
static struct file_operations extfuse_listed_dir_operations __ro_after_init;

static int extfuse_count_backed_open(struct inode *inode)
{
	struct fuse_inode *fi = get_fuse_inode(inode);

	guard(spinlock)(&fi->lock);
	if (fi->extfuse_opens < 0)
		return -ETXTBSY;
	fi->extfuse_opens++;
	return 0;
}

static int extfuse_count_cached_open(struct file *file)
{
	struct fuse_inode *fi = get_fuse_inode(file_inode(file));
	struct fuse_file *ff = file->private_data;

	guard(spinlock)(&fi->lock);
	if (fi->extfuse_opens > 0)
		return -ETXTBSY;
	if (!ff->extfuse_cached)
		fi->extfuse_opens--;
	ff->extfuse_cached = true;
	return 0;
}

static void extfuse_count_close(struct inode *inode, bool cached)
{
	struct fuse_inode *fi = get_fuse_inode(inode);

	guard(spinlock)(&fi->lock);
	fi->extfuse_opens += cached ? 1 : -1;
}

static int extfuse_server_release(struct inode *inode, struct file *file)
{
	struct fuse_file *ff = file->private_data;

	if (ff->extfuse_cached)
		extfuse_count_close(inode, true);
	return fuse_file_operations.release(inode, file);
}

/* Requests in the background go past the hook that would change their node id */
static int extfuse_open_served(const struct file_operations *fops,
			       struct inode *inode, struct file *file)
{
	struct inode *node = extfuse_server_inode(inode);
	int err = PTR_ERR_OR_ZERO(node) ?: fops->open(inode, file);

	if (!err)
		((struct fuse_file *)file->private_data)->nodeid = get_node_id(node);
	return err;
}

static int extfuse_server_open(struct inode *inode, struct file *file)
{
	int err = extfuse_open_served(&fuse_file_operations, inode, file);
	struct fuse_file *ff = file->private_data;

	if (err || ff->open_flags & FOPEN_DIRECT_IO)
		return err;

	err = extfuse_count_cached_open(file);
	if (err)
		extfuse_server_release(inode, file);
	return err;
}

/* A mapping uses the page cache even under FOPEN_DIRECT_IO */
static int extfuse_server_mmap(struct file *file, struct vm_area_struct *vma)
{
	int err = fuse_file_operations.mmap(file, vma);

	if (!err && vma->vm_flags & VM_MAYSHARE && extfuse_count_cached_open(file))
		return -ENODEV;
	return err;
}

static int extfuse_offer_open(struct inode *inode, struct file *file, u32 opcode)
{
	int verdict;

	if (fuse_is_bad(inode))
		return -EIO;

	verdict = extfuse_offer(inode, opcode, ACC_MODE(file->f_flags), NULL);
	if (verdict == EXTFUSE_BACKING) {
		extfuse_count_served(extfuse_conn_of(inode), opcode);
		extfuse_log(extfuse_conn_of(inode), inode, file->f_path.dentry, opcode, 0);
	}
	return verdict;
}

/*
 * fuse_file_alloc() writes to the connection, for a poll handle.  A backed file
 * needs none, nor anything else for requests that outlive their call.
 */
static struct fuse_file *extfuse_file_alloc(struct inode *inode)
{
	struct fuse_file *ff = kzalloc(sizeof(*ff), GFP_KERNEL_ACCOUNT);

	if (ff) {
		ff->fm = get_fuse_mount(inode);
		ff->nodeid = get_node_id(inode);
		refcount_set(&ff->count, 1);
	}
	return ff;
}

static int extfuse_may_open(const struct path *path, unsigned int flags)
{
	struct inode *inode = d_inode(path->dentry);

	if (IS_APPEND(inode) && ACC_MODE(flags) & MAY_WRITE && !(flags & O_APPEND))
		return -EPERM;
	return inode_permission(extfuse_idmap_of(path), inode,
				MAY_OPEN | ACC_MODE(flags));
}

/* The gate has judged the caller; the backing file judges the server */
static struct file *extfuse_open_backing(struct inode *inode, struct file *file)
{
	struct extfuse_backing *backing;
	const struct cred *old_cred;
	struct file *backing_file;
	struct path path;
	int err = 0;

	backing = extfuse_borrow_path(inode, &path);
	if (file->f_mode & FMODE_READ)
		err = extfuse_watch_start(extfuse_conn_of(inode), inode,
					  d_inode(path.dentry));
	extfuse_sync_size(inode, d_inode(path.dentry));

	old_cred = extfuse_act_as_server(inode);
	err = err ?: generic_file_open(inode, file) ?:
	      extfuse_may_open(&path, file->f_flags);
	backing_file = err ? ERR_PTR(err) : extfuse_open_for(file, &path);
	revert_creds(old_cred);

	extfuse_backing_put(backing);
	return backing_file;
}

static int extfuse_open(struct inode *inode, struct file *file)
{
	struct file *backing_file;
	struct fuse_file *ff;
	int err;

	err = extfuse_offer_open(inode, file, FUSE_OPEN);
	if (err == EXTFUSE_SERVER)
		return extfuse_server_open(inode, file);
	if (err < 0)
		return err;

	ff = extfuse_file_alloc(inode);
	if (!ff)
		return -ENOMEM;

	err = extfuse_count_backed_open(inode);
	if (err)
		goto out_free;

	backing_file = extfuse_open_backing(inode, file);
	err = PTR_ERR_OR_ZERO(backing_file);
	if (err)
		goto out_close;

	ff->extfuse_backing = backing_file;
	file->private_data = ff;
	replace_fops(file, &extfuse_backed_operations);

	if (unlikely(backing_file->f_op == &extfuse_backed_operations)) {
		ff = backing_file->private_data;
		ff->extfuse_stacked = true;
	}
	return 0;

out_close:
	extfuse_count_close(inode, false);
out_free:
	kfree(ff);
	return err;
}

static int extfuse_flush(struct file *file, fl_owner_t id)
{
	struct fuse_conn *fc = get_fuse_conn(file_inode(file));
	struct file *backing_file = extfuse_backing_file(file);
	const struct cred *old_cred;
	int err = 0;

	if (backing_file->f_op->flush ||
	    READ_ONCE(file_inode(backing_file)->i_flctx)) {
		old_cred = extfuse_act_as_server(file_inode(file));
		if (backing_file->f_op->flush)
			err = backing_file->f_op->flush(backing_file, id);
		locks_remove_posix(backing_file, id);
		revert_creds(old_cred);
	}

	/* The server may keep POSIX locks that came through a file it opened */
	if (!fc->no_lock)
		return fuse_file_operations.flush(file, id) ?: err;

	extfuse_count_served(fc->extfuse, FUSE_FLUSH);
	return err;
}

static int extfuse_release(struct inode *inode, struct file *file)
{
	extfuse_served(file, FUSE_RELEASE);
	extfuse_count_close(inode, false);
	fput(extfuse_backing_file(file));
	/* No request of FUSE's outlives its call on such a file */
	kfree(file->private_data);
	return 0;
}

static int extfuse_fsync(struct file *file, loff_t start, loff_t end,
			 int datasync)
{
	const struct cred *old_cred;
	int err;

	extfuse_served(file, S_ISDIR(file_inode(file)->i_mode) ? FUSE_FSYNCDIR :
								 FUSE_FSYNC);
	old_cred = extfuse_act_as_server(file_inode(file));
	err = vfs_fsync_range(extfuse_backing_file(file), start, end, datasync);
	revert_creds(old_cred);
	return err;
}

/*
 * The data is in the backing file's page cache.  Readahead into FUSE's would be
 * wasted, and with no RELEASE to hold the inode it could outlive that.
 */
static int extfuse_fadvise(struct file *file, loff_t offset, loff_t len,
			   int advice)
{
	const struct cred *old_cred;
	int err;

	old_cred = extfuse_act_as_server(file_inode(file));
	err = vfs_fadvise(extfuse_backing_file(file), offset, len, advice);
	revert_creds(old_cred);
	return err;
}

static loff_t extfuse_llseek(struct file *file, loff_t offset, int whence)
{
	const struct cred *old_cred;

	if (whence == SEEK_SET || whence == SEEK_CUR)
		return generic_file_llseek(file, offset, whence);

	/* The rest do not depend on the backing file's position, nor does I/O */
	extfuse_served(file, FUSE_LSEEK);
	old_cred = extfuse_act_as_server(file_inode(file));
	offset = vfs_llseek(extfuse_backing_file(file), offset, whence);
	revert_creds(old_cred);
	extfuse_sync_size(file_inode(file), file_inode(extfuse_backing_file(file)));

	return offset < 0 ? offset : vfs_setpos(file, offset, MAX_LFS_FILESIZE);
}

static int extfuse_dir_open(struct inode *inode, struct file *file)
{
	int err = extfuse_offer_open(inode, file, FUSE_OPENDIR);
	struct fuse_file *ff;

	if (err == EXTFUSE_SERVER)
		return extfuse_open_served(&fuse_dir_operations, inode, file);
	/* Once for each open, since the server may have other positions */
	if (err > 0)
		err = extfuse_offer_if_wanted(inode, FUSE_READDIR, EXTFUSE_F_READ);
	if (err < 0)
		return err;

	ff = extfuse_fuse_file_alloc(get_fuse_mount(inode));
	if (!ff)
		return -ENOMEM;

	ff->nodeid = get_node_id(inode);
	ff->open_flags = FOPEN_CACHE_DIR | FOPEN_KEEP_CACHE;
	file->private_data = ff;
	replace_fops(file, err == EXTFUSE_BACKING ? &extfuse_listed_dir_operations :
						    &extfuse_backed_dir_operations);
	return 0;
}

static int extfuse_dir_release(struct inode *inode, struct file *file)
{
	/* See extfuse_backing_dir() */
	if (extfuse_backing_file(file))
		fput(extfuse_backing_file(file));

	if (file->f_op == &extfuse_dir_operations)
		return fuse_dir_operations.release(inode, file);

	fuse_file_free(file->private_data);
	return 0;
}

/* As for ff->readdir, f_pos_lock keeps other listers of this file out */
static int extfuse_readdir_uncached(struct file *file, struct dir_context *ctx)
{
	struct fuse_file *ff = file->private_data;
	u32 open_flags = ff->open_flags;
	int err;

	ff->open_flags = open_flags & ~FOPEN_CACHE_DIR;
	err = fuse_readdir(file, ctx);
	ff->open_flags = open_flags;
	return err;
}

static int extfuse_readdir(struct file *file, struct dir_context *ctx)
{
	struct fuse_file *ff = file->private_data;
	struct inode *dir = file_inode(file);
	loff_t pos = ctx->pos;
	int err;

	err = extfuse_gate_inode(dir, file->f_path.dentry, FUSE_READDIR,
				 EXTFUSE_F_READ, true);
	if (err)
		return err;

	if (file->f_op == &extfuse_listed_dir_operations)
		return extfuse_list(file, ctx);
	if (!extfuse_listing_get(dir))
		return extfuse_readdir_uncached(file, ctx);

	err = fuse_readdir(file, ctx);
	extfuse_listing_put(dir);

	/*
	 * fuse_readdir() asks the server for a position that is not in the
	 * cache, unless that ends on a page boundary: then it reports the end.
	 */
	if (!err && ctx->pos == pos && ff->readdir.pos != pos &&
	    ff->readdir.cache_off && PAGE_ALIGNED(ff->readdir.cache_off))
		return extfuse_readdir_uncached(file, ctx);
	return err;
}

static int extfuse_dir_fsync(struct file *file, loff_t start, loff_t end,
			     int datasync)
{
	int verdict = extfuse_offer_if_wanted(file_inode(file), FUSE_FSYNCDIR, 0);

	if (verdict == EXTFUSE_SERVER)
		return fuse_dir_operations.fsync(file, start, end, datasync);
	if (verdict < 0)
		return verdict;
	return PTR_ERR_OR_ZERO(extfuse_backing_dir(file)) ?:
	       extfuse_fsync(file, start, end, datasync);
}

void __init extfuse_file_init(void)
{
	struct file_operations *backed = &extfuse_backed_operations;

	extfuse_file_operations = fuse_file_operations;
	extfuse_file_operations.open = extfuse_open;
	extfuse_file_operations.release = extfuse_server_release;
	extfuse_file_operations.mmap = extfuse_server_mmap;

	*backed = extfuse_file_operations;
	extfuse_io_init(backed);
	backed->flush = extfuse_flush;
	backed->release = extfuse_release;
	backed->lock = extfuse_lock;
	backed->flock = extfuse_flock;
	backed->fsync = extfuse_fsync;
	backed->fadvise = extfuse_fadvise;
	backed->llseek = extfuse_llseek;
	/* Always ready, like the backing file */
	backed->poll = NULL;

	extfuse_dir_operations = fuse_dir_operations;
	extfuse_dir_operations.open = extfuse_dir_open;
	extfuse_dir_operations.iterate_shared = extfuse_readdir;
	extfuse_dir_operations.flock = extfuse_dir_flock;
	extfuse_dir_operations.release = extfuse_dir_release;
	extfuse_dir_operations.fsync = extfuse_dir_fsync;
	extfuse_backed_dir_operations = extfuse_dir_operations;
	extfuse_listed_dir_operations = extfuse_dir_operations;
}
