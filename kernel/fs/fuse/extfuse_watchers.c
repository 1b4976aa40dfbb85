// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: ending the inotify and fanotify watches of a uid that loses access.
 *
 * A watch on a directory reports names, and the VFS checks permission only when
 * it is added.  So remember who passed that check, and put them to the gate
 * again whenever its verdict may have changed.  A watch that is ended reports
 * IN_IGNORED.
 */

#include "extfuse_i.h"

#include <linux/user_namespace.h>

/* Between passes, and for a caller to get from its permission check to its mark */
#define EXTFUSE_REJUDGE_LATER	(30 * HZ)
/* How many watchers a control message waits for */
#define EXTFUSE_REJUDGE_AT_ONCE	1024

/* Someone who may have a watch on @dir.  The mark pins that inode. */
struct extfuse_watcher {
	struct fsnotify_mark mark;
	struct inode *dir;
	const struct cred *cred;
	unsigned long added;
	unsigned long serial;
	/* Index in conn->watchers */
	u32 id;
};

typedef bool (*extfuse_match_t)(const struct fsnotify_mark *mark,
				const struct extfuse_watcher *watcher);

static struct fsnotify_group *extfuse_watchers_group;

static struct extfuse_watcher *extfuse_watcher_of(const struct fsnotify_mark *mark)
{
	return container_of(mark, struct extfuse_watcher, mark);
}

static bool extfuse_is_users_mark(const struct fsnotify_mark *mark,
				  const struct extfuse_watcher *watcher)
{
	return uid_eq(extfuse_group_owner(mark->group), watcher->cred->euid);
}

static bool extfuse_is_older_twin(const struct fsnotify_mark *mark,
				  const struct extfuse_watcher *watcher)
{
	const struct extfuse_watcher *other = extfuse_watcher_of(mark);

	return mark->group == extfuse_watchers_group &&
	       (long)(other->serial - watcher->serial) < 0 &&
	       uid_eq(other->cred->euid, watcher->cred->euid) &&
	       !cred_fscmp(other->cred, watcher->cred);
}

/* Get a mark on the same inode as @held, which keeps the list of them alive */
static struct fsnotify_mark *
extfuse_find_mark(struct fsnotify_mark *held, extfuse_match_t match,
		  const struct extfuse_watcher *watcher)
{
	struct fsnotify_mark *mark;

	guard(spinlock)(&held->connector->lock);
	hlist_for_each_entry(mark, &held->connector->list, obj_list) {
		if (READ_ONCE(mark->flags) & FSNOTIFY_MARK_FLAG_ATTACHED &&
		    match(mark, watcher)) {
			refcount_inc(&mark->refcnt);
			return mark;
		}
	}
	return NULL;
}

static void extfuse_destroy_marks(struct fsnotify_mark *held,
				  extfuse_match_t match,
				  const struct extfuse_watcher *watcher)
{
	struct fsnotify_mark *mark;

	while ((mark = extfuse_find_mark(held, match, watcher))) {
		fsnotify_destroy_mark(mark, mark->group);
		fsnotify_put_mark(mark);
	}
}

static bool extfuse_has_users_mark(struct fsnotify_mark *held,
				   const struct extfuse_watcher *watcher)
{
	struct fsnotify_mark *mark;

	mark = extfuse_find_mark(held, extfuse_is_users_mark, watcher);
	if (mark)
		fsnotify_put_mark(mark);
	return mark;
}

static bool extfuse_is_watching(struct extfuse_watcher *watcher)
{
	return extfuse_has_users_mark(&watcher->mark, watcher) ||
	       (EXTFUSE_HAS_CANONICAL_PATH &&
		extfuse_has_users_mark(extfuse_watch_mark(watcher->dir), watcher));
}

/* With Android's hook, inotify's marks are on the backing directory */
static void extfuse_end_backing_watches(struct extfuse_watcher *watcher)
{
	if (EXTFUSE_HAS_CANONICAL_PATH)
		extfuse_destroy_marks(extfuse_watch_mark(watcher->dir),
				      extfuse_is_users_mark, watcher);
}

static bool extfuse_dir_removed(struct inode *dir)
{
	guard(rcu)();
	return IS_DEADDIR(d_inode(extfuse_backing_rcu(dir)->path.dentry));
}

static void extfuse_watcher_freeing(struct fsnotify_mark *mark,
				    struct fsnotify_group *group)
{
	struct extfuse_watcher *watcher = extfuse_watcher_of(mark);
	struct inode *dir = watcher->dir;

	xa_erase(&extfuse_conn_of(dir)->watchers, watcher->id);
	/*
	 * Nobody would judge them after an unmount, or after a rename over @dir
	 * of another name for the same backing directory.
	 */
	if (!(dir->i_sb->s_flags & SB_ACTIVE) ||
	    (!dir->i_nlink && !extfuse_dir_removed(dir)))
		extfuse_end_backing_watches(watcher);
}

static void extfuse_watcher_free(struct fsnotify_mark *mark)
{
	struct extfuse_watcher *watcher = extfuse_watcher_of(mark);

	put_cred(watcher->cred);
	kfree(watcher);
}

/* The marks ask for no event, but fsnotify sends FS_UNMOUNT to all */
static int extfuse_watcher_event(struct fsnotify_mark *mark, u32 mask,
				 struct inode *inode, struct inode *dir,
				 const struct qstr *name, u32 cookie)
{
	return 0;
}

static const struct fsnotify_ops extfuse_watcher_ops = {
	.handle_inode_event	= extfuse_watcher_event,
	.freeing_mark		= extfuse_watcher_freeing,
	.free_mark		= extfuse_watcher_free,
};

/* The gate has just let the caller read @dir, perhaps to put a watch on it */
int extfuse_watcher_add(struct inode *dir)
{
	struct extfuse_conn *conn = extfuse_conn_of(dir);
	struct extfuse_watcher *watcher;
	int err;

	watcher = kzalloc(sizeof(*watcher), GFP_KERNEL_ACCOUNT);
	if (!watcher)
		return -ENOMEM;

	fsnotify_init_mark(&watcher->mark, extfuse_watchers_group);
	watcher->dir = dir;
	watcher->cred = get_current_cred();
	watcher->added = jiffies;
	watcher->serial = extfuse_next_serial();

	err = xa_alloc(&conn->watchers, &watcher->id, watcher, xa_limit_32b,
		       GFP_KERNEL_ACCOUNT);
	if (err)
		goto out_put;

	err = fsnotify_add_inode_mark(&watcher->mark, dir, 0);
	if (err) {
		xa_erase(&conn->watchers, watcher->id);
		goto out_put;
	}

	extfuse_destroy_marks(&watcher->mark, extfuse_is_older_twin, watcher);
	/* The verdict may change before the caller has its watch */
	extfuse_conn_rejudge_soon(conn);
out_put:
	fsnotify_put_mark(&watcher->mark);
	return err;
}

/* Get the first watcher from @id on, with its inode and its super block */
static struct extfuse_watcher *extfuse_watcher_get(struct extfuse_conn *conn,
						   unsigned long *id)
{
	struct extfuse_watcher *watcher;

	guard(spinlock)(&conn->watchers.xa_lock);
	xa_for_each_start(&conn->watchers, *id, watcher, *id) {
		/* Still being added, and judged soon after that */
		if (!READ_ONCE(watcher->mark.connector))
			continue;
		if (!atomic_inc_not_zero(&watcher->dir->i_sb->s_active))
			break;

		refcount_inc(&watcher->mark.refcnt);
		ihold(watcher->dir);
		return watcher;
	}
	return NULL;
}

static void extfuse_watcher_put(struct extfuse_watcher *watcher)
{
	struct inode *dir = watcher->dir;
	struct super_block *sb = dir->i_sb;

	fsnotify_put_mark(&watcher->mark);
	iput(dir);
	deactivate_super(sb);
}

/* Returns false if the verdict needs @may_block */
static bool extfuse_rejudge_one(struct extfuse_watcher *watcher, bool may_block)
{
	const struct cred *old_cred;
	int err;

	/* It has no names left, and must not keep IN_DELETE_SELF waiting */
	if (extfuse_dir_removed(watcher->dir)) {
		fsnotify_destroy_mark(&watcher->mark, extfuse_watchers_group);
		return true;
	}

	if (!extfuse_is_watching(watcher)) {
		if (time_after(jiffies, watcher->added + EXTFUSE_REJUDGE_LATER))
			fsnotify_destroy_mark(&watcher->mark,
					      extfuse_watchers_group);
		return true;
	}

	old_cred = override_creds(watcher->cred);
	err = extfuse_gate_watcher(watcher->dir, may_block);
	revert_creds(old_cred);
	if (err == -ECHILD)
		return false;

	if (err) {
		extfuse_destroy_marks(&watcher->mark, extfuse_is_users_mark,
				      watcher);
		extfuse_end_backing_watches(watcher);
	}
	return true;
}

/* Returns whether every watcher got a verdict */
static bool extfuse_rejudge(struct extfuse_conn *conn, bool may_block)
{
	struct extfuse_watcher *watcher;
	unsigned long id, count = 0;
	bool complete = true;

	for (id = 0; (watcher = extfuse_watcher_get(conn, &id)); id++) {
		complete &= extfuse_rejudge_one(watcher, may_block);
		extfuse_watcher_put(watcher);
		if (!may_block && ++count == EXTFUSE_REJUDGE_AT_ONCE)
			return false;
		cond_resched();
	}
	return complete;
}

static void extfuse_rejudge_in_work(struct extfuse_conn *conn)
{
	/* This can end up as the last user of the file system */
	refcount_inc(&conn->count);
	extfuse_rejudge(conn, true);

	/* For watches that were removed, and for moves that sent us no event */
	if (!xa_empty(&conn->watchers))
		queue_delayed_work(system_unbound_wq, &conn->rejudge_later,
				   EXTFUSE_REJUDGE_LATER);
	extfuse_conn_put(conn);
}

static void extfuse_rejudge_soon_work(struct work_struct *work)
{
	extfuse_rejudge_in_work(container_of(work, struct extfuse_conn,
					     rejudge_soon.work));
}

static void extfuse_rejudge_later_work(struct work_struct *work)
{
	extfuse_rejudge_in_work(container_of(work, struct extfuse_conn,
					     rejudge_later.work));
}

/* For the server, which may be unable to answer a question during its call */
void extfuse_watchers_rejudge(struct extfuse_conn *conn)
{
	if (!extfuse_rejudge(conn, false))
		extfuse_conn_rejudge_soon(conn);
}

void extfuse_watchers_start(struct extfuse_conn *conn)
{
	xa_init_flags(&conn->watchers, XA_FLAGS_ALLOC);
	INIT_DELAYED_WORK(&conn->rejudge_soon, extfuse_rejudge_soon_work);
	INIT_DELAYED_WORK(&conn->rejudge_later, extfuse_rejudge_later_work);
}

/* The unmount has destroyed every watcher */
void extfuse_watchers_stop(struct extfuse_conn *conn)
{
	/* In this order, since the first queues the second */
	struct delayed_work *works[] = { &conn->rejudge_soon, &conn->rejudge_later };
	int i;

	for (i = 0; i < ARRAY_SIZE(works); i++) {
		if (current_work() == &works[i]->work)
			cancel_delayed_work(works[i]);
		else
			cancel_delayed_work_sync(works[i]);
	}
	xa_destroy(&conn->watchers);
}

int __init extfuse_watchers_init(void)
{
	struct fsnotify_group *group;

	group = fsnotify_alloc_group(&extfuse_watcher_ops, FSNOTIFY_GROUP_DUPS);
	if (IS_ERR(group))
		return PTR_ERR(group);

	extfuse_watchers_group = group;
	return 0;
}

void extfuse_watchers_cleanup(void)
{
	if (extfuse_watchers_group)
		fsnotify_put_group(extfuse_watchers_group);
}
