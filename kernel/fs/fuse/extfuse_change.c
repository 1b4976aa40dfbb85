// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: changing names in the backing tree without the server.
 *
 * The VFS and the gate have judged the caller, and the backing file system
 * judges the server.  Whatever is out of the ordinary is declined before anything
 * has changed, and so is a name that has changed since its path walk.
 *
 * As in overlayfs, the FUSE inodes are locked first, then the backing mount is
 * claimed for writing, and then the backing inodes are locked.
 */

#include "extfuse_i.h"

#include <linux/fileattr.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <linux/posix_acl.h>

/* What a new or removed entry changes.  Permission checks need none of it. */
#define EXTFUSE_DIR_CHANGES	(FUSE_STATX_MODSIZE | STATX_NLINK)

/* A directory in which a name is about to change */
struct extfuse_parent {
	struct inode *dir;
	struct extfuse_backing *backing;
	u64 stamp;
};

/* Returns 0 if the programs want the kernel to do it.  Either way, put @parent. */
static int extfuse_parent_get(struct extfuse_parent *parent, struct inode *dir,
			      struct dentry *entry, u32 opcode, u32 flags,
			      umode_t mode, void *result)
{
	struct extfuse_backing *backing;
	int verdict;

	*parent = (struct extfuse_parent) { .dir = dir, .stamp = extfuse_stamp() };
	if (!extfuse_offers(extfuse_conn_of(dir), opcode) || fuse_is_bad(dir))
		return EXTFUSE_DECLINED;

	backing = extfuse_backing_placed(dir);
	if (IS_ERR(backing))
		return PTR_ERR(backing);

	parent->backing = backing;
	verdict = extfuse_offer_name(dir, backing, entry, opcode, flags, mode,
				     result);
	if (verdict == EXTFUSE_SERVER)
		return EXTFUSE_DECLINED;
	return min(verdict, 0);
}

static void extfuse_parent_put(struct extfuse_parent *parent, int err)
{
	if (!err)
		fuse_invalidate_attr_mask(parent->dir, EXTFUSE_DIR_CHANGES);
	extfuse_backing_put(parent->backing);
}

static struct dentry *extfuse_parent_dentry(const struct extfuse_parent *parent)
{
	return parent->backing->path.dentry;
}

/* Ends with extfuse_end_change() */
const struct cred *extfuse_begin_change(struct inode *inode,
					const struct path *path)
{
	int err = mnt_want_write(path->mnt);

	return err ? ERR_PTR(err) : extfuse_act_as_server(inode);
}

int extfuse_end_change(struct inode *inode, const struct path *path,
		       const struct cred *old_cred, u32 opcode, int err)
{
	revert_creds(old_cred);
	mnt_drop_write(path->mnt);
	/* An NFS delegation, which the server can wait for */
	if (err == -EWOULDBLOCK || err == EXTFUSE_DECLINED)
		return EXTFUSE_DECLINED;

	extfuse_count_served(extfuse_conn_of(inode), opcode);
	return err;
}

/* The rest of the functions that take a @parent need its backing locked */

static struct dentry *extfuse_lookup_locked(const struct extfuse_parent *parent,
					    const struct qstr *name)
{
	const struct path *path = &parent->backing->path;

	return extfuse_miss_take(parent->dir, name) ?:
	       lookup_one(extfuse_idmap_of(path), name->name, path->dentry,
			  name->len);
}

/* Get the backing dentry of @entry, or NULL if it is not an ordinary child now */
static struct dentry *extfuse_child_locked(const struct extfuse_parent *parent,
					   struct dentry *entry)
{
	struct extfuse_backing *backing;
	struct dentry *dentry;

	/* The server has to know when its bind mount loses its place */
	if (extfuse_is_fixed(d_inode(entry)))
		return NULL;

	backing = extfuse_backing_get(d_inode(entry));
	if (!backing)
		return NULL;

	dentry = backing->path.dentry;
	if (backing->anchor && backing->serial == READ_ONCE(entry->d_time) &&
	    !extfuse_backing_moved(backing) && !d_unhashed(dentry) &&
	    dentry->d_parent == extfuse_parent_dentry(parent) && !d_managed(dentry))
		dget(dentry);
	else
		dentry = NULL;
	extfuse_backing_put(backing);
	return dentry;
}

static void extfuse_found_locked(struct extfuse_found *found,
				 const struct extfuse_parent *parent,
				 struct dentry *dentry)
{
	found->dentry = dentry;
	found->seq = read_seqcount_begin(&dentry->d_seq);
	found->stamp = parent->stamp;
}

static int extfuse_remove_locked(const struct extfuse_parent *parent,
				 struct dentry *dentry)
{
	struct mnt_idmap *idmap = extfuse_idmap_of(&parent->backing->path);
	struct inode *dir = d_inode(extfuse_parent_dentry(parent));

	return d_is_dir(dentry) ? vfs_rmdir(idmap, dir, dentry) :
				  vfs_unlink(idmap, dir, dentry, NULL);
}

int extfuse_notify_change(const struct path *path, struct iattr *attr)
{
	int err;

	inode_lock(d_inode(path->dentry));
	err = notify_change(extfuse_idmap_of(path), path->dentry, attr, NULL);
	inode_unlock(d_inode(path->dentry));
	return err;
}

/* Making a file */

static int extfuse_set_project(const struct path *path,
			       const struct extfuse_new *new)
{
	struct fileattr old = {}, fa;
	u32 xflags;
	int err;

	err = vfs_fileattr_get(path->dentry, &old);
	if (err)
		goto out;

	xflags = old.fsx_xflags;
	if (new->valid & EXTFUSE_NEW_PROJINHERIT)
		xflags |= FS_XFLAG_PROJINHERIT;
	if (old.fsx_projid == new->project && old.fsx_xflags == xflags)
		return 0;

	fileattr_fill_xflags(&fa, xflags);
	fa.fsx_extsize = old.fsx_extsize;
	fa.fsx_cowextsize = old.fsx_cowextsize;
	fa.fsx_projid = new->project;
	err = vfs_fileattr_set(extfuse_idmap_of(path), path->dentry, &fa);
out:
	/* The file system has no projects */
	return err == -ENOIOCTLCMD || err == -ENOTTY || err == -EOPNOTSUPP ? 0 : err;
}

static bool extfuse_has_default_acl(struct inode *dir)
{
	struct posix_acl *acl = extfuse_default_acl(dir);

	if (IS_ERR_OR_NULL(acl))
		return false;

	posix_acl_release(acl);
	return true;
}

/* The permission bits that a file should have, which was made with @mode */
static umode_t extfuse_final_mode(struct inode *dir, umode_t mode,
				  const struct extfuse_new *new)
{
	if (new->valid & EXTFUSE_NEW_EXACT_MODE)
		return new->mode;

	/* Give back what the caller's umask took.  It is not ours to change. */
	if (new->valid & EXTFUSE_NEW_MODE && new->mode & current_umask() & ~mode &&
	    !extfuse_has_default_acl(dir))
		return mode | (new->mode & current_umask());
	return mode;
}

/* Give a new file what it could not be made with */
static int extfuse_settle(const struct path *path, const struct extfuse_new *new)
{
	struct inode *dir = d_inode(path->dentry->d_parent);
	struct inode *inode = d_inode(path->dentry);
	umode_t mode = inode->i_mode & S_IALLUGO;
	umode_t final = extfuse_final_mode(dir, mode, new);
	struct iattr attr = {
		.ia_mode = (inode->i_mode & S_IFMT) | final,
		.ia_gid = KGIDT_INIT(new->gid),
	};
	int err = 0;

	if (new->valid & EXTFUSE_NEW_PROJECT)
		err = extfuse_set_project(path, new);

	if (final != mode)
		attr.ia_valid |= ATTR_MODE;
	if (new->valid & EXTFUSE_NEW_EXACT_GID && !gid_eq(inode->i_gid, attr.ia_gid))
		attr.ia_valid |= ATTR_GID;
	if (!err && attr.ia_valid)
		err = extfuse_notify_change(path, &attr);

	if (!err && new->acl_size && IS_POSIXACL(inode))
		err = extfuse_set_default_acl(path, new->default_acl, new->acl_size);
	return err;
}

static int extfuse_make_as(const struct extfuse_parent *parent,
			   struct dentry *dentry, umode_t mode,
			   const struct extfuse_new *new)
{
	struct mnt_idmap *idmap = extfuse_idmap_of(&parent->backing->path);
	struct inode *dir = d_inode(extfuse_parent_dentry(parent));
	const struct cred *maker, *old_cred;
	kuid_t uid = current_fsuid();
	kgid_t gid = current_fsgid();
	int err;

	if (new->valid & EXTFUSE_NEW_UID)
		uid = KUIDT_INIT(new->uid);
	if (new->valid & EXTFUSE_NEW_GID)
		gid = KGIDT_INIT(new->gid);
	if (new->valid & EXTFUSE_NEW_MODE)
		mode = (mode & S_IFMT) | new->mode;

	maker = extfuse_conn_maker(extfuse_conn_of(parent->dir), uid, gid);
	if (!maker)
		return -ENOMEM;

	old_cred = override_creds(maker);
	err = S_ISDIR(mode) ? vfs_mkdir(idmap, dir, dentry, mode) :
			      vfs_create(idmap, dir, dentry, mode, true);
	revert_creds(old_cred);
	put_cred(maker);
	return err;
}

/* Replace @made by what a lookup of the new file gives */
static int extfuse_find_made(const struct extfuse_parent *parent,
			     const struct qstr *name, umode_t mode,
			     struct dentry **made)
{
	struct dentry *dentry = extfuse_lookup_locked(parent, name);

	if (IS_ERR(dentry))
		return PTR_ERR(dentry);

	dput(*made);
	*made = dentry;
	return d_is_negative(dentry) || inode_wrong_type(d_inode(dentry), mode) ?
		-EIO : 0;
}

static int extfuse_make_locked(const struct extfuse_parent *parent,
			       const struct qstr *name, umode_t mode,
			       const struct extfuse_new *new,
			       struct extfuse_found *found)
{
	struct path path = parent->backing->path;
	int err;

	path.dentry = extfuse_lookup_locked(parent, name);
	if (IS_ERR(path.dentry))
		return PTR_ERR(path.dentry);

	err = d_is_positive(path.dentry) ? -EEXIST :
		extfuse_make_as(parent, path.dentry, mode, new);
	if (err)
		goto out_put;

	/* vfs_mkdir() may leave it negative */
	if (d_is_negative(path.dentry))
		err = extfuse_find_made(parent, name, mode, &path.dentry);
	if (err)
		goto out_put;

	err = extfuse_settle(&path, new);
	if (err) {
		/* The server may be content with less, unless the disk is the reason */
		if (!extfuse_remove_locked(parent, path.dentry) &&
		    err != -EDQUOT && err != -ENOSPC && err != -EIO)
			err = EXTFUSE_DECLINED;
		goto out_put;
	}

	/* Only a hashed dentry shows a later rename or unlink */
	if (d_unhashed(path.dentry))
		err = extfuse_find_made(parent, name, mode, &path.dentry);
	if (!err) {
		extfuse_found_locked(found, parent, path.dentry);
		return 0;
	}
out_put:
	dput(path.dentry);
	return err;
}

static int extfuse_make_in(const struct extfuse_parent *parent,
			   struct dentry *entry, u32 opcode, umode_t mode,
			   const struct extfuse_new *new)
{
	const struct path *path = &parent->backing->path;
	struct extfuse_found found = {};
	const struct cred *old_cred;
	unsigned long serial;
	struct inode *inode;
	int err;

	old_cred = extfuse_begin_change(parent->dir, path);
	if (IS_ERR(old_cred))
		return PTR_ERR(old_cred);

	/* A path walk would find the miss out of date, and drop the new entry */
	d_drop(entry);

	inode_lock_nested(d_inode(path->dentry), I_MUTEX_PARENT);
	err = extfuse_make_locked(parent, &entry->d_name, mode, new, &found);
	inode_unlock(d_inode(path->dentry));
	err = extfuse_end_change(parent->dir, path, old_cred, opcode, err);
	if (err)
		return err;

	inode = extfuse_attach_own(parent->dir, parent->backing, &entry->d_name,
				   &found, &serial);
	dput(found.dentry);
	if (IS_ERR(inode))
		return PTR_ERR(inode);

	d_instantiate(entry, inode);
	extfuse_entry_attached(entry, serial);
	extfuse_entry_keep(entry);
	d_rehash(entry);
	return 0;
}

/* Make a regular file or a directory */
int extfuse_make(struct inode *dir, struct dentry *entry, umode_t mode)
{
	u32 opcode = S_ISDIR(mode) ? FUSE_MKDIR : FUSE_MKNOD;
	struct extfuse_parent parent;
	struct extfuse_new new = {};
	int err;

	if (!S_ISDIR(mode) && !S_ISREG(mode))
		return EXTFUSE_DECLINED;

	err = extfuse_parent_get(&parent, dir, entry, opcode, 0, mode, &new) ?:
	      extfuse_make_in(&parent, entry, opcode, mode, &new);
	extfuse_parent_put(&parent, err);
	return err;
}

/* Removing and renaming */

/* @inode has lost a name.  With no links left, its watches end. */
static void extfuse_unlinked(struct inode *inode)
{
	struct fuse_inode *fi = get_fuse_inode(inode);
	/* The dentry of the lost name may be negative by now, but never this one */
	struct inode *backing_inode = d_inode(fi->extfuse_dentry);

	spin_lock(&fi->lock);
	set_nlink(inode, S_ISDIR(inode->i_mode) ? 0 : backing_inode->i_nlink);
	spin_unlock(&fi->lock);
	fuse_invalidate_attr_mask(inode, STATX_NLINK | STATX_CTIME);
}

static int extfuse_remove_from(const struct extfuse_parent *parent,
			       struct dentry *entry, u32 opcode)
{
	const struct path *path = &parent->backing->path;
	const struct cred *old_cred;
	struct dentry *victim;
	int err;

	old_cred = extfuse_begin_change(parent->dir, path);
	if (IS_ERR(old_cred))
		return PTR_ERR(old_cred);

	inode_lock_nested(d_inode(path->dentry), I_MUTEX_PARENT);
	victim = extfuse_child_locked(parent, entry);
	err = victim ? extfuse_remove_locked(parent, victim) : EXTFUSE_DECLINED;
	inode_unlock(d_inode(path->dentry));

	if (!err) {
		extfuse_unlinked(d_inode(entry));
		/* As a miss it would be out of date from the start */
		d_drop(entry);
	}
	dput(victim);
	return extfuse_end_change(parent->dir, path, old_cred, opcode, err);
}

int extfuse_remove(struct inode *dir, struct dentry *entry, u32 opcode)
{
	struct extfuse_parent parent;
	int err;

	err = extfuse_parent_get(&parent, dir, entry, opcode, 0,
				 d_inode(entry)->i_mode, NULL) ?:
	      extfuse_remove_from(&parent, entry, opcode);
	extfuse_parent_put(&parent, err);
	return err;
}

/* One name of a rename */
struct extfuse_end {
	struct extfuse_parent parent;
	struct dentry *entry;
	/* The backing dentry that had the name, and after the rename its new count */
	struct extfuse_found found;
	u8 key[EXTFUSE_RENAME_KEY_SIZE];
};

static int extfuse_move_locked(struct extfuse_end *from, struct extfuse_end *to,
			       struct dentry *trap, unsigned int flags)
{
	struct renamedata rd = {
		.old_dir = d_inode(extfuse_parent_dentry(&from->parent)),
		.new_dir = d_inode(extfuse_parent_dentry(&to->parent)),
		.flags = flags,
	};
	bool replaces = d_really_is_positive(to->entry);
	struct dentry *source, *target;
	int err;

	source = extfuse_child_locked(&from->parent, from->entry);
	target = replaces ? extfuse_child_locked(&to->parent, to->entry) :
			    extfuse_lookup_locked(&to->parent, &to->entry->d_name);
	from->found.dentry = source;
	if (IS_ERR(target))
		return PTR_ERR(target);
	to->found.dentry = target;

	/* Two spellings of one name, say, for which vfs_rename() would do nothing */
	if (!source || !target || d_is_positive(target) != replaces ||
	    d_inode(source) == d_inode(target) || source == trap || target == trap)
		return EXTFUSE_DECLINED;

	extfuse_set_rename_idmap(&rd, extfuse_idmap_of(&from->parent.backing->path));
	rd.old_dentry = source;
	rd.new_dentry = target;
	err = vfs_rename(&rd);
	/* Into another project, which the server may know how to get round */
	if (err)
		return err == -EXDEV ? EXTFUSE_DECLINED : err;

	extfuse_found_locked(&from->found, &to->parent, source);
	extfuse_found_locked(&to->found, &from->parent, target);
	return 0;
}

/* The rename has succeeded either way, and the next path walk tries again */
static void extfuse_arrive(const struct extfuse_end *from,
			   const struct extfuse_end *to)
{
	struct inode *inode = d_inode(from->entry);
	unsigned long serial;

	if (extfuse_attach_found(to->parent.dir, to->parent.backing,
				 &to->entry->d_name, &from->found, inode, &serial))
		serial = 0;
	extfuse_entry_attached(from->entry, serial);
	fuse_invalidate_attr_mask(inode, STATX_CTIME);
}

static int extfuse_move_between(struct extfuse_end *from, struct extfuse_end *to,
				unsigned int flags)
{
	struct dentry *old_dir = extfuse_parent_dentry(&from->parent);
	struct dentry *new_dir = extfuse_parent_dentry(&to->parent);
	const struct path *path = &from->parent.backing->path;
	const struct cred *old_cred;
	struct dentry *trap;
	int err;

	old_cred = extfuse_begin_change(from->parent.dir, path);
	if (IS_ERR(old_cred))
		return PTR_ERR(old_cred);

	trap = lock_rename(new_dir, old_dir);
	err = PTR_ERR_OR_ZERO(trap);
	if (!err) {
		err = extfuse_move_locked(from, to, trap, flags);
		unlock_rename(new_dir, old_dir);
	}
	err = extfuse_end_change(from->parent.dir, path, old_cred, FUSE_RENAME, err);

	/* The VFS has yet to move the FUSE dentries */
	if (!err) {
		extfuse_arrive(from, to);
		if (flags & RENAME_EXCHANGE)
			extfuse_arrive(to, from);
		else if (d_really_is_positive(to->entry))
			extfuse_unlinked(d_inode(to->entry));
	}
	dput(to->found.dentry);
	dput(from->found.dentry);
	return err;
}

int extfuse_move(struct inode *olddir, struct dentry *oldent,
		 struct inode *newdir, struct dentry *newent, unsigned int flags)
{
	struct extfuse_end from = { .entry = oldent }, to = { .entry = newent };
	u32 exchange = flags & RENAME_EXCHANGE ? EXTFUSE_F_EXCHANGE : 0;
	umode_t mode = d_inode(oldent)->i_mode;
	int err;

	if (flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE))
		return EXTFUSE_DECLINED;

	err = extfuse_parent_get(&from.parent, olddir, oldent, FUSE_RENAME,
				 exchange, mode, from.key) ?:
	      extfuse_parent_get(&to.parent, newdir, newent, FUSE_RENAME, exchange,
				 exchange ? d_inode(newent)->i_mode : mode, to.key);
	if (!err)
		err = memcmp(from.key, to.key, sizeof(to.key)) ? EXTFUSE_DECLINED :
			extfuse_move_between(&from, &to, flags);
	extfuse_parent_put(&to.parent, err);
	extfuse_parent_put(&from.parent, err);
	return err;
}
