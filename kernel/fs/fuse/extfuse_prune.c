// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: dropping the entries of files that have left a backing directory.
 */

#include "extfuse_i.h"

/* Children that are scanned under one hold of the directory's d_lock */
#define EXTFUSE_PRUNE_BATCH	256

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

	list_move(&watch->entry, &watch->mark->watches);
	*nodeid = get_node_id(watch->inode);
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
