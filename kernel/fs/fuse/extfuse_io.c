// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: reads and writes of a file that is open on its backing inode.
 *
 * This does not use FUSE passthrough, which is another thing in each kernel.
 */

#include "extfuse_i.h"
#include "extfuse_trace.h"

#include <linux/falloc.h>
#include <linux/fsnotify.h>
#include <linux/uio.h>

/* The flags of F_SETFL that change what a read or write does */
#define EXTFUSE_SETFL_MASK	(O_APPEND | O_DIRECT)
/* The rest ask for polling or for callbacks that only the caller's kiocb has */
#define EXTFUSE_IOCB_MASK	(IOCB_APPEND | IOCB_DIRECT | IOCB_DSYNC | \
				 IOCB_NOWAIT | IOCB_SYNC | IOCB_WRITE)

/* Direct I/O that goes on after the call has returned */
struct extfuse_aio {
	struct kiocb iocb;
	struct kiocb *user_iocb;
	bool is_write;
	long result;
	struct work_struct work;
	/* One for the submitter, and one for the completion */
	refcount_t count;
};

static struct extfuse_conn *extfuse_file_conn(struct file *file)
{
	return ((struct fuse_file *)file->private_data)->fm->fc->extfuse;
}

static __always_inline void __extfuse_served(struct file *file, u32 opcode)
{
	struct fuse_file *ff = file->private_data;
	struct extfuse_conn *conn = ff->fm->fc->extfuse;

	trace_extfuse_file(conn->fc, ff->nodeid, opcode);
	extfuse_count_served(conn, opcode);
	extfuse_audit(conn, file_inode(file), file->f_path.dentry, opcode);
	extfuse_log(conn, NULL, file->f_path.dentry, opcode, 0);
}

/* For what is neither counted nor audited */
static void extfuse_log_file(struct file *file, u32 opcode)
{
	extfuse_log(extfuse_file_conn(file), NULL, file->f_path.dentry, opcode, 0);
}

void extfuse_served(struct file *file, u32 opcode)
{
	__extfuse_served(file, opcode);
}

static noinline int extfuse_change_flags(struct file *backing_file,
					 unsigned int flags)
{
	int err;

	if ((flags ^ backing_file->f_flags) & O_APPEND &&
	    IS_APPEND(file_inode(backing_file)))
		return -EPERM;
	if (flags & O_DIRECT && !(backing_file->f_mode & FMODE_CAN_ODIRECT))
		return -EINVAL;
	if (backing_file->f_op->check_flags) {
		err = backing_file->f_op->check_flags(flags);
		if (err)
			return err;
	}

	guard(spinlock)(&backing_file->f_lock);
	backing_file->f_flags = (backing_file->f_flags & ~EXTFUSE_SETFL_MASK) |
				(flags & EXTFUSE_SETFL_MASK);
	backing_file->f_iocb_flags = iocb_flags(backing_file);
	return 0;
}

/* A file system is not told of F_SETFL, so each transfer looks for it */
static __always_inline int extfuse_begin_io(struct file *file)
{
	struct file *backing_file = extfuse_backing_file(file);
	unsigned int flags = READ_ONCE(file->f_flags);

	if (unlikely(fuse_is_bad(file_inode(file))))
		return -EIO;
	if (unlikely((flags ^ backing_file->f_flags) & EXTFUSE_SETFL_MASK))
		return extfuse_change_flags(backing_file, flags);
	return 0;
}

/*
 * The backing file system drops a file's capabilities on any write, but keeps
 * its set-id bits if the server has CAP_FSETID.  This goes by the caller's.
 */
static noinline int extfuse_drop_setid(struct file *file)
{
	struct file *backing_file = extfuse_backing_file(file);
	struct mnt_idmap *idmap = extfuse_idmap_of(&backing_file->f_path);
	struct inode *backing_inode = file_inode(backing_file);
	const struct cred *old_cred;
	struct iattr attr = {};
	int err;

	attr.ia_valid = setattr_should_drop_suidgid(idmap, backing_inode);
	if (!attr.ia_valid)
		return 0;

	attr.ia_valid |= ATTR_FORCE;
	old_cred = extfuse_act_as_server(file_inode(file));
	file_start_write(backing_file);
	inode_lock(backing_inode);
	err = notify_change(idmap, backing_file->f_path.dentry, &attr, NULL);
	inode_unlock(backing_inode);
	file_end_write(backing_file);
	revert_creds(old_cred);

	fuse_invalidate_attr(file_inode(file));
	return err;
}

static int extfuse_begin_write(struct file *file, size_t count)
{
	struct inode *backing_inode = file_inode(extfuse_backing_file(file));
	struct inode *inode = file_inode(file);
	int err = extfuse_begin_io(file);

	if (err || !count || likely(!is_sxid(backing_inode->i_mode | inode->i_mode)))
		return err;

	err = extfuse_drop_setid(file);
	/* execve() goes by the FUSE inode's */
	guard(spinlock)(&get_fuse_inode(inode)->lock);
	inode->i_mode &= backing_inode->i_mode | ~(S_ISUID | S_ISGID);
	return err;
}

/* Tests first, to spare a shared cache line an atomic write on each read */
static __always_inline void extfuse_accessed(struct file *file)
{
	struct inode *inode = file_inode(file);

	if (!(READ_ONCE(get_fuse_inode(inode)->inval_mask) & STATX_ATIME))
		fuse_invalidate_atime(inode);
}

static void extfuse_modified(struct file *file)
{
	struct inode *inode = file_inode(file);

	/* Voids the attributes in replies that are on their way */
	fuse_write_update_attr(inode, 0, 0);
	extfuse_sync_size(inode, file_inode(extfuse_backing_file(file)));
}

static __always_inline void extfuse_clone_iocb(struct kiocb *iocb,
					       struct kiocb *user_iocb)
{
	kiocb_clone(iocb, user_iocb, extfuse_backing_file(user_iocb->ki_filp));
	iocb->ki_flags &= EXTFUSE_IOCB_MASK;
}

static __always_inline ssize_t extfuse_submit(struct file *file,
					      struct kiocb *iocb,
					      struct iov_iter *iter,
					      bool is_write)
{
	const struct cred *old_cred;
	ssize_t ret;

	old_cred = override_creds(this_cpu_read(extfuse_file_conn(file)->cpu->cred));
	ret = is_write ? extfuse_submit_write(iocb->ki_filp, iocb, iter) :
			 vfs_iocb_iter_read(iocb->ki_filp, iocb, iter);
	revert_creds(old_cred);
	return ret;
}

static __always_inline void extfuse_finish(struct kiocb *user_iocb,
					   const struct kiocb *iocb,
					   bool is_write)
{
	user_iocb->ki_pos = iocb->ki_pos;
	if (is_write)
		extfuse_modified(user_iocb->ki_filp);
	else
		extfuse_accessed(user_iocb->ki_filp);
}

static void extfuse_aio_put(struct extfuse_aio *aio)
{
	if (refcount_dec_and_test(&aio->count)) {
		fput(aio->iocb.ki_filp);
		kfree(aio);
	}
}

static void extfuse_aio_finish(struct work_struct *work)
{
	struct extfuse_aio *aio = container_of(work, typeof(*aio), work);
	struct kiocb *user_iocb = aio->user_iocb;
	long result = aio->result;

	if (aio->is_write)
		extfuse_end_write(&aio->iocb);
	extfuse_finish(user_iocb, &aio->iocb, aio->is_write);
	extfuse_aio_put(aio);
	user_iocb->ki_complete(user_iocb, result);
}

static void extfuse_aio_complete(struct kiocb *iocb, long result)
{
	struct extfuse_aio *aio = container_of(iocb, typeof(*aio), iocb);

	aio->result = result;
	/* This may be an interrupt, and the size changes under fi->lock */
	if (aio->is_write)
		queue_work(system_unbound_wq, &aio->work);
	else
		extfuse_aio_finish(&aio->work);
}

static noinline ssize_t extfuse_transfer_async(struct kiocb *user_iocb,
					       struct iov_iter *iter,
					       bool is_write)
{
	struct extfuse_aio *aio = kmalloc(sizeof(*aio), GFP_KERNEL_ACCOUNT);
	ssize_t ret;

	if (!aio)
		return -ENOMEM;

	extfuse_clone_iocb(&aio->iocb, user_iocb);
	get_file(aio->iocb.ki_filp);
	aio->iocb.ki_complete = extfuse_aio_complete;
	aio->user_iocb = user_iocb;
	aio->is_write = is_write;
	INIT_WORK(&aio->work, extfuse_aio_finish);
	refcount_set(&aio->count, 2);

	ret = extfuse_submit(user_iocb->ki_filp, &aio->iocb, iter, is_write);
	if (ret != -EIOCBQUEUED) {
		extfuse_finish(user_iocb, &aio->iocb, is_write);
		refcount_dec(&aio->count);
	}
	extfuse_aio_put(aio);
	return ret;
}

static __always_inline ssize_t extfuse_transfer(struct kiocb *user_iocb,
						struct iov_iter *iter,
						bool is_write)
{
	struct kiocb iocb __uninitialized;
	ssize_t ret;

	if (unlikely(!is_sync_kiocb(user_iocb)))
		return extfuse_transfer_async(user_iocb, iter, is_write);

	extfuse_clone_iocb(&iocb, user_iocb);
	ret = extfuse_submit(user_iocb->ki_filp, &iocb, iter, is_write);
	extfuse_finish(user_iocb, &iocb, is_write);
	return ret;
}

static ssize_t extfuse_read_iter(struct kiocb *iocb, struct iov_iter *to)
{
	int err = extfuse_begin_io(iocb->ki_filp);

	if (err)
		return err;

	__extfuse_served(iocb->ki_filp, FUSE_READ);
	return extfuse_transfer(iocb, to, false);
}

static ssize_t extfuse_write_iter(struct kiocb *iocb, struct iov_iter *from)
{
	int err = extfuse_begin_write(iocb->ki_filp, iov_iter_count(from));

	if (err)
		return err;

	extfuse_served(iocb->ki_filp, FUSE_WRITE);
	return extfuse_transfer(iocb, from, true);
}

static ssize_t extfuse_splice_read(struct file *in, loff_t *ppos,
				   struct pipe_inode_info *pipe, size_t len,
				   unsigned int flags)
{
	const struct cred *old_cred;
	ssize_t ret;

	ret = extfuse_begin_io(in);
	if (ret)
		return ret;

	extfuse_log_file(in, FUSE_READ);
	old_cred = extfuse_act_as_server(file_inode(in));
	ret = vfs_splice_read(extfuse_backing_file(in), ppos, pipe, len, flags);
	revert_creds(old_cred);
	extfuse_accessed(in);
	return ret;
}

static ssize_t extfuse_splice_write(struct pipe_inode_info *pipe,
				    struct file *out, loff_t *ppos, size_t len,
				    unsigned int flags)
{
	struct file *backing_file = extfuse_backing_file(out);
	const struct cred *old_cred;
	ssize_t ret;

	if (!backing_file->f_op->splice_write)
		return -EINVAL;
	ret = extfuse_begin_write(out, len);
	if (ret)
		return ret;

	extfuse_log_file(out, FUSE_WRITE);
	old_cred = extfuse_act_as_server(file_inode(out));
	file_start_write(backing_file);
	ret = backing_file->f_op->splice_write(pipe, backing_file, ppos, len,
					       flags);
	file_end_write(backing_file);
	revert_creds(old_cred);

	if (ret > 0)
		fsnotify_modify(backing_file);
	extfuse_modified(out);
	return ret;
}

static long extfuse_fallocate(struct file *file, int mode, loff_t offset,
			      loff_t len)
{
	int verdict = extfuse_offer_if_wanted(file_inode(file), FUSE_FALLOCATE,
					      EXTFUSE_F_WRITE | EXTFUSE_F_FILE);
	const struct cred *old_cred;
	int err;

	if (verdict == EXTFUSE_SERVER)
		return fuse_file_operations.fallocate(file, mode, offset, len);
	if (verdict < 0)
		return verdict;
	/* The modes that a server can be asked for */
	if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
		return -EOPNOTSUPP;

	err = extfuse_begin_write(file, 1);
	if (err)
		return err;

	extfuse_served(file, FUSE_FALLOCATE);
	old_cred = extfuse_act_as_server(file_inode(file));
	err = vfs_fallocate(extfuse_backing_file(file), mode, offset, len);
	revert_creds(old_cred);
	extfuse_modified(file);
	return err;
}

static int extfuse_mmap(struct file *file, struct vm_area_struct *vma)
{
	/* Before the mapping lets go of @file */
	extfuse_log_file(file, FUSE_SETUPMAPPING);
	extfuse_accessed(file);
	return extfuse_map_file(extfuse_backing_file(file), vma,
				extfuse_server_cred(file_inode(file)));
}

void __init extfuse_io_init(struct file_operations *backed)
{
	backed->read_iter = extfuse_read_iter;
	backed->write_iter = extfuse_write_iter;
	backed->splice_read = extfuse_splice_read;
	backed->splice_write = extfuse_splice_write;
	backed->fallocate = extfuse_fallocate;
	backed->mmap = extfuse_mmap;
}
