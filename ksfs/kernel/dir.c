// SPDX-License-Identifier: GPL-2.0
/* Listing a directory. Positions 0 and 1 are the dots, and the driver's cookies follow. */

#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "ksfs_i.h"

#define KSFS_DOTS		2
#define KSFS_LISTING_SIZE	SZ_4K

static bool ksfs_dirent_is_sound(const struct fuse_dirent *entry, size_t left, u64 cookie)
{
	return left >= FUSE_NAME_OFFSET && entry->namelen && entry->namelen <= KSFS_MAX_NAME &&
	       FUSE_DIRENT_SIZE(entry) <= left && entry->type <= DT_SOCK &&
	       entry->off > cookie && entry->off <= KSFS_MAX_COOKIE &&
	       !memchr(entry->name, '/', entry->namelen) && !memchr(entry->name, 0, entry->namelen);
}

/* Returns 1 if the caller has room for more. */
static int ksfs_emit(struct inode *dir, struct dir_context *ctx, const void *listing, size_t left)
{
	while (left) {
		const struct fuse_dirent *entry = listing;
		bool dots;

		if (!ksfs_dirent_is_sound(entry, left, ctx->pos - KSFS_DOTS))
			return ksfs_fail(dir->i_sb, "false listing of node %lu", dir->i_ino);
		dots = entry->namelen <= 2 && !memchr_inv(entry->name, '.', entry->namelen);
		if (!dots && !dir_emit(ctx, entry->name, entry->namelen, entry->ino, entry->type))
			return 0;
		ctx->pos = entry->off + KSFS_DOTS;
		listing += FUSE_DIRENT_SIZE(entry);
		left -= FUSE_DIRENT_SIZE(entry);
	}
	return 1;
}

/* Not dir_emit_dots(), which would show node ids. */
static bool ksfs_emit_dots(struct file *file, struct dir_context *ctx)
{
	struct dentry *parent = dget_parent(file->f_path.dentry);
	u64 numbers[] = { ksfs_inode(file_inode(file))->ino, ksfs_inode(d_inode(parent))->ino };

	dput(parent);
	for (; ctx->pos < KSFS_DOTS; ctx->pos++)
		if (!dir_emit(ctx, "..", ctx->pos + 1, numbers[ctx->pos], DT_DIR))
			return false;
	return true;
}

static int ksfs_readdir(struct file *file, struct dir_context *ctx)
{
	struct fuse_read_in in = { .size = KSFS_LISTING_SIZE };
	struct inode *dir = file_inode(file);
	struct ksfs_request request = {
		.opcode = FUSE_READDIR,
		.nodeid = dir->i_ino,
		.in = { KSFS_ARG(in) },
		.out_size = KSFS_LISTING_SIZE,
		.out_varies = true,
	};
	int ret;

	if (ksfs_failed(dir->i_sb))
		return -EIO;
	if (!ksfs_emit_dots(file, ctx))
		return 0;
	request.out = kmalloc(KSFS_LISTING_SIZE, GFP_KERNEL);
	if (!request.out)
		return -ENOMEM;
	do {
		/* A driver can list dots for ever. */
		cond_resched();
		in.offset = ctx->pos - KSFS_DOTS;
		ret = fatal_signal_pending(current) ? -EINTR : ksfs_request(dir->i_sb, &request);
		if (ret > 0)
			ret = ksfs_emit(dir, ctx, request.out, ret);
	} while (ret > 0);
	kfree(request.out);
	return ret;
}

static loff_t ksfs_dir_llseek(struct file *file, loff_t offset, int whence)
{
	loff_t last = KSFS_MAX_COOKIE + KSFS_DOTS;

	return generic_file_llseek_size(file, offset, whence, last, last);
}

const struct file_operations ksfs_dir_operations = {
	.llseek		= ksfs_dir_llseek,
	.read		= generic_read_dir,
	.iterate_shared	= ksfs_readdir,
	.fsync		= ksfs_fsync,
};
