/* SPDX-License-Identifier: GPL-2.0 */
/*
 * kSFS: file systems whose driver runs in a WebAssembly sandbox.
 *
 * Lock order: i_rwsem, invalidate_lock, a folio, ksfs_inode.map_lock,
 * ksfs_mount.lock. Nothing touches user memory under the last two.
 */
#ifndef _KSFS_I_H
#define _KSFS_I_H

#include <linux/blkdev.h>
#include <linux/fs.h>
#include <linux/fs_context.h>
#include <linux/fs_parser.h>
#include <linux/llist.h>
#include <linux/mutex.h>
#include <linux/ratelimit.h>
#include <linux/workqueue.h>

#include "compat.h"
#include "ksfs_abi.h"
#include "wasm.h"

#define KSFS_SUPER_MAGIC	0x6b534653

/* No sum of two offsets or lengths below this overflows. */
#define KSFS_MAX_OFFSET		BIT_ULL(61)

struct ksfs_options {
	char driver[16];
	kuid_t uid;
	kgid_t gid;
	u32 fmask;
	u32 dmask;
	u32 memory_mib;
	u32 budget_seconds;
};

struct ksfs_mount {
	struct super_block *sb;
	struct ksfs_options options;
	struct ksfs_driver *driver;
	u64 device_size;
	/* The driver was started so, and may not write. */
	bool read_only;
	bool mounted;
	/* Set once, by ksfs_fail(). The driver never runs again. */
	int failed;

	/* Held while the driver runs. It guards the members down to @log_limit. */
	struct mutex lock;
	struct ksfs_vm vm;
	/* Back the linear memory, and some room for it to grow. */
	struct page **pages;
	unsigned long nr_pages;
	u32 buffer;
	/* Also after a remount. */
	bool refuses_writes;
	u64 unique;
	/* The thread's CPU time at which the request is over its budget. */
	s64 deadline;
	/* What the last request used of its budget. */
	s64 spent;
	/* Bytes that the driver has dirtied in the device's cache since we last wrote it. */
	size_t dirtied;
	struct ratelimit_state log_limit;

	struct delayed_work sync_work;
	struct llist_head forgets;
	struct work_struct forget_work;
	/* Guards a flush and the clearing of @unflushed, which is set when data is written. */
	struct mutex flush_lock;
	int unflushed;
	atomic_t evictions;
	atomic_long_t name_clock;
};

struct ksfs_times {
	struct timespec64 atime, mtime, ctime;
};

/* i_ino is the node id. */
struct ksfs_inode {
	struct inode inode;
	u64 ino;
	atomic64_t lookups;
	/* Under I_SYNC: the times that the driver has, and that a flusher is to come back. */
	struct ksfs_times times;
	bool put_off;
	/* The name_clock when a directory last gained a name, or another inode lost one. */
	unsigned long renamed;

	/* Guards the rest, and is held over each request that reads or changes it. */
	struct mutex map_lock;
	/* Sorted, and without overlaps. */
	struct ksfs_extent *extents;
	u32 nr_extents;
	u32 max_extents;
	bool has_holes;
	bool indirect;
	bool valid_known;
	/* The driver's time in all requests for extents. */
	s64 spent;
	/* The driver's, which is ahead of i_size during a write. */
	u64 size;
	/*
	 * Each block below @valid has been written, or its folio is under
	 * writeback. It can be above i_size, by less than a block of zeros.
	 */
	u64 valid;
	/* What ksfs_commit_valid() is waiting to tell the driver, and what that has. */
	u64 next_valid;
	u64 driver_valid;
};

static inline struct ksfs_mount *ksfs_mount(const struct super_block *sb)
{
	return sb->s_fs_info;
}

static inline struct ksfs_inode *ksfs_inode(const struct inode *inode)
{
	return container_of(inode, struct ksfs_inode, inode);
}

static inline struct ksfs_mount *ksfs_vm_mount(struct ksfs_vm *vm)
{
	return container_of(vm, struct ksfs_mount, vm);
}

static inline bool ksfs_failed(const struct super_block *sb)
{
	return unlikely(READ_ONCE(ksfs_mount(sb)->failed));
}

static inline s64 ksfs_budget(const struct ksfs_mount *mount)
{
	return (s64)mount->options.budget_seconds * NSEC_PER_SEC;
}

/* drivers.c */
struct ksfs_driver *ksfs_get_driver(const char *name);
void ksfs_put_driver(struct ksfs_driver *driver);

/* runtime.c */
extern struct workqueue_struct *ksfs_workqueue;
__printf(2, 3) int ksfs_fail(struct super_block *sb, const char *format, ...);
int ksfs_vm_create(struct ksfs_mount *mount);
void ksfs_vm_destroy(struct ksfs_mount *mount);
u32 ksfs_vm_run(struct ksfs_mount *mount, ksfs_export_t function, u64 resized);

/* request.c */
#define KSFS_ARG(object)	{ &(object), sizeof(object) }
#define KSFS_NAME(dentry)	{ (dentry)->d_name.name, (dentry)->d_name.len + 1 }

struct ksfs_request {
	u32 opcode;
	u64 nodeid;
	struct {
		const void *data;
		size_t size;
	} in[3];
	void *out;
	size_t out_size;
	/* The reply may be shorter than @out_size. */
	bool out_varies;
	/* A fatal signal does not end the wait for the driver. */
	bool must_run;
	/* Bytes that it allocates or frees, for which it gets more time. */
	u64 resized;
	/* If not NULL, the driver's time is added to it. */
	s64 *spent;
};

int ksfs_request(struct super_block *sb, const struct ksfs_request *request);
int ksfs_notify(struct super_block *sb, u32 opcode, u64 nodeid);

/* extents.c */
static inline u64 ksfs_extent_end(const struct ksfs_extent *extent)
{
	return extent->offset + extent->length;
}

static inline sector_t ksfs_sector(const struct ksfs_extent *extent, u64 pos)
{
	return (extent->device_offset + pos - extent->offset) >> SECTOR_SHIFT;
}

int ksfs_map(struct inode *inode, u64 pos, struct ksfs_extent *extent);
int ksfs_allocate(struct inode *inode, u64 pos, u64 length);
int ksfs_check_walk(struct inode *inode, s64 spent_before);
void ksfs_forget_extents(struct inode *inode);

/* read.c */
int ksfs_transfer(struct super_block *sb, blk_opf_t op, sector_t sector, struct folio *folio,
		  size_t offset, size_t length);
int ksfs_fill_folio(struct inode *inode, struct folio *folio);
int ksfs_read_folio(struct file *file, struct folio *folio);
void ksfs_readahead(struct readahead_control *control);
ssize_t ksfs_read_iter(struct kiocb *iocb, struct iov_iter *to);

/* write.c */
int ksfs_writepages(struct address_space *mapping, struct writeback_control *wbc);
void ksfs_dirty_if_valid_moved(struct inode *inode);
int ksfs_commit_valid(struct inode *inode);

/* file.c */
extern const struct file_operations ksfs_file_operations;
extern const struct address_space_operations ksfs_aops;
int ksfs_resize(struct inode *inode, loff_t size);
int ksfs_fsync(struct file *file, loff_t start, loff_t end, int datasync);

/* inode.c */
struct inode *ksfs_iget_root(struct super_block *sb);
struct inode *ksfs_iget(struct super_block *sb, struct ksfs_request *request, umode_t type);
int ksfs_getattr(struct mnt_idmap *idmap, const struct path *path, struct kstat *stat, u32 mask,
		 unsigned int flags);
int ksfs_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr);
int ksfs_write_inode(struct inode *inode, struct writeback_control *wbc);
void ksfs_forget_work(struct work_struct *work);
void ksfs_evict_inode(struct inode *inode);

/* namei.c */
extern const struct inode_operations ksfs_dir_inode_operations;
extern const struct dentry_operations ksfs_folding_dentry_operations;

/* dir.c */
extern const struct file_operations ksfs_dir_operations;

/* options.c */
extern const struct fs_parameter_spec ksfs_parameters[];
void ksfs_default_options(struct ksfs_options *options);
int ksfs_parse_param(struct fs_context *fc, struct fs_parameter *param);
int ksfs_show_options(struct seq_file *seq, struct dentry *root);

/* imports.c */
int ksfs_flush_device(struct super_block *sb);

#endif /* _KSFS_I_H */
