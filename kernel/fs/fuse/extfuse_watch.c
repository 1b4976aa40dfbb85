// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: noticing changes to backing inodes.
 *
 * Cached misses and listings have no backing dentry to check, time stamps are
 * too coarse, and not every file system keeps i_version.  So each directory has
 * an fsnotify mark, whose version changes before the changing call returns.
 *
 * A file gets a mark once it is opened for reading, since copy_file_range() stops
 * at i_size without asking the file system.
 *
 * Anyone can make more FUSE inodes for a backing inode, by spelling its name in
 * other ways.  They share one mark, so that they do not slow down its changes.
 */

#include "extfuse_i.h"

#include <linux/fscrypt.h>
#include <linux/sched/mm.h>

/* Lets a burst of deletions share one scan of the directory */
#define EXTFUSE_PRUNE_DELAY	(HZ / 4)
/* How many names of one file a uid can have followed, since each write visits them */
#define EXTFUSE_MAX_FOLLOWED	64
/* Moving the directory itself changes its ".." */
#define EXTFUSE_DIR_EVENTS	(FS_CREATE | FS_DELETE | FS_MOVED_FROM | \
				 FS_MOVED_TO | FS_MOVE_SELF)

static struct extfuse_mark *extfuse_mark_of(struct fsnotify_mark *mark)
{
	return container_of(mark, struct extfuse_mark, mark);
}

static void extfuse_dir_changed(struct extfuse_mark *mark, u32 mask)
{
	struct extfuse_conn *conn = mark->conn;

	WRITE_ONCE(mark->version, extfuse_next_serial());
	if (mask & FS_CREATE)
		return;

	guard(spinlock)(&conn->prune_lock);
	if (conn->released)
		return;

	/* What is below a directory that moves may get another tag */
	if (mask & FS_ISDIR)
		extfuse_conn_rejudge_soon(conn);
	if (!(mask & FS_MOVE_SELF) && !list_empty(&mark->watches)) {
		list_splice_tail_init(&mark->watches, &conn->shrunk_dirs);
		queue_delayed_work(system_unbound_wq, &conn->prune_work,
				   EXTFUSE_PRUNE_DELAY);
	}
}

static void extfuse_file_changed(struct extfuse_mark *mark)
{
	struct extfuse_watch *watch, *next;
	loff_t size;

	guard(spinlock)(&mark->lock);
	size = i_size_read(mark->backing_inode);
	list_for_each_entry_safe(watch, next, &mark->watches, entry) {
		struct fuse_inode *fi = get_fuse_inode(watch->inode);

		/* The lock orders this with the count in the next open */
		spin_lock(&fi->lock);
		if (fi->extfuse_opens <= 0) {
			list_del_init(&watch->entry);
		} else if (i_size_read(watch->inode) != size) {
			/* Voids the attributes in replies that are on their way */
			fi->attr_version =
				atomic64_inc_return(&mark->conn->fc->attr_version);
			i_size_write(watch->inode, size);
		}
		spin_unlock(&fi->lock);
	}
}

static int extfuse_mark_event(struct fsnotify_mark *mark, u32 mask,
			      struct inode *inode, struct inode *dir,
			      const struct qstr *name, u32 cookie)
{
	if (mark->mask & FS_MODIFY)
		extfuse_file_changed(extfuse_mark_of(mark));
	else
		extfuse_dir_changed(extfuse_mark_of(mark), mask);
	return 0;
}

static void extfuse_mark_free(struct fsnotify_mark *fsn_mark)
{
	struct extfuse_mark *mark = extfuse_mark_of(fsn_mark);

	extfuse_conn_put(mark->conn);
	kfree_rcu(mark, rcu);
}

static const struct fsnotify_ops extfuse_fsnotify_ops = {
	.handle_inode_event	= extfuse_mark_event,
	.free_mark		= extfuse_mark_free,
};

static struct extfuse_mark *extfuse_mark_add(struct extfuse_conn *conn,
					     struct inode *backing_inode)
{
	struct extfuse_mark *mark = kzalloc(sizeof(*mark), GFP_KERNEL_ACCOUNT);
	int err;

	if (!mark)
		return ERR_PTR(-ENOMEM);

	fsnotify_init_mark(&mark->mark, conn->group);
	mark->mark.mask = S_ISDIR(backing_inode->i_mode) ? EXTFUSE_DIR_EVENTS :
							   FS_MODIFY;
	mark->backing_inode = backing_inode;
	mark->version = extfuse_next_serial();
	refcount_inc(&conn->count);
	mark->conn = conn;
	spin_lock_init(&mark->lock);
	INIT_LIST_HEAD(&mark->watches);

	err = fsnotify_add_inode_mark(&mark->mark, backing_inode, 0);
	if (!err)
		return mark;

	fsnotify_put_mark(&mark->mark);
	return ERR_PTR(err);
}

static struct extfuse_mark *extfuse_mark_get(struct extfuse_conn *conn,
					     struct inode *backing_inode)
{
	struct fsnotify_mark *found;
	struct extfuse_mark *mark;
	unsigned int nofs;

	guard(mutex)(&conn->marks_lock);
	/* Reclaim takes that lock to evict an inode */
	nofs = memalloc_nofs_save();
	found = fsnotify_find_inode_mark(backing_inode, conn->group);
	mark = found ? extfuse_mark_of(found) :
		       extfuse_mark_add(conn, backing_inode);
	memalloc_nofs_restore(nofs);

	if (!IS_ERR(mark))
		mark->users++;
	return mark;
}

static void extfuse_mark_put(struct extfuse_mark *mark)
{
	struct extfuse_conn *conn = mark->conn;

	mutex_lock(&conn->marks_lock);
	if (!--mark->users)
		fsnotify_destroy_mark(&mark->mark, conn->group);
	mutex_unlock(&conn->marks_lock);
	fsnotify_put_mark(&mark->mark);
}

static spinlock_t *extfuse_entry_lock(struct extfuse_watch *watch)
{
	return S_ISDIR(watch->inode->i_mode) ? &watch->mark->conn->prune_lock :
					       &watch->mark->lock;
}

static void extfuse_watch_enlist(struct extfuse_watch *watch)
{
	struct extfuse_mark *mark = watch->mark;
	bool is_file = !S_ISDIR(watch->inode->i_mode);
	struct extfuse_watch *other;
	unsigned int followed = 0;

	/* Takes the closed ones off the list */
	if (is_file)
		extfuse_file_changed(mark);

	guard(spinlock)(extfuse_entry_lock(watch));
	if (!list_empty(&watch->entry))
		return;

	watch->uid = current_fsuid();
	if (is_file) {
		list_for_each_entry(other, &mark->watches, entry)
			followed += uid_eq(other->uid, watch->uid);
	}
	if (followed < EXTFUSE_MAX_FOLLOWED)
		list_add(&watch->entry, &mark->watches);
}

static void extfuse_watch_destroy(struct extfuse_watch *watch)
{
	spinlock_t *lock = extfuse_entry_lock(watch);

	spin_lock(lock);
	list_del(&watch->entry);
	spin_unlock(lock);
	extfuse_mark_put(watch->mark);
	kfree_rcu(watch, rcu);
}

/* Returns the watch that @inode has afterwards, which may be another caller's */
static noinline struct extfuse_watch *
extfuse_watch_add(struct extfuse_conn *conn, struct inode *inode,
		  struct inode *backing_inode)
{
	struct extfuse_watch *watch, *first;
	struct extfuse_mark *mark;

	watch = kzalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);
	if (!watch)
		return ERR_PTR(-ENOMEM);

	mark = extfuse_mark_get(conn, backing_inode);
	if (IS_ERR(mark)) {
		kfree(watch);
		return ERR_CAST(mark);
	}

	watch->mark = mark;
	watch->inode = inode;
	INIT_LIST_HEAD(&watch->entry);
	extfuse_watch_enlist(watch);

	first = cmpxchg(&get_fuse_inode(inode)->extfuse_watch, NULL, watch);
	if (first)
		extfuse_watch_destroy(watch);
	return first ?: watch;
}

/*
 * Follow a directory until it is evicted, and a file's size for as long as it is
 * open.  That open must have been counted.
 */
int extfuse_watch_start(struct extfuse_conn *conn, struct inode *inode,
			struct inode *backing_inode)
{
	struct extfuse_watch *watch;

	watch = READ_ONCE(get_fuse_inode(inode)->extfuse_watch) ?:
		extfuse_watch_add(conn, inode, backing_inode);
	if (IS_ERR(watch))
		return PTR_ERR(watch);

	if (unlikely(list_empty(&watch->entry)))
		extfuse_watch_enlist(watch);
	return watch->mark->backing_inode == backing_inode ? 0 : -ESTALE;
}

void extfuse_watch_stop(struct inode *inode)
{
	struct fuse_inode *fi = get_fuse_inode(inode);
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
	return &get_fuse_inode(dir)->extfuse_watch->mark->mark;
}

/* Zero means that nothing about the directory's contents may be cached */
unsigned long extfuse_dir_version(struct inode *dir)
{
	struct extfuse_watch *watch;
	struct extfuse_mark *mark;

	guard(rcu)();
	watch = READ_ONCE(get_fuse_inode(dir)->extfuse_watch);
	if (!watch)
		return 0;

	mark = watch->mark;
	/* Adding the key changes every name, and sends no event */
	if (IS_ENCRYPTED(mark->backing_inode) &&
	    !fscrypt_has_encryption_key(mark->backing_inode))
		return 0;
	if (unlikely(mark->conn->layers))
		return extfuse_union_epoch(mark->conn->layers, READ_ONCE(mark->version));
	return READ_ONCE(mark->version);
}

int extfuse_watch_bind(struct extfuse_conn *conn)
{
	struct fsnotify_group *group;

	group = fsnotify_alloc_group(&extfuse_fsnotify_ops, EXTFUSE_GROUP_NOFS);
	if (IS_ERR(group))
		return PTR_ERR(group);

	conn->group = group;
	return 0;
}
