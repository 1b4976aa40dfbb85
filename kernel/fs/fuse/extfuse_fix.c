// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: directories that do not follow a move.
 *
 * The root of a bind mount is never revalidated, so walks from it would go on
 * wherever its backing directory is moved.  A server that has made such a mount
 * fixes the directory, and hears of the move before anybody gets past it.
 */

#include "extfuse_i.h"

/* Where a fixed directory belongs.  Replaced as a whole, under fi->lock. */
struct extfuse_fixture {
	struct rcu_head rcu;
	/* Both start at the root of the backing file system */
	struct extfuse_ancestry ancestry;
	char path[];
};

/* Where the backing directory is now, or -ESTALE if it has been removed */
static struct extfuse_fixture *extfuse_fixture_read(struct inode *dir)
{
	struct extfuse_backing *backing;
	struct extfuse_ancestry ancestry;
	struct extfuse_fixture *fixture;
	char *buf = __getname();
	const char *path;

	if (!buf)
		return ERR_PTR(-ENOMEM);

	rcu_read_lock();
	backing = extfuse_backing_rcu(dir);
	extfuse_ancestry_read(&ancestry, backing->path.dentry,
			      backing->path.dentry->d_sb->s_root);
	path = d_unlinked(backing->path.dentry) ? ERR_PTR(-ESTALE) :
		dentry_path_raw(backing->path.dentry, buf, PATH_MAX);
	rcu_read_unlock();

	if (IS_ERR(path)) {
		fixture = ERR_PTR(-ESTALE);
		goto out;
	}
	fixture = kmalloc(struct_size(fixture, path, strlen(path) + 1), GFP_KERNEL);
	if (!fixture) {
		fixture = ERR_PTR(-ENOMEM);
		goto out;
	}
	fixture->ancestry = ancestry;
	memcpy(fixture->path, path, strlen(path) + 1);
out:
	__putname(buf);
	return fixture;
}

static void extfuse_fixture_replace(struct inode *dir,
				    struct extfuse_fixture *new)
{
	struct fuse_inode *fi = get_fuse_inode(dir);
	struct extfuse_fixture *old;

	old = rcu_replace_pointer(fi->extfuse_fixture, new,
				  lockdep_is_held(&fi->lock));
	if (old)
		kfree_rcu(old, rcu);
}

int extfuse_fix(struct inode *dir)
{
	struct extfuse_backing *backing;
	struct extfuse_fixture *fixture;
	bool moved;

	if (!S_ISDIR(dir->i_mode))
		return -ENOTDIR;
	if (!rcu_access_pointer(get_fuse_inode(dir)->extfuse_backing))
		return -ESTALE;

	fixture = extfuse_fixture_read(dir);
	if (IS_ERR(fixture))
		return PTR_ERR(fixture);

	rcu_read_lock();
	backing = extfuse_backing_rcu(dir);
	moved = get_node_id(dir) != FUSE_ROOT_ID && extfuse_backing_moved(backing);
	rcu_read_unlock();
	if (moved) {
		kfree(fixture);
		return -ESTALE;
	}

	guard(spinlock)(&get_fuse_inode(dir)->lock);
	extfuse_fixture_replace(dir, fixture);
	return 0;
}

void extfuse_unfix(struct inode *dir)
{
	guard(spinlock)(&get_fuse_inode(dir)->lock);
	extfuse_fixture_replace(dir, NULL);
}

static bool extfuse_fixture_current(struct inode *dir)
{
	struct extfuse_backing *backing;
	struct extfuse_fixture *fixture;

	guard(rcu)();
	fixture = rcu_dereference(get_fuse_inode(dir)->extfuse_fixture);
	backing = extfuse_backing_rcu(dir);
	return !fixture ||
	       (backing && extfuse_ancestry_current(&fixture->ancestry,
						    backing->path.dentry));
}

/* It may have been moved away and back.  Gives -ESTALE if it is elsewhere. */
static int extfuse_fixture_renew(struct inode *dir)
{
	struct extfuse_fixture *old, *new = extfuse_fixture_read(dir);
	struct fuse_inode *fi = get_fuse_inode(dir);

	if (IS_ERR(new))
		return PTR_ERR(new);

	guard(spinlock)(&fi->lock);
	old = rcu_dereference_protected(fi->extfuse_fixture,
					lockdep_is_held(&fi->lock));
	if (old && !strcmp(old->path, new->path)) {
		extfuse_fixture_replace(dir, new);
		return 0;
	}
	kfree(new);
	return old ? -ESTALE : 0;
}

/* See extfuse_check_fixed() */
int __extfuse_check_fixed(struct inode *dir, bool may_block)
{
	struct extfuse_call call __uninitialized;
	int err;

	if (likely(extfuse_fixture_current(dir)))
		return 0;
	if (!may_block)
		return -ECHILD;

	err = extfuse_fixture_renew(dir);
	if (err == -ESTALE) {
		extfuse_call_init(&call, extfuse_conn_of(dir), FUSE_LOOKUP,
				  get_node_id(dir));
		extfuse_ask(dir, EXTFUSE_ASK_MOVED, &call, NULL, 0);
	}
	return err;
}

/* A path walk has come to @inode by name, which has to work wherever it is now */
int extfuse_reached_by_name(struct inode *inode)
{
	int err = extfuse_check_fixed(inode, true);

	if (err != -ESTALE)
		return err;

	/* A caller that is being killed may not have got its question across */
	if (fatal_signal_pending(current))
		return -EINTR;
	extfuse_unfix(inode);
	return 0;
}
