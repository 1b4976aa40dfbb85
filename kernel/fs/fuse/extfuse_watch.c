// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: noticing changes to backing directories.
 *
 * Cached misses and listings have no backing dentry to check, time stamps are
 * too coarse, and not every file system keeps i_version.  So each directory has
 * an fsnotify mark, whose version changes before the changing call returns.
 */

#include "extfuse_i.h"

#include <linux/fscrypt.h>

/* Lets a burst of deletions share one scan of the directory */
#define EXTFUSE_PRUNE_DELAY	(HZ / 4)
/* Children that are scanned under one hold of the directory's d_lock */
#define EXTFUSE_PRUNE_BATCH	256

struct extfuse_watch {
	struct fsnotify_mark mark;
	/* Only valid while the FUSE inode exists, which pins it */
	struct inode *backing_dir;
	unsigned long version;
	/* The version of the readdir cache and its users, under its lock */
	unsigned long listed;
	unsigned int listers;
	/* Under the same lock: see extfuse_list.c, and extfuse_miss_save() */
	struct extfuse_snapshot *snapshot;
	struct dentry *miss;
	unsigned long miss_version;
	/* See extfuse_listed_before() */
	unsigned long listed_once;
	struct extfuse_conn *conn;
	u64 nodeid;
	/* Entry in conn->shrunk_dirs */
	struct list_head entry;
	struct rcu_head rcu;
};

static struct fsnotify_group *extfuse_group;

static int extfuse_watch_event(struct fsnotify_mark *mark, u32 mask,
			       struct inode *inode, struct inode *dir,
			       const struct qstr *name, u32 cookie)
{
	struct extfuse_watch *watch = container_of(mark, typeof(*watch), mark);
	struct extfuse_conn *conn = watch->conn;

	WRITE_ONCE(watch->version, extfuse_next_serial());
	if (mask & FS_CREATE)
		return 0;

	guard(spinlock)(&conn->prune_lock);
	if (conn->released)
		return 0;

	/* What is below a directory that moves may get another tag */
	if (mask & FS_ISDIR)
		extfuse_conn_rejudge_soon(conn);
	if (!(mask & FS_MOVE_SELF) && list_empty(&watch->entry)) {
		list_add_tail(&watch->entry, &conn->shrunk_dirs);
		queue_delayed_work(system_unbound_wq, &conn->prune_work,
				   EXTFUSE_PRUNE_DELAY);
	}
	return 0;
}

static void extfuse_watch_free(struct fsnotify_mark *mark)
{
	struct extfuse_watch *watch = container_of(mark, typeof(*watch), mark);
	struct extfuse_conn *conn = watch->conn;

	spin_lock(&conn->prune_lock);
	list_del(&watch->entry);
	spin_unlock(&conn->prune_lock);
	extfuse_conn_put(conn);
	kfree_rcu(watch, rcu);
}

static const struct fsnotify_ops extfuse_fsnotify_ops = {
	.handle_inode_event	= extfuse_watch_event,
	.free_mark		= extfuse_watch_free,
};

static void extfuse_watch_destroy(struct extfuse_watch *watch)
{
	fsnotify_destroy_mark(&watch->mark, extfuse_group);
	fsnotify_put_mark(&watch->mark);
}

int extfuse_watch_start(struct extfuse_conn *conn, struct inode *dir,
			struct inode *backing_dir)
{
	struct fuse_inode *fi = get_fuse_inode(dir);
	struct extfuse_watch *watch, *old;
	int err;

	old = READ_ONCE(fi->extfuse_watch);
	if (old)
		goto out_exists;

	watch = kzalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);
	if (!watch)
		return -ENOMEM;

	fsnotify_init_mark(&watch->mark, extfuse_group);
	/* Moving the directory itself changes its ".." */
	watch->mark.mask = FS_CREATE | FS_DELETE | FS_MOVED_FROM | FS_MOVED_TO |
			   FS_MOVE_SELF;
	watch->backing_dir = backing_dir;
	watch->version = extfuse_next_serial();
	refcount_inc(&conn->count);
	watch->conn = conn;
	watch->nodeid = get_node_id(dir);
	INIT_LIST_HEAD(&watch->entry);

	err = fsnotify_add_inode_mark(&watch->mark, backing_dir, 0);
	if (err) {
		fsnotify_put_mark(&watch->mark);
		return err;
	}

	old = cmpxchg(&fi->extfuse_watch, NULL, watch);
	if (!old)
		return 0;
	extfuse_watch_destroy(watch);

out_exists:
	return old->backing_dir == backing_dir ? 0 : -ESTALE;
}

void extfuse_watch_stop(struct inode *dir)
{
	struct fuse_inode *fi = get_fuse_inode(dir);
	struct extfuse_watch *watch = fi->extfuse_watch;

	if (watch) {
		WRITE_ONCE(fi->extfuse_watch, NULL);
		extfuse_snapshot_put(watch->snapshot);
		dput(watch->miss);
		extfuse_watch_destroy(watch);
	}
}

/* Valid for as long as @dir is held */
struct fsnotify_mark *extfuse_watch_mark(struct inode *dir)
{
	return &get_fuse_inode(dir)->extfuse_watch->mark;
}

/* Zero means that nothing about the directory's contents may be cached */
unsigned long extfuse_dir_version(struct inode *dir)
{
	struct extfuse_watch *watch;

	guard(rcu)();
	watch = READ_ONCE(get_fuse_inode(dir)->extfuse_watch);
	if (!watch)
		return 0;
	/* Adding the key changes every name, and sends no event */
	if (IS_ENCRYPTED(watch->backing_dir) &&
	    !fscrypt_has_encryption_key(watch->backing_dir))
		return 0;
	return READ_ONCE(watch->version);
}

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

void extfuse_snapshot_put(struct extfuse_snapshot *snapshot)
{
	if (snapshot && refcount_dec_and_test(&snapshot->count))
		kvfree(snapshot);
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

static bool extfuse_entry_moved(struct dentry *entry)
{
	struct extfuse_backing *backing;
	struct inode *inode;

	guard(rcu)();
	inode = d_inode_rcu(entry);
	backing = inode ? extfuse_backing_rcu(inode) : NULL;
	return backing && extfuse_backing_moved(backing);
}

/*
 * Get the first child after @prev whose backing dentry has gone elsewhere, or
 * after a long search any child, from which the caller can go on.
 */
static struct dentry *extfuse_next_to_prune(struct dentry *parent,
					    struct dentry *prev)
{
	struct dentry *child, *found = NULL;
	unsigned int seen = 0;

	guard(spinlock)(&parent->d_lock);
	child = prev && prev->d_parent == parent ? d_next_sibling(prev) :
						   d_first_child(parent);
	for (; child && !found; child = d_next_sibling(child)) {
		if (++seen < EXTFUSE_PRUNE_BATCH && !extfuse_entry_moved(child))
			continue;

		spin_lock_nested(&child->d_lock, DENTRY_D_LOCK_NESTED);
		/* A dentry that is being killed is unhashed */
		if (!d_unhashed(child))
			found = dget_dlock(child);
		spin_unlock(&child->d_lock);
	}
	return found;
}

/* Let go of the entries of @dir that would keep deleted files allocated */
static void extfuse_prune_dir(struct inode *dir)
{
	struct dentry *parent = d_find_any_alias(dir);
	struct dentry *child = NULL;

	if (!parent)
		return;

	do {
		struct dentry *prev = child;

		child = extfuse_next_to_prune(parent, prev);
		dput(prev);
		if (child && extfuse_entry_moved(child)) {
			/* It goes with its last user, who is usually us */
			d_mark_dontcache(d_inode(child));
			/* Its other hard links would keep the backing too */
			d_prune_aliases(d_inode(child));
			shrink_dcache_parent(child);
		}
		cond_resched();
	} while (child);
	dput(parent);
}

static bool extfuse_pop_shrunk_dir(struct extfuse_conn *conn, u64 *nodeid)
{
	struct extfuse_watch *watch;

	guard(spinlock)(&conn->prune_lock);
	watch = list_first_entry_or_null(&conn->shrunk_dirs, typeof(*watch),
					 entry);
	if (!watch || conn->released)
		return false;

	list_del_init(&watch->entry);
	*nodeid = watch->nodeid;
	return true;
}

void extfuse_prune_work(struct work_struct *work)
{
	struct extfuse_conn *conn = container_of(to_delayed_work(work),
						 typeof(*conn), prune_work);
	struct list_head *pos;
	size_t budget = 0;
	u64 nodeid;

	/* Directories that shrink meanwhile have queued the next run */
	spin_lock(&conn->prune_lock);
	list_for_each(pos, &conn->shrunk_dirs)
		budget++;
	spin_unlock(&conn->prune_lock);

	while (budget-- && extfuse_pop_shrunk_dir(conn, &nodeid)) {
		struct inode *dir;

		/* An unmount must not find our references */
		guard(rwsem_read)(&conn->fc->killsb);
		dir = fuse_ilookup(conn->fc, nodeid, NULL);
		if (dir)
			extfuse_prune_dir(dir);
		iput(dir);
	}
}

int __init extfuse_watch_init(void)
{
	struct fsnotify_group *group;

	/* Several FUSE directories can stand for one backing directory */
	group = fsnotify_alloc_group(&extfuse_fsnotify_ops,
				     FSNOTIFY_GROUP_DUPS | EXTFUSE_GROUP_NOFS);
	if (IS_ERR(group))
		return PTR_ERR(group);

	extfuse_group = group;
	return 0;
}

void extfuse_watch_cleanup(void)
{
	if (extfuse_group) {
		fsnotify_wait_marks_destroyed();
		fsnotify_put_group(extfuse_group);
	}
}
