// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: finding a FUSE inode's backing inode, when the server reports a name.
 */

#include "extfuse_i.h"

#include <linux/namei.h>

int extfuse_attach_root(struct extfuse_conn *conn, struct inode *root,
			const struct path *path, const struct extfuse_tag *tag)
{
	struct extfuse_place place = { .tag = *tag };
	struct extfuse_backing *backing;
	int err;

	backing = extfuse_backing_alloc(path, 0, NULL, &place, NULL);
	if (!backing)
		return -ENOMEM;

	err = extfuse_watch_start(conn, root, d_inode(path->dentry));
	if (err) {
		extfuse_backing_put(backing);
		return err;
	}
	return extfuse_backing_install(root, backing);
}

static struct dentry *extfuse_lookup_backing(const struct path *dir,
					     const struct qstr *name,
					     struct inode *inode)
{
	const struct cred *old_cred;
	struct dentry *dentry;

	old_cred = extfuse_act_as_server(inode);
	dentry = lookup_one_positive_unlocked(extfuse_idmap_of(dir), name->name,
					      dir->dentry, name->len);
	revert_creds(old_cred);
	return dentry;
}

/*
 * Look @name up in the backing directory, with the server's credentials.  The
 * result is the file that the server meant by @inode, and had that name at @seq.
 */
static struct dentry *extfuse_find_backing(const struct path *dir,
					   const struct qstr *name,
					   struct inode *inode,
					   unsigned int *seq)
{
	struct dentry *dentry = extfuse_lookup_backing(dir, name, inode);
	bool found, same_name;

	if (IS_ERR(dentry))
		return PTR_ERR(dentry) == -ENOENT ? ERR_PTR(-ESTALE) : dentry;

	spin_lock(&dentry->d_lock);
	*seq = raw_read_seqcount(&dentry->d_seq);
	found = !d_unhashed(dentry) && dentry->d_parent == dir->dentry;
	same_name = found && d_same_name(dentry, dir->dentry, name);
	spin_unlock(&dentry->d_lock);

	/* Just renamed, or one dentry for two names, as a directory has on FAT */
	if (found && !same_name) {
		struct dentry *again = extfuse_lookup_backing(dir, name, inode);

		found = again == dentry &&
			!read_seqcount_retry(&dentry->d_seq, *seq);
		if (!IS_ERR(again))
			dput(again);
	}

	if (found && d_inode(dentry)->i_ino == inode->i_ino &&
	    !inode_wrong_type(inode, d_inode(dentry)->i_mode))
		return dentry;

	dput(dentry);
	return ERR_PTR(-ESTALE);
}

/* With @graft, the backing inode is that entry of the backing root, not @name */
static int extfuse_attach_as(struct inode *dir, const struct qstr *name,
			     const struct qstr *graft, struct inode *inode,
			     unsigned long *serial)
{
	struct extfuse_backing *parent, *backing;
	struct extfuse_ancestry ancestry;
	u64 now = extfuse_stamp();
	struct extfuse_place place;
	struct path path;
	unsigned int seq;
	int err;

	parent = extfuse_backing_placed(dir);
	if (IS_ERR(parent))
		return PTR_ERR(parent);
	place = parent->place;
	if (graft) {
		extfuse_backing_put(parent);
		parent = extfuse_backing_get(d_inode(dir->i_sb->s_root));
	}

	path.mnt = parent->path.mnt;
	path.dentry = extfuse_find_backing(&parent->path, graft ?: name, inode,
					   &seq);
	err = PTR_ERR_OR_ZERO(path.dentry);
	if (err)
		goto out_parent;

	err = extfuse_derive(dir, NULL, name, true, &place);
	if (!err && S_ISDIR(inode->i_mode))
		err = extfuse_watch_start(extfuse_conn_of(dir), inode,
					  d_inode(path.dentry));
	if (err)
		goto out_dentry;

	err = -ENOMEM;
	extfuse_ancestry_extend(&ancestry, &parent->ancestry, seq, now);
	backing = extfuse_backing_alloc(&path, seq,
					graft ? NULL : extfuse_anchor_of(parent),
					&place, &ancestry);
	if (!backing)
		goto out_dentry;

	*serial = extfuse_next_serial();
	backing->serial = *serial;
	err = extfuse_backing_install(inode, backing);

out_dentry:
	dput(path.dentry);
out_parent:
	extfuse_backing_put(parent);
	return err;
}

/*
 * A server that folds case, say, knows the file by another name.  One that
 * grafts a directory from the backing root in here puts a slash before that.
 */
static noinline int extfuse_attach_renamed(struct inode *dir,
					   const struct qstr *name,
					   struct inode *inode,
					   unsigned long *serial)
{
	char buf[NAME_MAX + 1];
	struct qstr backing_name = QSTR_INIT(buf, 0);
	struct extfuse_call call;
	ssize_t len;

	extfuse_call_init(&call, extfuse_conn_of(dir), FUSE_LOOKUP,
			  get_node_id(inode));
	call.name = name;
	len = extfuse_ask(inode, EXTFUSE_ASK_NAME, &call, buf, NAME_MAX);
	if (len <= 0)
		return len ?: -ESTALE;

	/* The lookup refuses slashes and dots */
	buf[len] = '\0';
	backing_name.len = len;
	if (buf[0] != '/')
		return extfuse_attach_as(dir, &backing_name, NULL, inode, serial);

	backing_name.name++;
	backing_name.len--;
	return extfuse_attach_as(dir, name, &backing_name, inode, serial);
}

/**
 * extfuse_attach() - give an inode its backing inode and tags, or renew them
 * @dir:    the FUSE directory
 * @name:   a stable copy of the name in @dir
 * @inode:  what the server said that @name is
 * @serial: on success, the value for the d_time of the name's dentry
 *
 * Return: 0, -ESTALE if @name is not @inode any more, or another error.
 */
int extfuse_attach(struct inode *dir, const struct qstr *name,
		   struct inode *inode, unsigned long *serial)
{
	int err = extfuse_attach_as(dir, name, NULL, inode, serial);

	if (err == -ESTALE)
		err = extfuse_attach_renamed(dir, name, inode, serial);
	return err;
}
