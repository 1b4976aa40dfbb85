// SPDX-License-Identifier: GPL-2.0
/* Reading file data from the device. The driver is not locked while that is under way. */

#include <linux/bio.h>
#include <linux/iomap.h>
#include <linux/uio.h>

#include "ksfs_i.h"

/* Reads or writes a part of a folio, and waits. */
int ksfs_transfer(struct super_block *sb, blk_opf_t op, sector_t sector, struct folio *folio,
		  size_t offset, size_t length)
{
	struct bio_vec vector;
	struct bio bio;
	int err;

	bio_init(&bio, sb->s_bdev, &vector, 1, op);
	bio.bi_iter.bi_sector = sector;
	__bio_add_page(&bio, &folio->page, length, offset);
	err = submit_bio_wait(&bio);
	bio_uninit(&bio);
	return err;
}

/* As ksfs_map(). The file reads as zeros from *@end. */
static int ksfs_map_read(struct inode *inode, u64 pos, struct ksfs_extent *extent, u64 *end)
{
	struct ksfs_inode *ki = ksfs_inode(inode);
	int err = 0;

	if (mutex_lock_killable(&ki->map_lock))
		return -EINTR;
	*end = i_size_read(inode);
	if (pos < *end) {
		err = ksfs_map(inode, pos, extent);
		if (!err && extent->type != KSFS_EXTENT_INDIRECT)
			*end = min(*end, ki->valid);
	}
	mutex_unlock(&ki->map_lock);
	return err;
}

/* Returns how many bytes the driver gave. */
static int ksfs_read_indirect(struct inode *inode, u64 pos, void *data, size_t length)
{
	struct fuse_read_in in = { .offset = pos, .size = length };
	struct ksfs_request request = {
		.opcode = FUSE_READ,
		.nodeid = inode->i_ino,
		.in = { KSFS_ARG(in) },
		.out = data,
		.out_size = length,
		.out_varies = true,
	};

	return ksfs_request(inode->i_sb, &request);
}

/* Fills a locked folio, an extent at a time. */
int ksfs_fill_folio(struct inode *inode, struct folio *folio)
{
	u64 start = folio_pos(folio);
	size_t done = 0;

	while (done < PAGE_SIZE) {
		u64 pos = start + done, end;
		struct ksfs_extent extent;
		size_t length;
		int ret;

		ret = ksfs_map_read(inode, pos, &extent, &end);
		if (ret)
			return ret;
		if (pos >= end)
			break;
		length = min3(end, ksfs_extent_end(&extent), start + PAGE_SIZE) - pos;
		if (extent.type == KSFS_EXTENT_HOLE)
			folio_zero_range(folio, done, length);
		else if (extent.type == KSFS_EXTENT_DATA)
			ret = ksfs_transfer(inode->i_sb, REQ_OP_READ, ksfs_sector(&extent, pos),
					    folio, done, round_up(length, i_blocksize(inode)));
		else
			ret = ksfs_read_indirect(inode, pos, folio_address(folio) + done, length);
		if (ret < 0)
			return ret;
		done += extent.type == KSFS_EXTENT_INDIRECT ? ret : length;
		if (extent.type == KSFS_EXTENT_INDIRECT || pos + length == end)
			break;
	}
	folio_zero_segment(folio, done, PAGE_SIZE);
	return 0;
}

/* bi_private is where the valid data ends in the file. */
static void ksfs_end_read(struct bio *bio)
{
	u64 end = (unsigned long)bio->bi_private;
	struct folio_iter iter;

	bio_for_each_folio_all(iter, bio) {
		if (end - folio_pos(iter.folio) < PAGE_SIZE)
			folio_zero_segment(iter.folio, offset_in_page(end), PAGE_SIZE);
		folio_end_read(iter.folio, !bio->bi_status);
	}
	bio_put(bio);
}

/* For consecutive folios, all of which were locked before the first was read. */
struct ksfs_reader {
	struct inode *inode;
	struct ksfs_extent extent;
	u64 end;
	struct bio *bio;
	blk_opf_t op;
};

static void ksfs_submit_read(struct ksfs_reader *reader)
{
	if (reader->bio)
		submit_bio(reader->bio);
	reader->bio = NULL;
}

/* Unlocks the folio, now or when it has been read. @count includes those that follow. */
static int ksfs_start_read(struct ksfs_reader *reader, struct folio *folio, unsigned int count)
{
	struct ksfs_extent *extent = &reader->extent;
	struct inode *inode = reader->inode;
	u64 pos = folio_pos(folio);
	size_t length = 0;
	int err = 0;

	if (pos >= ksfs_extent_end(extent)) {
		ksfs_submit_read(reader);
		err = ksfs_map_read(inode, pos, extent, &reader->end);
	}
	if (!err && pos < reader->end && extent->type == KSFS_EXTENT_DATA)
		length = round_up(min_t(u64, reader->end - pos, PAGE_SIZE), i_blocksize(inode));
	if (!length || pos + length > ksfs_extent_end(extent)) {
		ksfs_submit_read(reader);
		err = err ?: ksfs_fill_folio(inode, folio);
		folio_end_read(folio, !err);
		extent->length = 0;
		return err;
	}

	if (reader->bio && bio_add_folio(reader->bio, folio, length, 0))
		return 0;
	ksfs_submit_read(reader);
	reader->bio = bio_alloc(inode->i_sb->s_bdev, bio_max_segs(count), reader->op, GFP_NOFS);
	reader->bio->bi_iter.bi_sector = ksfs_sector(extent, pos);
	reader->bio->bi_end_io = ksfs_end_read;
	reader->bio->bi_private = (void *)(unsigned long)reader->end;
	__bio_add_page(reader->bio, &folio->page, length, 0);
	return 0;
}

int ksfs_read_folio(struct file *file, struct folio *folio)
{
	struct ksfs_reader reader = { .inode = folio->mapping->host, .op = REQ_OP_READ };
	int err = ksfs_start_read(&reader, folio, 1);

	ksfs_submit_read(&reader);
	return err;
}

void ksfs_readahead(struct readahead_control *control)
{
	struct ksfs_reader reader = {
		.inode = control->mapping->host,
		.op = REQ_OP_READ | REQ_RAHEAD,
	};
	struct folio *folio;

	while ((folio = readahead_folio(control)))
		if (ksfs_start_read(&reader, folio, readahead_count(control)))
			break;
	ksfs_submit_read(&reader);
}

static int ksfs_iomap_begin(struct inode *inode, loff_t pos, loff_t length, unsigned int flags,
			    struct iomap *iomap, struct iomap *source)
{
	struct ksfs_extent extent;
	u64 end;
	int err = ksfs_map_read(inode, pos, &extent, &end);

	if (err)
		return err;
	if (pos >= end || extent.type == KSFS_EXTENT_INDIRECT)
		return -EIO;
	iomap->bdev = inode->i_sb->s_bdev;
	iomap->offset = extent.offset;
	iomap->length = extent.length;
	iomap->type = extent.type == KSFS_EXTENT_DATA ? IOMAP_MAPPED : IOMAP_HOLE;
	iomap->addr = extent.type == KSFS_EXTENT_DATA ? extent.device_offset : IOMAP_NULL_ADDR;
	return 0;
}

static const struct iomap_ops ksfs_iomap_ops = {
	.iomap_begin = ksfs_iomap_begin,
};

/* Returns -ENOTBLK unless all of the range is valid data on the device. */
static ssize_t ksfs_read_direct(struct kiocb *iocb, struct iov_iter *to)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	struct ksfs_extent extent;
	ssize_t ret;
	u64 end;

	inode_lock_shared(inode);
	ret = ksfs_map_read(inode, iocb->ki_pos, &extent, &end);
	if (ret)
		goto out;
	if (iocb->ki_pos + iov_iter_count(to) > end || extent.type == KSFS_EXTENT_INDIRECT)
		ret = -ENOTBLK;
	else
		ret = iomap_dio_rw(iocb, to, &ksfs_iomap_ops, NULL, 0, NULL, 0);
out:
	inode_unlock_shared(inode);
	return ret;
}

ssize_t ksfs_read_iter(struct kiocb *iocb, struct iov_iter *to)
{
	struct file *file = iocb->ki_filp;

	if (ksfs_failed(file_inode(file)->i_sb))
		return -EIO;
	if (iocb->ki_flags & IOCB_DIRECT && iov_iter_count(to)) {
		ssize_t ret;

		file_accessed(file);
		ret = ksfs_read_direct(iocb, to);
		if (ret != -ENOTBLK)
			return ret;
	}
	return filemap_read(iocb, to, 0);
}
