// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: finding a FUSE inode's backing inode, when the server reports a name or
 * the kernel looks it up by itself.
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

/* Check that @found has @name in @dir, and note its sequence count at that time */
static bool extfuse_confirm_name(const struct path *dir, const struct qstr *name,
				 struct inode *inode, struct extfuse_found *found)
{
	struct dentry *dentry = found->dentry, *again;
	bool there, same_name;

	spin_lock(&dentry->d_lock);
	found->seq = raw_read_seqcount(&dentry->d_seq);
	there = !d_unhashed(dentry) && dentry->d_parent == dir->dentry;
	same_name = there && d_same_name(dentry, dir->dentry, name);
	spin_unlock(&dentry->d_lock);
	if (!there || same_name)
		return there;

	/* Just renamed, or one dentry for two names, as a directory has on FAT */
	again = extfuse_lookup_backing(dir, name, inode);
	if (IS_ERR(again))
		return false;

	dput(again);
	return again == dentry && !read_seqcount_retry(&dentry->d_seq, found->seq);
}

/*
 * Look @name up in the backing directory, with the server's credentials.  The
 * result is the file that the server meant by @inode.
 */
static int extfuse_find_backing(const struct path *dir, const struct qstr *name,
				struct inode *inode, struct extfuse_found *found)
{
	struct dentry *dentry = extfuse_lookup_backing(dir, name, inode);
	struct path path = { .mnt = dir->mnt, .dentry = dentry };

	if (IS_ERR(dentry))
		return PTR_ERR(dentry) == -ENOENT ? -ESTALE : PTR_ERR(dentry);

	found->dentry = dentry;
	if (extfuse_confirm_name(dir, name, inode, found) &&
	    extfuse_same_ino(inode, &path) &&
	    !inode_wrong_type(inode, d_inode(dentry)->i_mode))
		return 0;

	dput(dentry);
	return -ESTALE;
}

/* @place is that of @dir.  With no @anchor, @found is a graft. */
static int extfuse_attach_at(struct inode *dir, struct extfuse_place place,
			     const struct extfuse_backing *parent,
			     struct extfuse_backing *anchor,
			     const struct qstr *name,
			     const struct extfuse_found *found,
			     struct inode *inode, unsigned long *serial)
{
	struct path path = { .mnt = parent->path.mnt, .dentry = found->dentry };
	struct extfuse_ancestry ancestry __uninitialized;
	struct extfuse_backing *backing;
	int err;

	err = extfuse_derive(dir, NULL, name, true, &place);
	if (!err && S_ISDIR(inode->i_mode))
		err = extfuse_watch_start(extfuse_conn_of(dir), inode,
					  d_inode(path.dentry));
	if (err)
		return err;

	extfuse_ancestry_extend(&ancestry, &parent->ancestry, found->seq,
				found->stamp);
	/* All has the root's tag, and the anchor may be in another layer */
	if (unlikely(extfuse_conn_of(dir)->layers))
		ancestry.depth = 0;
	backing = extfuse_backing_alloc(&path, found->seq, anchor, &place,
					&ancestry);
	if (!backing)
		return -ENOMEM;

	*serial = extfuse_next_serial();
	backing->serial = *serial;
	return extfuse_backing_install(inode, backing);
}

/* As extfuse_attach(), for a caller that has the backing dentry in @parent */
int extfuse_attach_found(struct inode *dir, struct extfuse_backing *parent,
			 const struct qstr *name,
			 const struct extfuse_found *found, struct inode *inode,
			 unsigned long *serial)
{
	return extfuse_attach_at(dir, parent->place, parent,
				 extfuse_anchor_of(parent), name, found, inode,
				 serial);
}

/* With @graft, the backing inode is that entry of the backing root, not @name */
static int extfuse_attach_as(struct inode *dir, const struct qstr *name,
			     const struct qstr *graft, struct inode *inode,
			     unsigned long *serial)
{
	struct extfuse_found found = { .stamp = extfuse_stamp() };
	struct extfuse_backing *parent;
	struct extfuse_place place;
	int err;

	parent = extfuse_backing_placed(dir);
	if (IS_ERR(parent))
		return PTR_ERR(parent);
	place = parent->place;
	if (unlikely(extfuse_conn_of(dir)->layers)) {
		parent = extfuse_union_parent(dir, parent, name, inode);
		if (IS_ERR(parent))
			return PTR_ERR(parent);
	} else if (graft) {
		extfuse_backing_put(parent);
		parent = extfuse_backing_get(d_inode(dir->i_sb->s_root));
	}

	err = extfuse_find_backing(&parent->path, graft ?: name, inode, &found);
	if (!err) {
		err = extfuse_attach_at(dir, place, parent,
					graft ? NULL : extfuse_anchor_of(parent),
					name, &found, inode, serial);
		dput(found.dentry);
	}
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
	struct extfuse_place place;
	struct extfuse_call call;
	ssize_t len;

	len = extfuse_get_place(dir, true, &place);
	if (len)
		return len;

	extfuse_call_init(&call, extfuse_conn_of(dir), FUSE_LOOKUP,
			  get_node_id(inode));
	call.ctx.parent_tag = place.tag;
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
	int err;

	extfuse_union_begin(dir);
	err = extfuse_attach_as(dir, name, NULL, inode, serial);
	extfuse_union_end(dir);

	/* A union has no other spellings, and no grafts */
	if (err == -ESTALE && !extfuse_is_own(inode) && !extfuse_conn_of(dir)->layers)
		err = extfuse_attach_renamed(dir, name, inode, serial);
	return err;
}

/* The VFS looks at the inode itself to see who owns a file */
static void extfuse_show_owner(struct inode *inode)
{
	struct extfuse_attr attr = {};

	if (extfuse_offer(inode, FUSE_GETATTR, 0, &attr) != EXTFUSE_BACKING)
		return;

	if (attr.valid & EXTFUSE_ATTR_UID)
		inode->i_uid = KUIDT_INIT(attr.uid);
	if (attr.valid & EXTFUSE_ATTR_GID)
		inode->i_gid = KGIDT_INIT(attr.gid);
	if (attr.valid & EXTFUSE_ATTR_MODE)
		inode->i_mode = (inode->i_mode & S_IFMT) | (attr.mode & ~S_ISVTX);
}

/* Get an attached inode for @found without the server */
struct inode *extfuse_attach_own(struct inode *dir, struct extfuse_backing *parent,
				 const struct qstr *name,
				 const struct extfuse_found *found,
				 unsigned long *serial)
{
	struct path path = { .mnt = parent->path.mnt, .dentry = found->dentry };
	const struct cred *old_cred;
	struct inode *inode;
	bool is_new;
	int err;

	inode = extfuse_unpark(dir->i_sb, d_inode(path.dentry), name);
	is_new = !inode;
	if (is_new) {
		old_cred = extfuse_act_as_server(dir);
		inode = extfuse_own_inode(dir->i_sb, &path);
		revert_creds(old_cred);
		if (IS_ERR(inode))
			return inode;
	}

	err = extfuse_attach_found(dir, parent, name, found, inode, serial);
	if (err) {
		iput(inode);
		return ERR_PTR(err);
	}
	if (unlikely(extfuse_conn_of(dir)->views))
		extfuse_show(inode);
	else if (is_new)
		extfuse_show_owner(inode);
	return inode;
}

/* Consumes @inode, which the server has found and which has just been attached */
struct inode *extfuse_prefer_parked(struct inode *dir, const struct qstr *name,
				    struct inode *inode, unsigned long *serial)
{
	struct dentry *dentry = get_fuse_inode(inode)->extfuse_dentry;
	struct inode *parked = extfuse_unpark(dir->i_sb, d_inode(dentry), name);
	unsigned long parked_serial;

	if (parked && parked != inode &&
	    !extfuse_attach(dir, name, parked, &parked_serial)) {
		*serial = parked_serial;
		swap(inode, parked);
	}
	iput(parked);
	return inode;
}

static int extfuse_lookup_in(struct inode *dir, struct extfuse_backing *parent,
			     struct dentry *entry, unsigned int flags, u64 stamp,
			     struct inode **inode, unsigned long *time)
{
	struct extfuse_found found = { .stamp = stamp };
	const struct qstr *name = &entry->d_name;
	const struct cred *old_cred;
	unsigned int d_flags;
	int verdict, err = 0;

	verdict = extfuse_offer_name(dir, parent, entry, FUSE_LOOKUP, 0, 0, NULL);
	if (verdict <= EXTFUSE_SERVER)
		return verdict ?: EXTFUSE_DECLINED;

	old_cred = extfuse_act_as_server(dir);
	found.dentry = lookup_one_unlocked(extfuse_idmap_of(&parent->path),
					   name->name, parent->path.dentry,
					   name->len);
	revert_creds(old_cred);
	if (IS_ERR(found.dentry))
		return PTR_ERR(found.dentry);

	/* Pairs with __d_set_inode_and_type(), since the directory is not locked */
	d_flags = smp_load_acquire(&found.dentry->d_flags);
	if (d_flags_negative(d_flags)) {
		if (verdict == EXTFUSE_IF_FOUND)
			err = EXTFUSE_DECLINED;
		else if (flags & (LOOKUP_CREATE | LOOKUP_RENAME_TARGET) &&
			 IS_CASEFOLDED(d_inode(parent->path.dentry)) &&
			 d_unhashed(found.dentry))
			extfuse_miss_save(dir, dget(found.dentry), *time);
	} else if (d_flags & DCACHE_MANAGED_DENTRY) {
		/* What a mount point looks like is for the server to say */
		err = EXTFUSE_DECLINED;
	} else if (!extfuse_confirm_name(&parent->path, name, dir, &found)) {
		err = -ESTALE;
	} else {
		*inode = extfuse_attach_own(dir, parent, name, &found, time);
		err = PTR_ERR_OR_ZERO(*inode);
	}
	dput(found.dentry);
	return err;
}

/**
 * extfuse_lookup_own() - look a name up without the server, if the programs agree
 * @dir:   the FUSE directory
 * @entry: the name
 * @flags: LOOKUP_*
 * @inode: on success, the attached inode, or NULL for a miss
 * @time:  the directory's version on entry, and the value for d_time on success
 *
 * Return: 0, EXTFUSE_DECLINED, -ESTALE after a race, or another error.
 */
int extfuse_lookup_own(struct inode *dir, struct dentry *entry,
		       unsigned int flags, struct inode **inode,
		       unsigned long *time)
{
	struct extfuse_conn *conn = extfuse_conn_of(dir);
	struct extfuse_backing *parent;
	u64 stamp = extfuse_stamp();
	int err;

	*inode = NULL;
	if (!extfuse_offers(conn, FUSE_LOOKUP))
		return EXTFUSE_DECLINED;

	parent = extfuse_backing_placed(dir);
	if (IS_ERR(parent))
		return PTR_ERR(parent);

	extfuse_union_begin(dir);
	if (unlikely(conn->layers))
		parent = extfuse_union_parent(dir, parent, &entry->d_name, NULL);
	err = PTR_ERR_OR_ZERO(parent);
	if (!err) {
		err = extfuse_lookup_in(dir, parent, entry, flags, stamp, inode, time);
		extfuse_backing_put(parent);
	}
	extfuse_union_end(dir);
	if (!err)
		extfuse_count_served(conn, FUSE_LOOKUP);
	return err;
}
