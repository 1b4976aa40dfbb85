// SPDX-License-Identifier: GPL-2.0
/*
 * Inodes. Nobody else changes the volume, so the driver is asked for a node's
 * attributes once, and from then on is told.
 */

#include <linux/slab.h>
#include <linux/writeback.h>

#include "ksfs_i.h"

static struct ksfs_times ksfs_get_times(struct inode *inode)
{
	return (struct ksfs_times) {
		inode_get_atime(inode), inode_get_mtime(inode), inode_get_ctime(inode)
	};
}

int ksfs_getattr(struct mnt_idmap *idmap, const struct path *path, struct kstat *stat, u32 mask,
		 unsigned int flags)
{
	struct inode *inode = d_inode(path->dentry);

	if (ksfs_failed(inode->i_sb))
		return -EIO;
	generic_fillattr(idmap, mask, inode, stat);
	stat->ino = ksfs_inode(inode)->ino;
	stat->blksize = PAGE_SIZE;
	return 0;
}

int ksfs_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr)
{
	struct inode *inode = d_inode(dentry);
	struct iattr times = *attr;
	int err;

	err = ksfs_failed(inode->i_sb) ? -EIO : setattr_prepare(idmap, dentry, attr);
	if (err)
		return err;
	if (attr->ia_valid & ATTR_SIZE && attr->ia_size != i_size_read(inode)) {
		err = ksfs_resize(inode, attr->ia_size);
		if (err)
			return err;
		inode_set_mtime_to_ts(inode, inode_set_ctime_current(inode));
	}
	/* The options set owners and modes. To refuse would break cp -a and tar. */
	times.ia_valid &= ~(ATTR_MODE | ATTR_UID | ATTR_GID);
	setattr_copy(idmap, inode, &times);
	mark_inode_dirty(inode);
	return 0;
}

static const char *ksfs_get_link(struct dentry *dentry, struct inode *inode,
				 struct delayed_call *done)
{
	struct ksfs_request request = {
		.opcode = FUSE_READLINK,
		.nodeid = inode->i_ino,
		.out_size = PATH_MAX - 1,
		.out_varies = true,
	};
	char *target;
	int ret;

	/* An RCU walk cannot sleep. */
	if (!dentry)
		return ERR_PTR(-ECHILD);
	target = kzalloc(PATH_MAX, GFP_KERNEL);
	if (!target)
		return ERR_PTR(-ENOMEM);
	request.out = target;
	ret = ksfs_request(inode->i_sb, &request);
	if (!ret || (ret > 0 && strlen(target) != ret))
		ret = ksfs_fail(inode->i_sb, "false target of node %lu", inode->i_ino);
	if (ret < 0) {
		kfree(target);
		return ERR_PTR(ret);
	}
	set_delayed_call(done, kfree_link, target);
	return target;
}

static const struct inode_operations ksfs_file_inode_operations = {
	.getattr	= ksfs_getattr,
	.setattr	= ksfs_setattr,
};

static const struct inode_operations ksfs_symlink_inode_operations = {
	.get_link	= ksfs_get_link,
	.getattr	= ksfs_getattr,
	.setattr	= ksfs_setattr,
};

static bool ksfs_attr_is_sound(struct super_block *sb, const struct fuse_attr *attr)
{
	return fs_umode_to_ftype(attr->mode) != FT_UNKNOWN && attr->size <= sb->s_maxbytes &&
	       attr->nlink &&
	       max3(attr->atimensec, attr->mtimensec, attr->ctimensec) < NSEC_PER_SEC;
}

static struct timespec64 ksfs_time(struct inode *inode, s64 seconds, u32 nanoseconds)
{
	return timestamp_truncate((struct timespec64) { seconds, nanoseconds }, inode);
}

/* @type is what the node must be, or 0. */
static int ksfs_init_inode(struct inode *inode, const struct fuse_attr *attr, umode_t type)
{
	const struct ksfs_options *options = &ksfs_mount(inode->i_sb)->options;
	struct ksfs_inode *ki = ksfs_inode(inode);

	if (!ksfs_attr_is_sound(inode->i_sb, attr) || (type && type != (attr->mode & S_IFMT)))
		return ksfs_fail(inode->i_sb, "false attributes of node %lu", inode->i_ino);

	ki->ino = attr->ino;
	ki->size = attr->size;
	inode->i_size = attr->size;
	inode->i_blocks = attr->blocks;
	inode->i_uid = options->uid;
	inode->i_gid = options->gid;
	inode->i_mode = (attr->mode & S_IFMT) | 0777;
	inode_set_atime_to_ts(inode, ksfs_time(inode, attr->atime, attr->atimensec));
	inode_set_mtime_to_ts(inode, ksfs_time(inode, attr->mtime, attr->mtimensec));
	inode_set_ctime_to_ts(inode, ksfs_time(inode, attr->ctime, attr->ctimensec));
	ki->times = ksfs_get_times(inode);

	if (S_ISDIR(inode->i_mode)) {
		/* Its link count stays 1, which tells find(1) that it is not kept. */
		inode->i_mode &= ~options->dmask;
		inode->i_op = &ksfs_dir_inode_operations;
		inode->i_fop = &ksfs_dir_operations;
		return 0;
	}
	set_nlink(inode, attr->nlink);
	if (S_ISLNK(inode->i_mode)) {
		inode->i_op = &ksfs_symlink_inode_operations;
		return 0;
	}
	inode->i_mode &= ~options->fmask;
	inode->i_op = &ksfs_file_inode_operations;
	if (S_ISREG(inode->i_mode)) {
		inode->i_fop = &ksfs_file_operations;
		inode->i_mapping->a_ops = &ksfs_aops;
	} else {
		init_special_inode(inode, inode->i_mode, new_decode_dev(attr->rdev));
	}
	return 0;
}

static int ksfs_read_inode(struct inode *inode, umode_t type)
{
	struct fuse_getattr_in in = {};
	struct fuse_attr_out out;
	struct ksfs_request request = {
		.opcode = FUSE_GETATTR,
		.nodeid = inode->i_ino,
		.in = { KSFS_ARG(in) },
		.out = &out,
		.out_size = sizeof(out),
		.must_run = true,
	};
	int ret = ksfs_request(inode->i_sb, &request);

	return ret < 0 ? ret : ksfs_init_inode(inode, &out.attr, type);
}

static struct inode *ksfs_finish_inode(struct inode *inode, int err)
{
	if (err) {
		iget_failed(inode);
		return ERR_PTR(err);
	}
	unlock_new_inode(inode);
	return inode;
}

struct inode *ksfs_iget_root(struct super_block *sb)
{
	struct inode *inode = iget_locked(sb, FUSE_ROOT_ID);

	if (!inode)
		return ERR_PTR(-ENOMEM);
	return ksfs_finish_inode(inode, ksfs_read_inode(inode, S_IFDIR));
}

static void ksfs_forget(struct super_block *sb, u64 nodeid, u64 lookups, u64 freed)
{
	struct fuse_forget_in in = { .nlookup = lookups };
	struct ksfs_request request = {
		.opcode = FUSE_FORGET,
		.nodeid = nodeid,
		.in = { KSFS_ARG(in) },
		.must_run = true,
		.resized = freed,
	};

	ksfs_request(sb, &request);
}

struct ksfs_late_forget {
	struct llist_node list;
	u64 nodeid;
	u64 lookups;
	u64 freed;
};

void ksfs_forget_work(struct work_struct *work)
{
	struct ksfs_mount *mount = container_of(work, struct ksfs_mount, forget_work);
	struct ksfs_late_forget *forget, *next;

	llist_for_each_entry_safe(forget, next, llist_del_all(&mount->forgets), list) {
		ksfs_forget(mount->sb, forget->nodeid, forget->lookups, forget->freed);
		kfree(forget);
		cond_resched();
	}
}

/* For reclaim, which one card's driver must not be able to stall. */
static void ksfs_forget_later(struct ksfs_mount *mount, u64 nodeid, u64 lookups, u64 freed)
{
	struct ksfs_late_forget *forget = kmalloc(sizeof(*forget), GFP_NOFS | __GFP_NOWARN);

	/* Then the driver keeps the node until the volume is unmounted. */
	if (!forget)
		return;
	forget->nodeid = nodeid;
	forget->lookups = lookups;
	forget->freed = freed;
	if (llist_add(&forget->list, &mount->forgets))
		queue_work(system_unbound_wq, &mount->forget_work);
}

/*
 * Sends a request whose reply is an entry, and returns the entry's inode.
 * @type is that of the node which the request creates, or 0 if it creates none.
 */
struct inode *ksfs_iget(struct super_block *sb, struct ksfs_request *request, umode_t type)
{
	atomic_t *evictions = &ksfs_mount(sb)->evictions;
	int before = atomic_read(evictions);
	struct fuse_entry_out entry;
	struct inode *inode;
	int ret;

	request->out = &entry;
	request->out_size = sizeof(entry);
	ret = ksfs_request(sb, request);
	request->out = NULL;
	if (ret < 0)
		return ERR_PTR(ret);
	if (entry.nodeid <= FUSE_ROOT_ID)
		return ERR_PTR(ksfs_fail(sb, "false node %llu", entry.nodeid));

	inode = iget_locked(sb, entry.nodeid);
	if (!inode) {
		ksfs_forget(sb, entry.nodeid, 1, 0);
		return ERR_PTR(-ENOMEM);
	}
	atomic64_inc(&ksfs_inode(inode)->lookups);
	if (inode->i_state & I_NEW) {
		/* The node's last inode may have changed it since the reply, and gone. */
		if (!type && atomic_read(evictions) != before)
			return ksfs_finish_inode(inode, ksfs_read_inode(inode, 0));
		return ksfs_finish_inode(inode, ksfs_init_inode(inode, &entry.attr, type));
	}
	if (type || !inode->i_nlink || inode_wrong_type(inode, entry.attr.mode)) {
		ret = ksfs_fail(sb, "false node %llu", entry.nodeid);
		iput(inode);
		return ERR_PTR(ret);
	}
	return inode;
}

static int ksfs_write_times(struct inode *inode)
{
	struct ksfs_times times = ksfs_get_times(inode);
	struct ksfs_inode *ki = ksfs_inode(inode);
	struct fuse_setattr_in in = {
		.valid = FATTR_ATIME | FATTR_MTIME | FATTR_CTIME,
		.atime = times.atime.tv_sec,
		.mtime = times.mtime.tv_sec,
		.ctime = times.ctime.tv_sec,
		.atimensec = times.atime.tv_nsec,
		.mtimensec = times.mtime.tv_nsec,
		.ctimensec = times.ctime.tv_nsec,
	};
	struct fuse_attr_out out;
	struct ksfs_request request = {
		.opcode = FUSE_SETATTR,
		.nodeid = inode->i_ino,
		.in = { KSFS_ARG(in) },
		.out = &out,
		.out_size = sizeof(out),
		.must_run = true,
	};
	int ret;

	/* The driver changes a directory's times by itself. */
	if (!S_ISDIR(inode->i_mode) && !memcmp(&times, &ki->times, sizeof(times)))
		return 0;
	ret = ksfs_request(inode->i_sb, &request);
	if (ret < 0)
		return ret;
	ki->times = times;
	return 0;
}

int ksfs_write_inode(struct inode *inode, struct writeback_control *wbc)
{
	if (!inode->i_nlink || ksfs_mount(inode->i_sb)->read_only)
		return 0;
	/*
	 * A flusher that waited for each small file would write one at a time,
	 * so it comes back. It waits on its second visit, or a file that is
	 * always being written would never get a valid size.
	 */
	if (wbc->sync_mode == WB_SYNC_NONE && !ksfs_inode(inode)->put_off &&
	    mapping_tagged(inode->i_mapping, PAGECACHE_TAG_WRITEBACK)) {
		ksfs_inode(inode)->put_off = true;
		mark_inode_dirty_sync(inode);
		return 0;
	}
	ksfs_inode(inode)->put_off = false;
	return ksfs_commit_valid(inode) ?: ksfs_write_times(inode);
}

void ksfs_evict_inode(struct inode *inode)
{
	struct ksfs_inode *ki = ksfs_inode(inode);
	struct super_block *sb = inode->i_sb;
	u64 lookups = atomic64_read(&ki->lookups);
	u64 freed = inode->i_nlink ? 0 : ki->size;

	/* This waits for the inode's I/O, so the driver is free to reuse its blocks. */
	truncate_inode_pages_final(inode->i_mapping);
	clear_inode(inode);
	kvfree(ki->extents);
	atomic_inc(&ksfs_mount(sb)->evictions);
	if (!lookups)
		return;
	/* At once if that frees blocks, which the caller of unlink() may want next. */
	if (!inode->i_nlink && !(current->flags & PF_MEMALLOC))
		ksfs_forget(sb, inode->i_ino, lookups, freed);
	else if (sb->s_flags & SB_ACTIVE)
		ksfs_forget_later(ksfs_mount(sb), inode->i_ino, lookups, freed);
}
