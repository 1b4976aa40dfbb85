/* SPDX-License-Identifier: GPL-2.0 */
/*
 * ExtFUSE: the hooks that the rest of FUSE calls.
 */
#ifndef _FS_FUSE_EXTFUSE_H
#define _FS_FUSE_EXTFUSE_H

#include "fuse_i.h"

#ifdef CONFIG_FUSE_EXTFUSE

void extfuse_init(void);
void extfuse_cleanup(void);
long extfuse_dev_ioctl(struct fuse_dev *fud, unsigned int cmd,
		       void __user *argp);
void extfuse_conn_release(struct fuse_conn *fc);
void extfuse_init_inode(struct inode *inode);
void extfuse_evict_inode(struct inode *inode);
bool extfuse_request(struct fuse_mount *fm, struct fuse_args *args,
		     ssize_t *ret);
void extfuse_reply(struct fuse_conn *fc, struct fuse_args *args, ssize_t ret);

#else

static inline void extfuse_init(void)
{
}

static inline void extfuse_cleanup(void)
{
}

static inline long extfuse_dev_ioctl(struct fuse_dev *fud, unsigned int cmd,
				     void __user *argp)
{
	return -ENOTTY;
}

static inline void extfuse_conn_release(struct fuse_conn *fc)
{
}

static inline void extfuse_init_inode(struct inode *inode)
{
}

static inline void extfuse_evict_inode(struct inode *inode)
{
}

static inline bool extfuse_request(struct fuse_mount *fm,
				   struct fuse_args *args, ssize_t *ret)
{
	return false;
}

static inline void extfuse_reply(struct fuse_conn *fc, struct fuse_args *args,
				 ssize_t ret)
{
}

#endif /* CONFIG_FUSE_EXTFUSE */

#endif /* _FS_FUSE_EXTFUSE_H */
