// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: reads and writes of a file that is open on its backing inode.
 */

#include "extfuse_i.h"
#include "extfuse_trace.h"

#include <linux/backing-file.h>

/* The flags of F_SETFL that change what a read or write does */
#define EXTFUSE_SETFL_MASK	(O_APPEND | O_DIRECT)

static __always_inline void __extfuse_served(struct file *file, u32 opcode)
{
	struct fuse_file *ff = file->private_data;
	struct extfuse_conn *conn = ff->fm->fc->extfuse;

	trace_extfuse_file(conn->fc, ff->nodeid, opcode);
	extfuse_count_served(conn, opcode);
	extfuse_audit(conn, file_inode(file), file->f_path.dentry, opcode, 0);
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
 * The VFS goes by the FUSE inode's mode, which may be out of date, and the
 * backing file system by the server's CAP_FSETID.  This goes by the caller's.
 */
static noinline int extfuse_drop_setid(struct file *file)
{
	struct file *backing_file = extfuse_backing_file(file);
	struct mnt_idmap *idmap = file_mnt_idmap(backing_file);
	struct inode *backing_inode = file_inode(backing_file);
	struct fuse_file *ff = file->private_data;
	const struct cred *old_cred;
	struct iattr attr = {};
	int err;

	attr.ia_valid = setattr_should_drop_suidgid(idmap, backing_inode);
	if (!attr.ia_valid)
		return 0;

	attr.ia_valid |= ATTR_FORCE;
	old_cred = override_creds(ff->cred);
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
	/* Or the VFS would ask the gate and the server to clear them again */
	guard(spinlock)(&get_fuse_inode(inode)->lock);
	inode->i_mode &= backing_inode->i_mode | ~(S_ISUID | S_ISGID);
	return err;
}

/* An ordinary read(2) has no flags to translate, and nothing that outlives it */
static __always_inline ssize_t extfuse_read_plain(struct kiocb *iocb,
						  struct iov_iter *to)
{
	struct file *backing_file = extfuse_backing_file(iocb->ki_filp);
	struct fuse_file *ff = iocb->ki_filp->private_data;
	const struct cred *old_cred;
	struct kiocb backing_iocb;
	ssize_t ret;

	kiocb_clone(&backing_iocb, iocb, backing_file);
	old_cred = override_creds(ff->cred);
	ret = vfs_iocb_iter_read(backing_file, &backing_iocb, to);
	revert_creds(old_cred);
	iocb->ki_pos = backing_iocb.ki_pos;
	return ret;
}

/* As fuse_passthrough_read_iter(), less an atomic write to the inode each time */
static ssize_t extfuse_read_iter(struct kiocb *iocb, struct iov_iter *to)
{
	struct file *file = iocb->ki_filp;
	struct file *backing_file = extfuse_backing_file(file);
	struct inode *inode = file_inode(file);
	ssize_t ret;

	ret = extfuse_begin_io(file);
	if (ret)
		return ret;

	__extfuse_served(file, FUSE_READ);
	if (unlikely(!is_sync_kiocb(iocb) ||
		     iocb->ki_flags != backing_file->f_iocb_flags))
		return fuse_passthrough_read_iter(iocb, to);

	ret = extfuse_read_plain(iocb, to);
	if (!(READ_ONCE(get_fuse_inode(inode)->inval_mask) & STATX_ATIME))
		fuse_invalidate_atime(inode);
	return ret;
}

static ssize_t extfuse_write_iter(struct kiocb *iocb, struct iov_iter *from)
{
	int err = extfuse_begin_write(iocb->ki_filp, iov_iter_count(from));

	if (err)
		return err;

	extfuse_served(iocb->ki_filp, FUSE_WRITE);
	return fuse_passthrough_write_iter(iocb, from);
}

static ssize_t extfuse_splice_read(struct file *in, loff_t *ppos,
				   struct pipe_inode_info *pipe, size_t len,
				   unsigned int flags)
{
	return extfuse_begin_io(in) ?:
	       fuse_passthrough_splice_read(in, ppos, pipe, len, flags);
}

static ssize_t extfuse_splice_write(struct pipe_inode_info *pipe,
				    struct file *out, loff_t *ppos, size_t len,
				    unsigned int flags)
{
	return extfuse_begin_write(out, len) ?:
	       fuse_passthrough_splice_write(pipe, out, ppos, len, flags);
}

void __init extfuse_io_init(struct file_operations *backed)
{
	backed->read_iter = extfuse_read_iter;
	backed->write_iter = extfuse_write_iter;
	backed->splice_read = extfuse_splice_read;
	backed->splice_write = extfuse_splice_write;
}
