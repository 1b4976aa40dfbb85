/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The interface between kSFS and a sandboxed driver, for both sides.
 *
 * A driver is a wasm32 module. Each mount has an instance of its own, which
 * handles one request at a time. A reply that breaks a rule of this file fails
 * the mount, as a trap does.
 */
#ifndef KSFS_ABI_H
#define KSFS_ABI_H

#include <linux/fuse.h>

#define KSFS_ABI_VERSION	1

#define KSFS_MAX_DATA		65536	/* of FUSE_READ, FUSE_WRITE and FUSE_READDIR */
#define KSFS_MAX_NAME		1024	/* bytes, without the NUL */
#define KSFS_MAX_EXTENTS	32
#define KSFS_MAX_COOKIE		(1ULL << 62)

/* The kernel fills the first half. The driver fills all of @out, and @reply. */
struct ksfs_buffer {
	struct fuse_in_header in;	/* only len, opcode, unique and nodeid */
	uint8_t request[KSFS_MAX_DATA + 64];
	struct fuse_out_header out;	/* error is 0 or minus one of Linux's numbers */
	uint8_t reply[KSFS_MAX_DATA];
};

/*
 * Of FUSE's requests, a driver gets these, with the structures of protocol 7.31:
 *
 *   LOOKUP MKNOD MKDIR SYMLINK LINK	reply with fuse_entry_out, and count a lookup.
 *					MKNOD also makes regular files
 *   FORGET				an empty reply
 *   GETATTR SETATTR			SETATTR has SIZE, ATIME, MTIME and CTIME
 *   UNLINK RMDIR RENAME READLINK STATFS
 *   READDIR				each off is above the one before, and above the
 *					request's. "." and ".." are ignored
 *   READ WRITE				only for KSFS_EXTENT_INDIRECT. WRITE stays
 *					within the size, and is not short
 *   FSYNC SYNCFS			no arguments. Hand what is held back of the node,
 *					or of the volume, to ksfs_write()
 *   DESTROY				the last. Nodes may not have been forgotten
 *
 * Nothing is opened, and every fh is 0. A node keeps its id and its blocks until
 * its lookups are forgotten, even if it has no name left. Of fuse_attr the
 * kernel uses ino, size, blocks, the times, nlink, rdev and the type in mode.
 */
enum ksfs_opcode {
	KSFS_MOUNT	= 8192,	/* the first: ksfs_mount_in, ksfs_mount_out */
	KSFS_MAP	= 8193,	/* ksfs_map_in, ksfs_map_out */
	KSFS_ALLOCATE	= 8194,	/* ksfs_map_in, ksfs_map_out */
	KSFS_SET_VALID	= 8195,	/* ksfs_valid_in, an empty reply */
};

#define KSFS_MOUNT_READ_ONLY	0x1	/* in a reply: the volume must not be written */
#define KSFS_MOUNT_FOLDS_CASE	0x2	/* in a reply: several spellings find one name */

struct ksfs_mount_in {
	uint32_t version;
	uint32_t flags;
	uint64_t device_size;
	uint32_t sector_size;
	uint32_t padding;
};

struct ksfs_mount_out {
	uint32_t version;
	uint32_t flags;
	/* A power of two, at least sector_size, that divides all numbers of all extents. */
	uint32_t block_size;
	/* The step of modification times, from 1 to 1,000,000,000. */
	uint32_t time_step_ns;
	uint64_t max_file_size;
	/* The range of times, in seconds since 1970. */
	int64_t min_time;
	int64_t max_time;
};

/*
 * The kernel moves file data itself. Once a block has been in a DATA extent, the
 * driver neither reads nor writes it while it belongs to the file. Only SETATTR
 * with a smaller size and the last FORGET take blocks from a file.
 *
 * A file has a valid size: exFAT's ValidDataLength, NTFS's initialized size.
 * What lies beyond reads as zeros, whatever the blocks hold. Growing a file
 * leaves it alone and writes no zeros; shrinking lowers it to the size.
 *
 * KSFS_MAP describes the file from @offset, which is below its size.
 *
 * KSFS_ALLOCATE first raises the size to at least @offset + @length, and gives
 * blocks to the holes in that range. It zeroes each new block that begins below
 * @valid, and no old one. If it fails, the size is as before. It comes before
 * every change to an INDIRECT file, which may stay so, or get extents.
 */
struct ksfs_map_in {
	uint64_t offset;	/* neither this nor the length is aligned */
	uint64_t length;	/* not 0. The reply may cover less, or more */
	uint64_t valid;		/* the kernel's, which may be ahead of the driver's */
};

enum ksfs_extent_type {
	KSFS_EXTENT_DATA	= 1,
	KSFS_EXTENT_HOLE	= 2,
	/* The whole file needs READ and WRITE. It is the only extent, and its numbers are 0. */
	KSFS_EXTENT_INDIRECT	= 3,
};

/* In bytes. */
struct ksfs_extent {
	uint64_t offset;
	uint64_t length;
	uint64_t device_offset;	/* 0 for a hole */
	uint32_t type;
	uint32_t padding;
};

/*
 * The reply ends after @count extents, at least one. The first contains the
 * request's offset, and each of the others begins where the one before ends.
 * None reaches past the file's last cluster.
 */
struct ksfs_map_out {
	uint64_t valid;
	uint64_t blocks;	/* as in fuse_attr */
	uint32_t count;
	uint32_t padding;
	struct ksfs_extent extents[KSFS_MAX_EXTENTS];
};

/* Raises the valid size, to at most the size. The kernel has written all blocks below it. */
struct ksfs_valid_in {
	uint64_t valid;
};

#ifdef __wasm__

#define KSFS_EXPORT(name) __attribute__((export_name(#name))) name
#define KSFS_IMPORT(name) __attribute__((import_module("ksfs"), import_name(#name))) name

/* Called once, before any request. */
struct ksfs_buffer *KSFS_EXPORT(ksfs_start)(void);
void KSFS_EXPORT(ksfs_handle)(void);

/*
 * The device, through a write-back cache, at any alignment. Each returns 0,
 * -EIO, also for a range outside the device, or -EROFS. After KSFS_MOUNT, the
 * device ends with its last whole block.
 */
int32_t KSFS_IMPORT(ksfs_read)(void *data, uint32_t length, uint64_t offset);
int32_t KSFS_IMPORT(ksfs_write)(const void *data, uint32_t length, uint64_t offset);
/* Waits until all writes are on the medium. FSYNC, SYNCFS and DESTROY need not call it. */
int32_t KSFS_IMPORT(ksfs_flush)(void);
/* Nanoseconds since 1970. */
int64_t KSFS_IMPORT(ksfs_clock)(void);
/* One line for the kernel's log, which cuts it and limits the rate. */
void KSFS_IMPORT(ksfs_log)(const char *text, uint32_t length);

#endif /* __wasm__ */
#endif /* KSFS_ABI_H */
