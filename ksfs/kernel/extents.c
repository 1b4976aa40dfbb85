// SPDX-License-Identifier: GPL-2.0
/* Where a file's data is: asking the driver, checking its answer and keeping it. */

#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "ksfs_i.h"

#define KSFS_MAX_CACHED_EXTENTS	4096
/* How far a KSFS_MAP asks the driver to look ahead. */
#define KSFS_MAP_LENGTH		SZ_64M

static const struct ksfs_extent ksfs_indirect = {
	.length = KSFS_MAX_OFFSET,
	.type = KSFS_EXTENT_INDIRECT,
};

void ksfs_forget_extents(struct inode *inode)
{
	struct ksfs_inode *ki = ksfs_inode(inode);

	ki->nr_extents = 0;
	ki->has_holes = false;
	ki->indirect = false;
}

/* The index of the first extent that ends after @pos. */
static u32 ksfs_search(const struct ksfs_inode *ki, u64 pos)
{
	u32 low = 0, high = ki->nr_extents;

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (ksfs_extent_end(&ki->extents[middle]) > pos)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static bool ksfs_grow_cache(struct ksfs_inode *ki)
{
	u32 count = max(2 * ki->max_extents, 1U);
	struct ksfs_extent *extents;

	if (count > KSFS_MAX_CACHED_EXTENTS)
		return false;
	extents = kvmalloc_array(count, sizeof(*extents), GFP_NOFS | __GFP_NOWARN);
	if (!extents)
		return false;
	if (ki->nr_extents)
		memcpy(extents, ki->extents, ki->nr_extents * sizeof(*extents));
	kvfree(ki->extents);
	ki->extents = extents;
	ki->max_extents = count;
	return true;
}

static void ksfs_insert(struct ksfs_inode *ki, u32 index, const struct ksfs_extent *new)
{
	struct ksfs_extent *before = index ? &ki->extents[index - 1] : NULL;

	if (before && before->type == KSFS_EXTENT_DATA && new->type == KSFS_EXTENT_DATA &&
	    ksfs_extent_end(before) == new->offset &&
	    before->device_offset + before->length == new->device_offset) {
		before->length += new->length;
		return;
	}
	if (ki->nr_extents == ki->max_extents && !ksfs_grow_cache(ki)) {
		ksfs_forget_extents(&ki->inode);
		return;
	}
	memmove(&ki->extents[index + 1], &ki->extents[index],
		(ki->nr_extents++ - index) * sizeof(*new));
	ki->extents[index] = *new;
	ki->has_holes |= new->type == KSFS_EXTENT_HOLE;
}

/*
 * The device's cache may have these blocks dirty: with what the driver put in
 * them for this file, or from their last use. Neither may land after our I/O.
 */
static int ksfs_settle(struct super_block *sb, const struct ksfs_extent *extent)
{
	struct address_space *cache = ksfs_device_cache(sb);
	loff_t first = extent->device_offset, last = first + extent->length - 1;

	if (extent->type != KSFS_EXTENT_DATA || !filemap_range_needs_writeback(cache, first, last))
		return 0;
	if (filemap_write_and_wait_range(cache, first, last))
		return ksfs_fail(sb, "the device cannot be written");
	return 0;
}

/* Adds the parts of @rest that are new. */
static int ksfs_add_extent(struct ksfs_inode *ki, struct ksfs_extent rest)
{
	while (rest.length) {
		u32 index = ksfs_search(ki, rest.offset);
		struct ksfs_extent *next = index < ki->nr_extents ? &ki->extents[index] : NULL;
		struct ksfs_extent part = rest;

		if (next && next->offset <= rest.offset) {
			part.length = min(rest.length, ksfs_extent_end(next) - rest.offset);
		} else {
			if (next)
				part.length = min(rest.length, next->offset - rest.offset);
			if (ksfs_settle(ki->inode.i_sb, &part))
				return -EIO;
			ksfs_insert(ki, index, &part);
		}
		rest.offset += part.length;
		rest.device_offset += part.length;
		rest.length -= part.length;
	}
	return 0;
}

static bool ksfs_extent_is_sound(struct super_block *sb, const struct ksfs_extent *extent)
{
	u64 numbers = extent->offset | extent->length | extent->device_offset;

	if (extent->padding || !extent->length || numbers >= 2 * KSFS_MAX_OFFSET ||
	    !IS_ALIGNED(numbers, sb->s_blocksize))
		return false;
	if (extent->type == KSFS_EXTENT_HOLE)
		return !extent->device_offset;
	return extent->type == KSFS_EXTENT_DATA &&
	       extent->device_offset + extent->length <= ksfs_mount(sb)->device_size;
}

static bool ksfs_map_is_sound(struct super_block *sb, u32 opcode, u64 pos,
			      const struct ksfs_map_out *out, size_t size)
{
	const struct ksfs_extent *first = out->extents;
	u32 i;

	if (size < offsetof(struct ksfs_map_out, extents[1]) || out->padding ||
	    size != offsetof(struct ksfs_map_out, extents) + out->count * sizeof(*first))
		return false;
	if (first->type == KSFS_EXTENT_INDIRECT)
		return out->count == 1 &&
		       !(first->offset | first->length | first->device_offset | first->padding);
	for (i = 0; i < out->count; i++)
		if (!ksfs_extent_is_sound(sb, &first[i]) ||
		    (i && first[i].offset != ksfs_extent_end(&first[i - 1])))
			return false;
	if (opcode == KSFS_ALLOCATE && first->type == KSFS_EXTENT_HOLE)
		return false;
	return first->offset <= pos && pos < ksfs_extent_end(first);
}

static int ksfs_ask(struct inode *inode, u32 opcode, u64 pos, u64 length, struct ksfs_extent *first)
{
	/* Writeback has no way to try again. */
	struct ksfs_map_out *out = kmalloc(sizeof(*out), GFP_NOFS | __GFP_NOFAIL);
	struct ksfs_inode *ki = ksfs_inode(inode);
	struct super_block *sb = inode->i_sb;
	struct ksfs_map_in in = {
		.offset = pos,
		.length = length,
		.valid = ki->valid_known ? ki->valid : ki->size,
	};
	struct ksfs_request request = {
		.opcode = opcode,
		.nodeid = inode->i_ino,
		.in = { KSFS_ARG(in) },
		.out = out,
		.out_size = sizeof(*out),
		.out_varies = true,
		.must_run = true,
		.resized = max(ki->size, pos + length) - ki->size,
		.spent = &ki->spent,
	};
	int ret = ksfs_request(sb, &request);
	u32 i;

	if (ret < 0)
		goto out;
	ki->size = max(ki->size, pos + length);
	if (!ksfs_map_is_sound(sb, opcode, pos, out, ret) || out->valid > ki->size) {
		ret = ksfs_fail(sb, "false extents of node %lu", inode->i_ino);
		goto out;
	}
	inode->i_blocks = out->blocks;
	ki->driver_valid = out->valid;
	ki->valid = max(ki->valid, out->valid);
	ki->valid_known = true;

	ret = 0;
	ki->indirect = out->extents[0].type == KSFS_EXTENT_INDIRECT;
	*first = ki->indirect ? ksfs_indirect : out->extents[0];
	for (i = 0; i < out->count && !ki->indirect && !ret; i++)
		ret = ksfs_add_extent(ki, out->extents[i]);
out:
	kfree(out);
	return ret;
}

/* Finds the extent that contains @pos, and makes ki->valid current. */
int ksfs_map(struct inode *inode, u64 pos, struct ksfs_extent *extent)
{
	struct ksfs_inode *ki = ksfs_inode(inode);
	u32 index = ksfs_search(ki, pos);

	lockdep_assert_held(&ki->map_lock);
	if (ksfs_failed(inode->i_sb) || WARN_ON_ONCE(pos >= ki->size))
		return -EIO;
	if (ki->indirect)
		*extent = ksfs_indirect;
	else if (index < ki->nr_extents && ki->extents[index].offset <= pos)
		*extent = ki->extents[index];
	else
		return ksfs_ask(inode, KSFS_MAP, pos, min_t(u64, ki->size - pos, KSFS_MAP_LENGTH),
				extent);
	return 0;
}

/* A walk over a file's extents has one budget, however many requests the driver makes it take. */
int ksfs_check_walk(struct inode *inode, s64 spent_before)
{
	cond_resched();
	if (ksfs_inode(inode)->spent - spent_before > ksfs_budget(ksfs_mount(inode->i_sb)))
		return ksfs_fail(inode->i_sb, "over budget in the extents of node %lu",
				 inode->i_ino);
	return 0;
}

/* Gives blocks to the range. If that reaches past ki->size, the caller holds i_rwsem. */
int ksfs_allocate(struct inode *inode, u64 pos, u64 length)
{
	struct ksfs_inode *ki = ksfs_inode(inode);
	struct ksfs_extent extent;
	u64 end = pos + length;
	s64 spent = ki->spent;

	lockdep_assert_held(&ki->map_lock);
	while (end <= ki->size) {
		int err = ksfs_map(inode, pos, &extent);

		if (err)
			return err;
		/* An indirect file's driver gets its chance to refuse the write. */
		if (extent.type != KSFS_EXTENT_DATA)
			break;
		pos = ksfs_extent_end(&extent);
		if (pos >= end)
			return 0;
		/* Writeback asks only for holes, and does not get here. */
		err = fatal_signal_pending(current) ? -EINTR : ksfs_check_walk(inode, spent);
		if (err)
			return err;
	}
	/* The driver fills whole clusters, and may fill some before it fails. */
	if (ki->has_holes || ki->indirect)
		ksfs_forget_extents(inode);
	return ksfs_ask(inode, KSFS_ALLOCATE, pos, end - pos, &extent);
}
