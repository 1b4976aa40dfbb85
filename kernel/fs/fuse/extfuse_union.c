// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: a union of several backing trees, its layers.
 *
 * A name belongs to the first layer that has it.  A FUSE directory has one backing
 * directory, like any other, and its twins in the other layers are found by its
 * path each time.  Nothing watches those, so what was found lasts for one epoch.
 */

#include "extfuse_i.h"

#include <linux/namei.h>

/* The path of a backing directory in its layer, once it has been needed */
struct extfuse_trail {
	const struct path *dir;
	char *buf;
	const char *path;
};

void extfuse_union_expire(struct extfuse_union *un)
{
	guard(spinlock)(&un->lock);
	WRITE_ONCE(un->epoch, extfuse_next_serial());
	/* Pairs with extfuse_union_epoch() */
	smp_store_release(&un->expires, jiffies + un->timeout);
}

void extfuse_union_release(struct extfuse_union *un)
{
	unsigned int i;

	for (i = 0; un && i < un->count; i++)
		path_put(&un->layers[i].root);
}

static int extfuse_trail_read(struct extfuse_union *un, struct extfuse_trail *trail)
{
	struct dentry *root = un->layers[extfuse_layer_of(un, trail->dir)].root.dentry;
	const char *root_path, *path;
	size_t skip;

	trail->buf = kmalloc(2 * PATH_MAX, GFP_KERNEL);
	if (!trail->buf)
		return -ENOMEM;

	/* Each is a snapshot that no rename can tear */
	root_path = dentry_path_raw(root, trail->buf, PATH_MAX);
	path = dentry_path_raw(trail->dir->dentry, trail->buf + PATH_MAX, PATH_MAX);
	if (IS_ERR(root_path) || IS_ERR(path))
		return -ENAMETOOLONG;

	skip = root_path[1] ? strlen(root_path) : 0;
	/* Moved out of its layer */
	if (strncmp(path, root_path, skip) || (path[skip] && path[skip] != '/'))
		return -ESTALE;

	trail->path = path + skip;
	return 0;
}

/* NULL if there is none */
static struct dentry *extfuse_layer_lookup(const struct path *dir,
					   const char *name, int len)
{
	struct dentry *dentry = lookup_one_positive_unlocked(extfuse_idmap_of(dir),
							     name, dir->dentry, len);

	return dentry == ERR_PTR(-ENOENT) ? NULL : dentry;
}

/*
 * Get the directory that is at the trail in a layer, or NULL.  Follows no symbolic
 * link and no mount.  The caller acts as the server.
 */
static struct dentry *extfuse_twin(struct extfuse_union *un, unsigned int layer,
				   struct extfuse_trail *trail)
{
	struct path at = un->layers[layer].root;
	const char *name;
	int err;

	if (at.mnt == trail->dir->mnt)
		return dget(trail->dir->dentry);

	err = trail->path ? 0 : extfuse_trail_read(un, trail);
	if (err)
		return ERR_PTR(err);

	dget(at.dentry);
	for (name = trail->path; name[0] && name[1];) {
		const char *end = strchrnul(++name, '/');
		struct dentry *next = extfuse_layer_lookup(&at, name, end - name);

		dput(at.dentry);
		if (IS_ERR_OR_NULL(next))
			return next;
		if (!d_can_lookup(next)) {
			dput(next);
			return NULL;
		}
		at.dentry = next;
		name = end;
	}
	return at.dentry;
}

/*
 * Whether @name in the directory @twin is the file to use: 1, 0 or an errno.  A
 * directory keeps its @inode when an earlier layer gains one of the same name.
 */
static int extfuse_twin_has(struct extfuse_union *un, const struct path *twin,
			    const struct qstr *name, struct inode *inode)
{
	struct path child = { .mnt = twin->mnt };
	int ret;

	child.dentry = extfuse_layer_lookup(twin, name->name, name->len);
	if (IS_ERR_OR_NULL(child.dentry))
		return PTR_ERR_OR_ZERO(child.dentry);

	ret = !inode || !S_ISDIR(inode->i_mode) || !d_can_lookup(child.dentry) ||
	      extfuse_same_ino(inode, &child);
	dput(child.dentry);
	return ret;
}

/**
 * extfuse_union_parent() - choose the backing directory in which to look for a name
 * @dir:    the FUSE directory
 * @parent: its backing, which this consumes
 * @name:   the name
 * @inode:  what @name is thought to be, or NULL
 *
 * The caller has passed extfuse_union_begin().
 *
 * Return: a stand-in for @parent in the layer that has @name, @parent itself if no
 * other does, or an error.
 */
struct extfuse_backing *
extfuse_union_parent(struct inode *dir, struct extfuse_backing *parent,
		     const struct qstr *name, struct inode *inode)
{
	struct extfuse_union *un = extfuse_conn_of(dir)->layers;
	struct extfuse_trail trail = { .dir = &parent->path };
	const struct cred *old_cred = extfuse_act_as_server(dir);
	struct extfuse_backing *chosen;
	struct path twin;
	unsigned int i;
	int ret = 0;

	for (i = 0; i < un->count && !ret; i++) {
		twin.mnt = un->layers[i].root.mnt;
		twin.dentry = extfuse_twin(un, i, &trail);
		if (IS_ERR_OR_NULL(twin.dentry)) {
			ret = PTR_ERR_OR_ZERO(twin.dentry);
			continue;
		}
		ret = extfuse_twin_has(un, &twin, name, inode);
		if (ret <= 0 || twin.mnt == parent->path.mnt)
			dput(twin.dentry);
	}
	revert_creds(old_cred);
	kfree(trail.buf);

	if (!ret || (ret > 0 && twin.mnt == parent->path.mnt))
		return parent;

	chosen = ERR_PTR(ret);
	if (ret > 0) {
		chosen = extfuse_backing_alloc(&twin, 0, extfuse_anchor_of(parent),
					       &parent->place, &parent->ancestry) ?:
			 ERR_PTR(-ENOMEM);
		dput(twin.dentry);
	}
	extfuse_backing_put(parent);
	return chosen;
}

/*
 * Get the file whose attributes are shown for @path.  For a directory that is its
 * first twin.  The caller acts as the server.
 */
int extfuse_union_front(struct extfuse_union *un, const struct path *path,
			struct path *front)
{
	struct extfuse_trail trail = { .dir = path };
	unsigned int i = d_is_dir(path->dentry) ? 0 : extfuse_layer_of(un, path);

	/* The last that this can come to is @path itself */
	for (front->dentry = NULL; !front->dentry; i++) {
		front->mnt = un->layers[i].root.mnt;
		front->dentry = extfuse_twin(un, i, &trail);
	}
	kfree(trail.buf);
	return PTR_ERR_OR_ZERO(front->dentry);
}

/* As vfs_getattr_nosec() */
int extfuse_union_getattr(struct extfuse_union *un, const struct path *path,
			  struct kstat *stat, u32 request_mask, unsigned int flags)
{
	unsigned int layer = extfuse_layer_of(un, path);
	struct path front;
	int err;

	if (layer && d_is_dir(path->dentry)) {
		err = extfuse_union_front(un, path, &front);
		if (err)
			return err;
		err = vfs_getattr_nosec(&front, stat, request_mask, flags);
		dput(front.dentry);
	} else {
		err = vfs_getattr_nosec(path, stat, request_mask, flags);
	}
	stat->ino = EXTFUSE_UNION_INO(layer, d_inode(path->dentry)->i_ino);
	return err;
}

static int extfuse_may_search(const struct path *root, struct inode *dir, int mask)
{
	if (!dir)
		return -ECHILD;
	/* i_acl is NULL once the directory is known to have no ACL */
	if ((READ_ONCE(dir->i_mode) & 0111) == 0111 &&
	    (!IS_POSIXACL(dir) || !READ_ONCE(dir->i_acl)))
		return 0;
	return inode_permission(extfuse_idmap_of(root), dir, MAY_EXEC | mask);
}

static noinline int extfuse_reach_sleeping(struct inode *inode, const struct path *root)
{
	struct extfuse_backing *backing = extfuse_backing_get(inode);
	struct dentry *dentry = dget(backing->path.dentry);
	int err = 0;

	extfuse_backing_put(backing);
	while (!err && dentry != root->dentry && !IS_ROOT(dentry)) {
		struct dentry *parent = dget_parent(dentry);

		dput(dentry);
		dentry = parent;
		err = extfuse_may_search(root, d_inode(dentry), 0);
	}
	dput(dentry);
	return err;
}

/*
 * A path walk checks the caller against the first twin of each directory.  That
 * must not open up a file whose own layer keeps the caller out.
 */
int extfuse_union_reach(struct inode *inode, bool may_block)
{
	struct extfuse_union *un = extfuse_conn_of(inode)->layers;
	struct extfuse_backing *backing;
	const struct path *root;
	struct dentry *dentry;
	int err = 0;

	if (!un || S_ISDIR(inode->i_mode))
		return 0;

	rcu_read_lock();
	backing = extfuse_backing_rcu(inode);
	if (unlikely(!backing)) {
		rcu_read_unlock();
		return -ECHILD;
	}
	root = &un->layers[extfuse_layer_of(un, &backing->path)].root;
	dentry = root == &un->layers[0].root ? root->dentry : backing->path.dentry;
	while (!err && dentry != root->dentry && !IS_ROOT(dentry)) {
		dentry = READ_ONCE(dentry->d_parent);
		err = extfuse_may_search(root, d_inode_rcu(dentry), MAY_NOT_BLOCK);
	}
	rcu_read_unlock();
	return err == -ECHILD && may_block ? extfuse_reach_sleeping(inode, root) : err;
}
