// SPDX-License-Identifier: GPL-2.0
/* The calls that change a regular file. Each gets its blocks before it dirties a folio. */

#include <linux/migrate.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/uio.h>
#include <linux/writeback.h>

#include "ksfs_i.h"

/* Keeps one request short, since the mount's other callers wait for it. */
#define KSFS_MAX_ALLOCATION	SZ_64M

static int ksfs_reserve(struct inode *inode, u64 pos, u64 length)
{
	struct ksfs_inode *ki = ksfs_inode(inode);
	int err;

	if (mutex_lock_killable(&ki->map_lock))
		return -EINTR;
	err = ksfs_allocate(inode, pos, length);
	mutex_unlock(&ki->map_lock);
	return err;
}

static int ksfs_set_size(struct inode *inode, u64 size)
{
	struct fuse_setattr_in in = { .valid = FATTR_SIZE, .size = size };
	struct ksfs_inode *ki = ksfs_inode(inode);
	struct fuse_attr_out out;
	struct ksfs_request request = {
		.opcode = FUSE_SETATTR,
		.nodeid = inode->i_ino,
		.in = { KSFS_ARG(in) },
		.out = &out,
		.out_size = sizeof(out),
		.must_run = true,
		.resized = max(size, ki->size) - min(size, ki->size),
	};
	int ret;

	mutex_lock(&ki->map_lock);
	ksfs_forget_extents(inode);
	ret = ksfs_request(inode->i_sb, &request);
	if (ret >= 0 && out.attr.size != size)
		ret = ksfs_fail(inode->i_sb, "false size of node %lu", inode->i_ino);
	if (ret >= 0) {
		if (size < ki->size) {
			ki->valid = min(ki->valid, size);
			ki->next_valid = min(ki->next_valid, size);
			ki->driver_valid = min(ki->driver_valid, size);
		}
		ki->size = size;
		inode->i_blocks = out.attr.blocks;
		i_size_write(inode, size);
	}
	mutex_unlock(&ki->map_lock);
	return min(ret, 0);
}

/* The caller holds i_rwsem. */
int ksfs_resize(struct inode *inode, loff_t size)
{
	struct address_space *mapping = inode->i_mapping;
	loff_t first = round_down(size, PAGE_SIZE), before = inode->i_size;
	int err = 0;

	inode_dio_wait(inode);
	filemap_invalidate_lock(mapping);
	/*
	 * No I/O may be left for blocks that the driver frees. The folios are
	 * written before they are dropped, since the driver may refuse.
	 */
	if (size < ksfs_inode(inode)->size) {
		err = filemap_write_and_wait_range(mapping, first, LLONG_MAX);
		if (!err)
			truncate_inode_pages(mapping, first);
	}
	err = err ?: ksfs_set_size(inode, size);
	if (!err) {
		pagecache_isize_extended(inode, before, size);
		truncate_pagecache(inode, size);
	}
	filemap_invalidate_unlock(mapping);
	return err;
}

/* Gives back what a short write did not use. */
static void ksfs_trim(struct inode *inode)
{
	if (ksfs_inode(inode)->size > i_size_read(inode) && ksfs_resize(inode, i_size_read(inode)))
		ksfs_fail(inode->i_sb, "node %lu cannot get its size back", inode->i_ino);
}

static int ksfs_write_begin(struct file *file, struct address_space *mapping, loff_t pos,
			    unsigned int length, struct ksfs_aop_page **page, void **data)
{
	struct folio *folio = ksfs_grab_folio(mapping, pos >> PAGE_SHIFT);

	if (IS_ERR(folio))
		return PTR_ERR(folio);
	if (!folio_test_uptodate(folio) && length < PAGE_SIZE) {
		int err = ksfs_fill_folio(mapping->host, folio);

		if (err) {
			folio_unlock(folio);
			folio_put(folio);
			return err;
		}
		folio_mark_uptodate(folio);
	}
	*page = ksfs_aop_page_of(folio);
	return 0;
}

static int ksfs_write_end(struct file *file, struct address_space *mapping, loff_t pos,
			  unsigned int length, unsigned int copied, struct ksfs_aop_page *page,
			  void *data)
{
	struct folio *folio = ksfs_aop_folio(page);
	struct inode *inode = mapping->host;
	loff_t before = inode->i_size;

	if (copied == PAGE_SIZE)
		folio_mark_uptodate(folio);
	if (!folio_test_uptodate(folio))
		copied = 0;
	if (copied) {
		if (pos + copied > before)
			i_size_write(inode, pos + copied);
		folio_mark_dirty(folio);
	}
	folio_unlock(folio);
	folio_put(folio);
	if (copied && pos > before)
		pagecache_isize_extended(inode, before, pos);
	return copied;
}

/* Writes as much as one allocation gets, which on a full volume is less than was asked. */
static ssize_t ksfs_write_chunk(struct kiocb *iocb, struct iov_iter *from)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	size_t count = iov_iter_count(from);
	size_t length = min_t(size_t, count, KSFS_MAX_ALLOCATION);
	ssize_t ret;

	/* Not after a gap, which each try would allocate and free again. */
	while ((ret = ksfs_reserve(inode, iocb->ki_pos, length)) == -ENOSPC && length > 1 &&
	       iocb->ki_pos <= inode->i_size)
		length /= 2;
	if (ret)
		return ret;
	iov_iter_truncate(from, length);
	ret = __generic_file_write_iter(iocb, from);
	iov_iter_reexpand(from, iov_iter_count(from) + count - length);
	ksfs_trim(inode);
	return ret;
}

static ssize_t ksfs_write_iter(struct kiocb *iocb, struct iov_iter *from)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	bool direct = iocb->ki_flags & IOCB_DIRECT;
	ssize_t done = 0, ret;

	if (ksfs_failed(inode->i_sb))
		return -EIO;
	/* Only writeback moves the valid size, so O_DIRECT goes through the cache. */
	iocb->ki_flags &= ~IOCB_DIRECT;
	inode_lock(inode);
	ret = generic_write_checks(iocb, from);
	while (ret > 0 && iov_iter_count(from)) {
		ret = ksfs_write_chunk(iocb, from);
		done += max_t(ssize_t, ret, 0);
	}
	inode_unlock(inode);
	if (!done)
		return ret;
	if (direct) {
		loff_t first = iocb->ki_pos - done, last = iocb->ki_pos - 1;

		ret = filemap_write_and_wait_range(inode->i_mapping, first, last);
		if (ret)
			return ret;
		invalidate_mapping_pages(inode->i_mapping, first >> PAGE_SHIFT, last >> PAGE_SHIFT);
	}
	return generic_write_sync(iocb, done);
}

static long ksfs_fallocate(struct file *file, int mode, loff_t pos, loff_t length)
{
	struct inode *inode = file_inode(file);
	loff_t end = pos + length;
	int err;

	if (mode)
		return -EOPNOTSUPP;
	inode_lock(inode);
	err = inode_newsize_ok(inode, end) ?: file_modified(file);
	for (; !err && pos < end; pos += length) {
		length = min_t(loff_t, end - pos, KSFS_MAX_ALLOCATION);
		err = fatal_signal_pending(current) ? -EINTR : ksfs_reserve(inode, pos, length);
	}
	if (!err && end > inode->i_size) {
		loff_t before = inode->i_size;

		i_size_write(inode, end);
		pagecache_isize_extended(inode, before, end);
	}
	ksfs_trim(inode);
	inode_unlock(inode);
	return err;
}

static vm_fault_t ksfs_page_mkwrite(struct vm_fault *vmf)
{
	struct inode *inode = file_inode(vmf->vma->vm_file);
	struct folio *folio = page_folio(vmf->page);
	vm_fault_t ret = VM_FAULT_NOPAGE;
	loff_t length;

	sb_start_pagefault(inode->i_sb);
	file_update_time(vmf->vma->vm_file);
	filemap_invalidate_lock_shared(inode->i_mapping);
	folio_lock(folio);
	length = min_t(loff_t, i_size_read(inode) - folio_pos(folio), PAGE_SIZE);
	if (folio->mapping == inode->i_mapping && length > 0)
		ret = ksfs_reserve(inode, folio_pos(folio), length) ? VM_FAULT_SIGBUS :
								      VM_FAULT_LOCKED;
	if (ret == VM_FAULT_LOCKED) {
		folio_mark_dirty(folio);
		folio_wait_stable(folio);
	} else {
		folio_unlock(folio);
	}
	filemap_invalidate_unlock_shared(inode->i_mapping);
	sb_end_pagefault(inode->i_sb);
	return ret;
}

static const struct vm_operations_struct ksfs_vm_operations = {
	.fault		= filemap_fault,
	.map_pages	= filemap_map_pages,
	.page_mkwrite	= ksfs_page_mkwrite,
};

static int ksfs_mmap(struct file *file, struct vm_area_struct *vma)
{
	if (ksfs_failed(file_inode(file)->i_sb))
		return -EIO;
	file_accessed(file);
	vma->vm_ops = &ksfs_vm_operations;
	return 0;
}

static int ksfs_open(struct inode *inode, struct file *file)
{
	file->f_mode |= FMODE_CAN_ODIRECT;
	return ksfs_failed(inode->i_sb) ? -EIO : generic_file_open(inode, file);
}

int ksfs_fsync(struct file *file, loff_t start, loff_t end, int datasync)
{
	struct inode *inode = file_inode(file);
	struct super_block *sb = inode->i_sb;
	/* The whole file: a part of it would have zeros written for all before it. */
	int err = file_write_and_wait(file);

	if (err)
		return err;
	/* Another thread may have written the folios, and not have got this far. */
	ksfs_dirty_if_valid_moved(inode);
	return sync_inode_metadata(inode, 1) ?: ksfs_notify(sb, FUSE_FSYNC, inode->i_ino) ?:
	       ksfs_flush_device(sb);
}

const struct file_operations ksfs_file_operations = {
	.open		= ksfs_open,
	.llseek		= generic_file_llseek,
	.read_iter	= ksfs_read_iter,
	.write_iter	= ksfs_write_iter,
	.mmap		= ksfs_mmap,
	.fsync		= ksfs_fsync,
	.fallocate	= ksfs_fallocate,
	.splice_read	= filemap_splice_read,
	.splice_write	= iter_file_splice_write,
};

const struct address_space_operations ksfs_aops = {
	.read_folio	= ksfs_read_folio,
	.readahead	= ksfs_readahead,
	.writepages	= ksfs_writepages,
	.write_begin	= ksfs_write_begin,
	.write_end	= ksfs_write_end,
	.dirty_folio	= filemap_dirty_folio,
	.migrate_folio	= filemap_migrate_folio,
};
