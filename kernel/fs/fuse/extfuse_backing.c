// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: holding and replacing a FUSE inode's backing inode.
 */

#include "extfuse_i.h"

/*
 * Serials and directory versions both end up in d_time, so they come from one
 * counter.  Zero matches nothing.
 */
unsigned long extfuse_next_serial(void)
{
	static atomic_long_t last;

	return atomic_long_inc_return(&last) ?: atomic_long_inc_return(&last);
}

struct extfuse_backing *extfuse_backing_get(struct inode *inode)
{
	struct extfuse_backing *backing;

	guard(rcu)();
	do {
		/* A count of zero means that it has just been replaced */
		backing = extfuse_backing_rcu(inode);
	} while (backing && !refcount_inc_not_zero(&backing->count));
	return backing;
}

static int extfuse_has_nodeid(struct inode *inode, void *nodeid)
{
	return get_node_id(inode) == *(u64 *)nodeid;
}

/*
 * Under rcu_read_lock().  Unlike fuse_ilookup(), this takes no global lock, and
 * does not wait for an inode that is being evicted, which may itself be waiting
 * for the server.
 */
struct inode *extfuse_find_node(struct super_block *sb, u64 nodeid)
{
	struct inode *inode;

	inode = find_inode_rcu(sb, nodeid, extfuse_has_nodeid, &nodeid);
	/* A new inode may not have been through extfuse_init_inode() */
	return !inode || smp_load_acquire(&inode->i_state) & I_NEW ? NULL : inode;
}

struct extfuse_backing *extfuse_backing_of_node(struct super_block *sb,
						u64 nodeid)
{
	struct inode *inode;

	guard(rcu)();
	inode = extfuse_find_node(sb, nodeid);
	return inode ? extfuse_backing_get(inode) : NULL;
}

void extfuse_backing_put(struct extfuse_backing *backing)
{
	while (backing && refcount_dec_and_test(&backing->count)) {
		struct extfuse_backing *anchor = backing->anchor;

		/* RCU walk may still look at the dentry, which RCU frees too */
		path_put(&backing->path);
		kfree_rcu(backing, rcu);
		backing = anchor;
	}
}

void extfuse_backing_evict(struct inode *inode)
{
	struct fuse_inode *fi = get_fuse_inode(inode);

	/* While the backing still holds the mount */
	dput(fi->extfuse_dentry);
	extfuse_backing_put(rcu_replace_pointer(fi->extfuse_backing, NULL, true));
}

/* The permission bits */
umode_t extfuse_backing_mode(struct inode *inode)
{
	struct extfuse_backing *backing;

	guard(rcu)();
	backing = extfuse_backing_rcu(inode);
	return backing ? extfuse_mode_of(inode, backing) & S_IALLUGO : 0;
}

struct extfuse_backing *
extfuse_backing_alloc(const struct path *path, unsigned int seq,
		      struct extfuse_backing *anchor,
		      const struct extfuse_place *place,
		      const struct extfuse_ancestry *ancestry)
{
	struct extfuse_backing *backing;

	backing = kzalloc(sizeof(*backing), GFP_KERNEL_ACCOUNT);
	if (!backing)
		return NULL;

	path_get(path);
	backing->path = *path;
	backing->seq = seq;
	if (anchor)
		refcount_inc(&anchor->count);
	backing->anchor = anchor;
	backing->place = *place;
	if (anchor)
		backing->ancestry = *ancestry;
	refcount_set(&backing->count, 1);
	return backing;
}

/*
 * Consume @new.  Opens and the watch rely on a FUSE inode keeping one backing
 * inode for life, so only the dentry and the tags can be replaced.
 */
int extfuse_backing_install(struct inode *inode, struct extfuse_backing *new)
{
	struct fuse_inode *fi = get_fuse_inode(inode);
	struct extfuse_backing *old;
	int err = 0;

	spin_lock(&fi->lock);
	old = rcu_dereference_protected(fi->extfuse_backing,
					lockdep_is_held(&fi->lock));
	if (!old)
		fi->extfuse_dentry = dget(new->path.dentry);
	if (old && d_inode(old->path.dentry) != d_inode(new->path.dentry))
		err = -ESTALE;
	else
		rcu_assign_pointer(fi->extfuse_backing, new);
	spin_unlock(&fi->lock);

	extfuse_backing_put(err ? new : old);
	return err;
}

/* Replace @old by a copy that is at @place, and get that */
struct extfuse_backing *
extfuse_backing_retag(struct inode *inode, const struct extfuse_backing *old,
		      const struct extfuse_place *place,
		      const struct extfuse_ancestry *ancestry)
{
	struct extfuse_backing *new;

	new = extfuse_backing_alloc(&old->path, old->seq, old->anchor, place,
				    ancestry);
	if (!new)
		return ERR_PTR(-ENOMEM);

	new->serial = old->serial;
	refcount_inc(&new->count);
	extfuse_backing_install(inode, new);
	return new;
}

/* The VFS reads i_size without asking, in copy_file_range() for one */
void extfuse_sync_size(struct inode *inode, struct inode *backing_inode)
{
	struct fuse_inode *fi = get_fuse_inode(inode);

	if (i_size_read(inode) == i_size_read(backing_inode))
		return;

	spin_lock(&fi->lock);
	/* With cached opens the size belongs to the page cache */
	if (fi->extfuse_opens >= 0)
		i_size_write(inode, i_size_read(backing_inode));
	spin_unlock(&fi->lock);
}
