// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: file locks, which are taken on the backing file.
 *
 * Several FUSE inodes can stand for one backing inode, and the backing tree has
 * users of its own.  Locks that belong to an open file are given to its backing
 * file, so the VFS ends them when that is closed.
 */

#include "extfuse_i.h"

#include <linux/fdtable.h>
#include <linux/file.h>

static void extfuse_lock_move(struct file_lock *fl, struct file *from,
			      struct file *to)
{
	extfuse_lock_field(fl, file) = to;
	if (extfuse_lock_field(fl, owner) == from)
		extfuse_lock_field(fl, owner) = to;
}

/* The wait is here, since the VFS would retry @fl as it is left on return */
static int extfuse_setlk(struct file *backing_file, int cmd,
			 struct file_lock *fl)
{
	struct list_head *blocked = &extfuse_lock_field(fl, blocked_member);
	int err;

	do {
		err = vfs_lock_file(backing_file, cmd, fl, NULL);
		if (err != FILE_LOCK_DEFERRED)
			break;
		err = wait_event_interruptible(extfuse_lock_field(fl, wait),
					       list_empty(blocked));
	} while (!err);
	locks_delete_block(fl);
	return err;
}

static int extfuse_is_file(const void *wanted, struct file *file,
			   unsigned int fd)
{
	return file == wanted;
}

/*
 * Another thread may have closed the descriptor before the lock was granted.
 * fcntl_setlk() undoes such a lock only if it is on the FUSE inode, and no
 * ->flush() would come to keep this one from outliving its file.
 */
static void extfuse_undo_if_closed(struct file *file, struct file *backing_file)
{
	struct fuse_file *ff = file->private_data;

	/* It has no descriptor: the file system that is stacked on it checks */
	if (ff->extfuse_stacked)
		return;

	if (!iterate_fd(current->files, 0, extfuse_is_file, file))
		locks_remove_posix(backing_file, current->files);
}

int extfuse_lock(struct file *file, int cmd, struct file_lock *fl)
{
	struct file *backing_file = extfuse_backing_file(file);
	const struct cred *old_cred;
	int err;

	if (cmd == F_CANCELLK)
		return 0;
	/* A lock manager expects not to wait, and to find its locks on @file */
	if (fl->fl_lmops)
		return -ENOLCK;

	extfuse_served(file, cmd == F_GETLK ? FUSE_GETLK : FUSE_SETLK);
	extfuse_lock_move(fl, file, backing_file);
	old_cred = extfuse_act_as_server(file_inode(file));
	if (cmd == F_GETLK) {
		/* This replaces @fl with the lock that is in its way */
		err = vfs_test_lock(backing_file, fl);
	} else {
		err = extfuse_setlk(backing_file, cmd, fl);
		extfuse_lock_move(fl, backing_file, file);
		if (!err && extfuse_lock_field(fl, type) != F_UNLCK &&
		    extfuse_lock_field(fl, owner) == current->files)
			extfuse_undo_if_closed(file, backing_file);
	}
	revert_creds(old_cred);
	return err;
}

int extfuse_flock(struct file *file, int cmd, struct file_lock *fl)
{
	struct file *backing_file = extfuse_backing_file(file);
	const struct cred *old_cred;
	int err;

	extfuse_served(file, FUSE_SETLK);
	extfuse_lock_move(fl, file, backing_file);
	old_cred = extfuse_act_as_server(file_inode(file));
	if (backing_file->f_op->flock)
		err = backing_file->f_op->flock(backing_file, cmd, fl);
	else
		err = locks_lock_file_wait(backing_file, fl);
	revert_creds(old_cred);
	extfuse_lock_move(fl, backing_file, file);
	return err;
}

int extfuse_dir_flock(struct file *file, int cmd, struct file_lock *fl)
{
	return PTR_ERR_OR_ZERO(extfuse_backing_dir(file)) ?:
	       extfuse_flock(file, cmd, fl);
}
