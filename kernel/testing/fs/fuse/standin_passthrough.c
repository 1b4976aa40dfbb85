// SPDX-License-Identifier: GPL-2.0
/*
 * Stand-in for the FUSE passthrough of android14-6.1 and android15-6.6.
 *
 * The server offers a file by ioctl, and the id that it gets is good for one
 * reply to FUSE_OPEN or FUSE_CREATE.  As there, reads, writes and mappings reach
 * that file, and readahead does not.  Unlike there, all I/O is synchronous.
 */

#include "standin.h"

#include <linux/file.h>
#include <linux/uio.h>

#define STANDIN_RW_FLAGS	(IOCB_APPEND | IOCB_DSYNC | IOCB_HIPRI | \
				 IOCB_NOWAIT | IOCB_SYNC)

struct standin_file {
	struct file *file;
	const struct cred *cred;
};

void standin_passthrough_init(struct fuse_mount *fm)
{
	xa_init_flags(&fm->fc->standin_offers, XA_FLAGS_ALLOC1);
	fm->fc->standin_passthrough = true;
	fm->sb->s_stack_depth = FILESYSTEM_MAX_STACK_DEPTH;
}

void standin_put_file(struct standin_file *lower)
{
	if (lower) {
		fput(lower->file);
		put_cred(lower->cred);
		kfree(lower);
	}
}

void standin_passthrough_exit(struct fuse_conn *fc)
{
	struct standin_file *lower;
	unsigned long id;

	if (!fc->standin_passthrough)
		return;

	xa_for_each(&fc->standin_offers, id, lower)
		standin_put_file(lower);
	xa_destroy(&fc->standin_offers);
}

int standin_offer_file(struct fuse_dev *fud, u32 __user *argp)
{
	struct standin_file *lower;
	u32 fd, id;
	int err;

	if (get_user(fd, argp))
		return -EFAULT;
	if (!fud)
		return -EINVAL;
	if (!fud->fc->standin_passthrough)
		return -EPERM;

	lower = kmalloc(sizeof(*lower), GFP_KERNEL);
	if (!lower)
		return -ENOMEM;
	lower->file = fget(fd);
	if (!lower->file) {
		kfree(lower);
		return -EBADF;
	}
	lower->cred = get_current_cred();

	if (file_inode(lower->file)->i_sb->s_stack_depth >= FILESYSTEM_MAX_STACK_DEPTH)
		err = -EINVAL;
	else
		err = xa_alloc(&fud->fc->standin_offers, &id, lower, xa_limit_31b,
			       GFP_KERNEL);
	if (err)
		standin_put_file(lower);
	return err ?: id;
}

/* With an id that is not on offer, the file's I/O goes to the server */
void standin_claim_file(struct fuse_file *ff, u32 id)
{
	if (ff->fm->fc->standin_passthrough && id)
		ff->standin = xa_erase(&ff->fm->fc->standin_offers, id);
}

static struct standin_file *standin_of(struct file *file)
{
	return ((struct fuse_file *)file->private_data)->standin;
}

static rwf_t standin_rw_flags(const struct kiocb *iocb)
{
	return (__force rwf_t)(iocb->ki_flags & STANDIN_RW_FLAGS);
}

ssize_t standin_read(struct kiocb *iocb, struct iov_iter *to)
{
	struct standin_file *lower = standin_of(iocb->ki_filp);
	const struct cred *old_cred = override_creds(lower->cred);
	ssize_t ret;

	ret = vfs_iter_read(lower->file, to, &iocb->ki_pos, standin_rw_flags(iocb));
	revert_creds(old_cred);
	return ret;
}

/* Leaves FUSE's page cache as it is, as Android's does */
ssize_t standin_write(struct kiocb *iocb, struct iov_iter *from)
{
	struct standin_file *lower = standin_of(iocb->ki_filp);
	struct inode *inode = file_inode(iocb->ki_filp);
	const struct cred *old_cred;
	ssize_t ret;

	inode_lock(inode);
	old_cred = override_creds(lower->cred);
	file_start_write(lower->file);
	ret = vfs_iter_write(lower->file, from, &iocb->ki_pos, standin_rw_flags(iocb));
	file_end_write(lower->file);
	revert_creds(old_cred);

	inode->i_mtime = file_inode(lower->file)->i_mtime;
	inode->i_ctime = file_inode(lower->file)->i_ctime;
	i_size_write(inode, i_size_read(file_inode(lower->file)));
	inode_unlock(inode);
	return ret;
}

int standin_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct standin_file *lower = standin_of(file);
	const struct cred *old_cred;
	int err;

	if (!lower->file->f_op->mmap)
		return -ENODEV;

	old_cred = override_creds(lower->cred);
	vma_set_file(vma, lower->file);
	err = call_mmap(vma->vm_file, vma);
	revert_creds(old_cred);
	return err;
}
