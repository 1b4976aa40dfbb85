// SPDX-License-Identifier: GPL-2.0
/*
 * Writeback of file data, and the valid size.
 *
 * New blocks hold what their last owner left. They lie above the valid size,
 * which moves past a block only by writing it: with a folio, or with zeros.
 */

#include <linux/bio.h>
#include <linux/sizes.h>
#include <linux/writeback.h>

#include "ksfs_i.h"

#define KSFS_ZERO_CHUNK	SZ_8M

/* After an error the blocks may hold anything, and ki->valid may be past them already. */
static int ksfs_written(struct super_block *sb, int err)
{
	WRITE_ONCE(ksfs_mount(sb)->unflushed, 1);
	return err ? ksfs_fail(sb, "the device cannot be written") : 0;
}

/* Zeroes the rest of the block that contains @pos. */
static int ksfs_zero_tail(struct super_block *sb, const struct ksfs_extent *extent, u64 pos)
{
	struct folio *folio = folio_alloc(GFP_NOFS | __GFP_NOFAIL, 0);
	u64 start = round_down(pos, sb->s_blocksize);
	sector_t sector = ksfs_sector(extent, start);
	int err;

	err = ksfs_transfer(sb, REQ_OP_READ, sector, folio, 0, sb->s_blocksize);
	if (!err) {
		folio_zero_segment(folio, pos - start, sb->s_blocksize);
		err = ksfs_transfer(sb, REQ_OP_WRITE, sector, folio, 0, sb->s_blocksize);
	}
	folio_put(folio);
	return ksfs_written(sb, err);
}

/* Raises ki->valid to @end, which is aligned. */
static int ksfs_zero_up_to(struct inode *inode, u64 end)
{
	struct ksfs_inode *ki = ksfs_inode(inode);
	struct super_block *sb = inode->i_sb;
	/* A true file has each block once at most, and a hole between two of them. */
	s64 allowance = 2 * (ksfs_mount(sb)->device_size + sb->s_blocksize);
	s64 spent = ki->spent;

	while (ki->valid < end) {
		u64 pos = ki->valid, length;
		struct ksfs_extent extent;
		int err = ksfs_check_walk(inode, spent) ?: ksfs_map(inode, pos, &extent);

		if (err)
			return err;
		if (ki->valid != pos || extent.type == KSFS_EXTENT_INDIRECT)
			return ksfs_fail(sb, "node %lu changed by itself", inode->i_ino);
		length = min(end, ksfs_extent_end(&extent)) - pos;
		if (extent.type == KSFS_EXTENT_HOLE) {
			allowance -= sb->s_blocksize;
		} else if (!IS_ALIGNED(pos, sb->s_blocksize)) {
			length = round_up(pos, sb->s_blocksize) - pos;
			err = ksfs_zero_tail(sb, &extent, pos);
		} else {
			length = min_t(u64, length, KSFS_ZERO_CHUNK);
			allowance -= length;
			err = blkdev_issue_zeroout(sb->s_bdev, ksfs_sector(&extent, pos),
						   length >> SECTOR_SHIFT, GFP_NOFS, 0);
			err = ksfs_written(sb, err);
		}
		if (err)
			return err;
		if (allowance < 0)
			return ksfs_fail(sb, "node %lu is larger than the device", inode->i_ino);
		ki->valid += length;
	}
	return 0;
}

static int ksfs_write_indirect(struct inode *inode, struct folio *folio, size_t length)
{
	struct fuse_write_in in = { .offset = folio_pos(folio), .size = length };
	struct fuse_write_out out;
	struct ksfs_request request = {
		.opcode = FUSE_WRITE,
		.nodeid = inode->i_ino,
		.in = { KSFS_ARG(in), { folio_address(folio), length } },
		.out = &out,
		.out_size = sizeof(out),
		.must_run = true,
	};
	int ret = ksfs_request(inode->i_sb, &request);

	if (ret < 0)
		return ret;
	if (out.size != length)
		return ksfs_fail(inode->i_sb, "false size of a write to node %lu", inode->i_ino);
	return 0;
}

/*
 * A store can reach a hole of a mapped folio without a fault, just as the file
 * grows over it. If there is no space for that, only this folio is lost.
 */
static int ksfs_fill_holes(struct inode *inode, struct folio *folio, size_t size)
{
	size_t done, length;

	for (done = 0; done < size; done += length) {
		u64 pos = folio_pos(folio) + done;
		struct ksfs_extent extent;
		int err = ksfs_map(inode, pos, &extent);

		if (err)
			return err;
		length = min_t(u64, size - done, ksfs_extent_end(&extent) - pos);
		if (extent.type == KSFS_EXTENT_HOLE &&
		    memchr_inv(folio_address(folio) + done, 0, length)) {
			err = ksfs_allocate(inode, pos, length);
			if (err)
				return err;
		}
	}
	return 0;
}

/* For a folio that is not in one run of blocks. */
static int ksfs_write_pieces(struct inode *inode, struct folio *folio, size_t size)
{
	struct super_block *sb = inode->i_sb;
	size_t done, length;

	for (done = 0; done < size; done += length) {
		u64 pos = folio_pos(folio) + done;
		struct ksfs_extent extent;
		int err = ksfs_map(inode, pos, &extent);

		if (err)
			return err;
		if (extent.type == KSFS_EXTENT_INDIRECT)
			return ksfs_fail(sb, "node %lu changed by itself", inode->i_ino);
		length = min_t(u64, size - done, ksfs_extent_end(&extent) - pos);
		if (extent.type == KSFS_EXTENT_HOLE)
			continue;
		err = ksfs_transfer(sb, REQ_OP_WRITE, ksfs_sector(&extent, pos), folio, done,
				    round_up(length, sb->s_blocksize));
		if (ksfs_written(sb, err))
			return -EIO;
	}
	return 0;
}

static void ksfs_end_write(struct bio *bio)
{
	int err = ksfs_written(bio->bi_private, blk_status_to_errno(bio->bi_status));
	struct folio_iter iter;

	bio_for_each_folio_all(iter, bio) {
		mapping_set_error(iter.folio->mapping, err);
		folio_end_writeback(iter.folio);
	}
	bio_put(bio);
}

static void ksfs_queue_write(struct bio **bio, struct folio *folio, size_t length, sector_t sector,
			     struct writeback_control *wbc)
{
	struct inode *inode = folio->mapping->host;
	u64 left = i_size_read(inode) - folio_pos(folio);

	if (*bio && bio_end_sector(*bio) == sector && bio_add_folio(*bio, folio, length, 0))
		return;
	if (*bio)
		submit_bio(*bio);
	*bio = bio_alloc(inode->i_sb->s_bdev, min_t(u64, left / PAGE_SIZE + 1, BIO_MAX_VECS),
			 REQ_OP_WRITE | wbc_to_write_flags(wbc), GFP_NOFS);
	(*bio)->bi_iter.bi_sector = sector;
	(*bio)->bi_end_io = ksfs_end_write;
	(*bio)->bi_private = inode->i_sb;
	__bio_add_page(*bio, &folio->page, length, 0);
}

/* Returns 1 if the folio is now in *@bio, and 0 if it has been written. */
static int ksfs_write_locked(struct bio **bio, struct folio *folio, size_t size,
			     struct writeback_control *wbc)
{
	struct inode *inode = folio->mapping->host;
	size_t length = round_up(size, i_blocksize(inode));
	struct ksfs_inode *ki = ksfs_inode(inode);
	u64 pos = folio_pos(folio);
	struct ksfs_extent extent;
	bool in_one_run;
	int err;

	err = ksfs_map(inode, pos, &extent);
	if (err)
		return err;
	if (extent.type == KSFS_EXTENT_INDIRECT)
		return ksfs_write_indirect(inode, folio, size);

	in_one_run = extent.type == KSFS_EXTENT_DATA && pos + length <= ksfs_extent_end(&extent);
	/* What follows allocates bios, and must not wait for the one that we hold. */
	if (*bio && (ki->valid < pos || !in_one_run)) {
		submit_bio(*bio);
		*bio = NULL;
	}
	err = ksfs_zero_up_to(inode, pos);
	if (err)
		return err;
	if (in_one_run)
		ksfs_queue_write(bio, folio, length, ksfs_sector(&extent, pos), wbc);
	else
		err = ksfs_fill_holes(inode, folio, size) ?: ksfs_write_pieces(inode, folio, size);
	if (err)
		return err;
	ki->valid = max(ki->valid, pos + length);
	return in_one_run;
}

static int ksfs_write_folio(struct ksfs_aop_page *page, struct writeback_control *wbc, void *bio)
{
	struct folio *folio = ksfs_aop_folio(page);
	struct inode *inode = folio->mapping->host;
	struct ksfs_inode *ki = ksfs_inode(inode);
	size_t size = clamp_t(loff_t, i_size_read(inode) - folio_pos(folio), 0, PAGE_SIZE);
	int ret = 0;

	if (size < PAGE_SIZE)
		folio_zero_segment(folio, size, PAGE_SIZE);
	folio_start_writeback(folio);
	if (size) {
		mutex_lock(&ki->map_lock);
		ret = ksfs_write_locked(bio, folio, size, wbc);
		mutex_unlock(&ki->map_lock);
	}
	if (ret < 0)
		mapping_set_error(inode->i_mapping, ret);
	folio_unlock(folio);
	if (ret <= 0)
		folio_end_writeback(folio);
	return min(ret, 0);
}

/* Has ->write_inode() call ksfs_commit_valid(). */
void ksfs_dirty_if_valid_moved(struct inode *inode)
{
	struct ksfs_inode *ki = ksfs_inode(inode);

	if (min_t(u64, READ_ONCE(ki->valid), i_size_read(inode)) > READ_ONCE(ki->driver_valid))
		mark_inode_dirty(inode);
}

int ksfs_writepages(struct address_space *mapping, struct writeback_control *wbc)
{
	struct bio *bio = NULL;
	struct blk_plug plug;
	int err;

	blk_start_plug(&plug);
	err = write_cache_pages(mapping, wbc, ksfs_write_folio, &bio);
	if (bio)
		submit_bio(bio);
	blk_finish_plug(&plug);
	ksfs_dirty_if_valid_moved(mapping->host);
	/* For -ENOMEM the caller would try again, but the folio is clean by now. */
	return err == -ENOMEM ? -EIO : err;
}

/* One flush serves all the files whose writes had ended by then. */
static int ksfs_flush_data(struct super_block *sb)
{
	struct ksfs_mount *mount = ksfs_mount(sb);
	int err = 0;

	mutex_lock(&mount->flush_lock);
	if (xchg(&mount->unflushed, 0) && blkdev_issue_flush(sb->s_bdev))
		err = ksfs_fail(sb, "the device cannot be flushed");
	mutex_unlock(&mount->flush_lock);
	return err;
}

/* Tells the driver the valid size, once all below it is on the medium. Under I_SYNC. */
int ksfs_commit_valid(struct inode *inode)
{
	struct ksfs_inode *ki = ksfs_inode(inode);
	struct ksfs_valid_in in;
	struct ksfs_request request = {
		.opcode = KSFS_SET_VALID,
		.nodeid = inode->i_ino,
		.in = { KSFS_ARG(in) },
		.must_run = true,
	};
	bool behind;
	int err;

	mutex_lock(&ki->map_lock);
	ki->next_valid = min_t(u64, ki->valid, i_size_read(inode));
	behind = ki->next_valid > ki->driver_valid;
	mutex_unlock(&ki->map_lock);
	if (!behind)
		return 0;

	/* A failed write has failed the mount. */
	filemap_fdatawait_keep_errors(inode->i_mapping);
	err = ksfs_flush_data(inode->i_sb);

	mutex_lock(&ki->map_lock);
	in.valid = ki->next_valid;
	if (!err && in.valid > ki->driver_valid) {
		err = ksfs_request(inode->i_sb, &request);
		if (!err)
			ki->driver_valid = in.valid;
	}
	mutex_unlock(&ki->map_lock);
	/* Or the data would turn into zeros when the inode is evicted, and nobody be told. */
	return err ? ksfs_fail(inode->i_sb, "node %lu cannot keep its data", inode->i_ino) : 0;
}
