/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Stand-ins for the FUSE interfaces that only Android's kernels have.  They are
 * for the test guest, and no part of the series.
 */
#ifndef _FS_FUSE_STANDIN_H
#define _FS_FUSE_STANDIN_H

#include "fuse_i.h"

#define STANDIN_CANONICAL_PATH		2016
#define STANDIN_INIT_PASSTHROUGH	BIT_ULL(63)
#define STANDIN_IOC_PASSTHROUGH		_IOW(FUSE_DEV_IOC_MAGIC, 126, u32)

struct standin_file;

/* standin_canonical.c */
int standin_canonical_path(const struct path *path, struct path *lower);
void standin_resolve_reply(struct fuse_req *req);

/* standin_passthrough.c */
void standin_passthrough_init(struct fuse_mount *fm);
void standin_passthrough_exit(struct fuse_conn *fc);
int standin_offer_file(struct fuse_dev *fud, u32 __user *argp);
void standin_claim_file(struct fuse_file *ff, u32 id);
void standin_put_file(struct standin_file *lower);
ssize_t standin_read(struct kiocb *iocb, struct iov_iter *to);
ssize_t standin_write(struct kiocb *iocb, struct iov_iter *from);
int standin_mmap(struct file *file, struct vm_area_struct *vma);

#endif /* _FS_FUSE_STANDIN_H */
