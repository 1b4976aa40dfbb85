// SPDX-License-Identifier: GPL-2.0
/* All that a driver can reach: its device, a clock and the log. */

#include <linux/buffer_head.h>
#include <linux/ctype.h>
#include <linux/sizes.h>

#include "ksfs_i.h"

#define KSFS_MIN_READAHEAD	SZ_16K
#define KSFS_MAX_READAHEAD	SZ_256K
#define KSFS_MAX_DIRTIED	SZ_16M
#define KSFS_MAX_LOG_LINE	200

/*
 * Waiting takes no CPU time, so it is charged what a good card takes. The true
 * time would let a busy card put an honest driver over its budget.
 */
#define KSFS_READ_CHARGE	(250 * NSEC_PER_USEC)
#define KSFS_FLUSH_CHARGE	(20 * NSEC_PER_MSEC)
#define KSFS_WRITE_CHARGE_PER_BYTE 30

/* As WASM_RANGE(). */
static void *ksfs_range(struct ksfs_vm *vm, u32 address, u32 length, const char *function)
{
	if ((u64)address + length <= vm->size)
		return vm->memory + address;
	ksfs_vm_trap(vm, WASM_TRAP_BOUNDS, function);
	return NULL;
}

static bool ksfs_spend(struct ksfs_vm *vm, size_t bytes)
{
	vm->fuel -= bytes / WASM_BYTES_PER_STEP + 1;
	return vm->fuel >= 0 || ksfs_vm_yield(vm, "device I/O");
}

static void ksfs_charge_wait(struct ksfs_mount *mount, s64 nanoseconds)
{
	mount->deadline -= nanoseconds;
	mount->vm.fuel = 0;
}

/* An error is reported once, to whoever asks first, so it must fail the mount. */
int ksfs_flush_device(struct super_block *sb)
{
	if (!ksfs_mount(sb)->read_only &&
	    (sync_blockdev(sb->s_bdev) || blkdev_issue_flush(sb->s_bdev)))
		return ksfs_fail(sb, "the device cannot be written");
	return 0;
}

static int ksfs_flush_for_driver(struct ksfs_mount *mount)
{
	ksfs_charge_wait(mount, KSFS_FLUSH_CHARGE + mount->dirtied * KSFS_WRITE_CHARGE_PER_BYTE);
	mount->dirtied = 0;
	return ksfs_flush_device(mount->sb);
}

/* Returns the block at @offset, up to date. The driver is about to want @length bytes. */
static struct buffer_head *ksfs_read_block(struct ksfs_mount *mount, u64 offset, u32 length)
{
	struct super_block *sb = mount->sb;
	sector_t block = offset >> sb->s_blocksize_bits;
	struct buffer_head *bh = sb_getblk(sb, block);
	struct blk_plug plug;
	u64 end;

	if (!bh || buffer_uptodate(bh))
		return bh;

	ksfs_charge_wait(mount, KSFS_READ_CHARGE);
	end = offset + clamp_t(u32, length, KSFS_MIN_READAHEAD, KSFS_MAX_READAHEAD);
	end = min(end, mount->device_size);
	blk_start_plug(&plug);
	for (; block << sb->s_blocksize_bits < end; block++)
		sb_breadahead(sb, block);
	blk_finish_plug(&plug);
	if (bh_read(bh, REQ_META) < 0) {
		brelse(bh);
		return NULL;
	}
	return bh;
}

static int ksfs_read_part(struct ksfs_mount *mount, void *data, u32 part, u64 offset, u32 length)
{
	struct buffer_head *bh = ksfs_read_block(mount, offset, length);

	if (!bh)
		return -EIO;
	memcpy(data, bh->b_data + (offset & (bh->b_size - 1)), part);
	brelse(bh);
	return 0;
}

static int ksfs_write_part(struct ksfs_mount *mount, const void *data, u32 part, u64 offset)
{
	struct super_block *sb = mount->sb;
	struct buffer_head *bh;

	if (part == sb->s_blocksize)
		bh = sb_getblk(sb, offset >> sb->s_blocksize_bits);
	else
		bh = ksfs_read_block(mount, offset, part);
	if (!bh)
		return -EIO;
	lock_buffer(bh);
	if (!buffer_dirty(bh))
		mount->dirtied += bh->b_size;
	memcpy(bh->b_data + (offset & (bh->b_size - 1)), data, part);
	set_buffer_uptodate(bh);
	mark_buffer_dirty(bh);
	unlock_buffer(bh);
	brelse(bh);

	/* Not balance_dirty_pages(): it could wait for writeback that needs the driver. */
	return mount->dirtied < KSFS_MAX_DIRTIED ? 0 : ksfs_flush_for_driver(mount);
}

static int ksfs_device_io(struct ksfs_vm *vm, int direction, u32 address, u32 length, u64 offset)
{
	void *data = ksfs_range(vm, address, length, "device I/O");
	struct ksfs_mount *mount = ksfs_vm_mount(vm);
	u32 block_size = mount->sb->s_blocksize;

	if (!data || offset > mount->device_size || length > mount->device_size - offset)
		return -EIO;
	if (direction == WRITE && mount->refuses_writes)
		return -EROFS;
	while (length) {
		u32 part = min_t(u32, length, block_size - (offset & (block_size - 1)));
		int err;

		if (direction == WRITE)
			err = ksfs_write_part(mount, data, part, offset);
		else
			err = ksfs_read_part(mount, data, part, offset, length);
		if (!ksfs_spend(vm, part) || err)
			return -EIO;
		data += part;
		offset += part;
		length -= part;
	}
	return 0;
}

u32 ksfs_import_read(struct ksfs_vm *vm, u32 address, u32 length, u64 offset)
{
	return ksfs_device_io(vm, READ, address, length, offset);
}
EXPORT_SYMBOL_GPL(ksfs_import_read);

u32 ksfs_import_write(struct ksfs_vm *vm, u32 address, u32 length, u64 offset)
{
	return ksfs_device_io(vm, WRITE, address, length, offset);
}
EXPORT_SYMBOL_GPL(ksfs_import_write);

u32 ksfs_import_flush(struct ksfs_vm *vm)
{
	return ksfs_flush_for_driver(ksfs_vm_mount(vm));
}
EXPORT_SYMBOL_GPL(ksfs_import_flush);

u64 ksfs_import_clock(struct ksfs_vm *vm)
{
	/* Coarse, as current_time() is, so that no later time of the kernel's is earlier. */
	return ktime_get_coarse_real_ns();
}
EXPORT_SYMBOL_GPL(ksfs_import_clock);

void ksfs_import_log(struct ksfs_vm *vm, u32 address, u32 length)
{
	const char *text = ksfs_range(vm, address, length, "the log");
	struct ksfs_mount *mount = ksfs_vm_mount(vm);
	char line[KSFS_MAX_LOG_LINE];
	u32 i;

	if (!text || !__ratelimit(&mount->log_limit))
		return;
	length = min_t(u32, length, sizeof(line));
	for (i = 0; i < length; i++)
		line[i] = isascii(text[i]) && isprint(text[i]) ? text[i] : '?';
	pr_notice("ksfs (%s): %s says: %.*s\n", mount->sb->s_id, mount->options.driver, length,
		  line);
}
EXPORT_SYMBOL_GPL(ksfs_import_log);
