// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: what is kept of a backing directory for as long as its version lasts.
 */

#include "extfuse_i.h"

/*
 * Returns whether the caller may read and fill the readdir cache, until it calls
 * extfuse_listing_put().  A cache of an older version is dropped, but only once
 * its users have left: they may still add entries from before the change.
 */
bool extfuse_listing_get(struct inode *dir)
{
	struct fuse_inode *fi = get_fuse_inode(dir);
	struct extfuse_watch *watch;
	unsigned long version;

	guard(spinlock)(&fi->rdc.lock);
	version = extfuse_dir_version(dir);
	if (!version)
		return false;

	watch = fi->extfuse_watch;
	if (watch->listed != version) {
		if (watch->listers)
			return false;

		/* fuse_readdir() checks i_version only for a complete cache */
		watch->listed = version;
		fi->rdc.cached = false;
		fi->rdc.version++;
		fi->rdc.size = 0;
		fi->rdc.pos = 0;
	}
	watch->listers++;
	return true;
}

void extfuse_listing_put(struct inode *dir)
{
	struct fuse_inode *fi = get_fuse_inode(dir);

	guard(spinlock)(&fi->rdc.lock);
	fi->extfuse_watch->listers--;
}

/*
 * A directory that folds case caches no miss, and may be scanned for each.  So
 * keep the negative dentry for the create or rename that follows a lookup.
 * Consumes @miss, which was looked up at @version or later.
 */
void extfuse_miss_save(struct inode *dir, struct dentry *miss,
		       unsigned long version)
{
	struct fuse_inode *fi = get_fuse_inode(dir);

	spin_lock(&fi->rdc.lock);
	swap(fi->extfuse_watch->miss, miss);
	fi->extfuse_watch->miss_version = version;
	spin_unlock(&fi->rdc.lock);
	dput(miss);
}

/* Get that dentry if it is still true.  The backing directory is locked. */
struct dentry *extfuse_miss_take(struct inode *dir, const struct qstr *name)
{
	struct fuse_inode *fi = get_fuse_inode(dir);
	struct dentry *miss = NULL;
	unsigned long version;

	spin_lock(&fi->rdc.lock);
	swap(fi->extfuse_watch->miss, miss);
	version = fi->extfuse_watch->miss_version;
	spin_unlock(&fi->rdc.lock);

	if (miss && version && version == extfuse_dir_version(dir) &&
	    miss->d_name.len == name->len &&
	    !memcmp(miss->d_name.name, name->name, name->len))
		return miss;
	dput(miss);
	return NULL;
}

/* Get the snapshot of @dir, if it has one that is still true */
struct extfuse_snapshot *extfuse_snapshot_get(struct inode *dir)
{
	struct fuse_inode *fi = get_fuse_inode(dir);
	struct extfuse_snapshot *snapshot;

	guard(spinlock)(&fi->rdc.lock);
	snapshot = fi->extfuse_watch->snapshot;
	if (!snapshot || snapshot->version != extfuse_dir_version(dir))
		return NULL;

	refcount_inc(&snapshot->count);
	return snapshot;
}

void extfuse_snapshot_set(struct inode *dir, struct extfuse_snapshot *snapshot)
{
	struct fuse_inode *fi = get_fuse_inode(dir);

	if (snapshot)
		refcount_inc(&snapshot->count);
	spin_lock(&fi->rdc.lock);
	swap(fi->extfuse_watch->snapshot, snapshot);
	spin_unlock(&fi->rdc.lock);
	extfuse_snapshot_put(snapshot);
}

/* Note that a listing begins, and return whether one did at @version before */
bool extfuse_listed_before(struct inode *dir, unsigned long version)
{
	return xchg(&get_fuse_inode(dir)->extfuse_watch->listed_once, version) ==
	       version;
}
