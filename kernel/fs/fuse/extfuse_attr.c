// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: changing the attributes of a backing inode without the server.
 */

#include "extfuse_i.h"

#define EXTFUSE_ATTR_TIMES	(ATTR_ATIME | ATTR_MTIME | ATTR_CTIME | ATTR_TOUCH | \
				 ATTR_ATIME_SET | ATTR_MTIME_SET | ATTR_TIMES_SET)
#define EXTFUSE_ATTR_OWNER	(ATTR_MODE | ATTR_UID | ATTR_GID | ATTR_CTIME | \
				 ATTR_KILL_SUID | ATTR_KILL_SGID)
/* These say how a change comes about */
#define EXTFUSE_ATTR_MANNER	(ATTR_FILE | ATTR_OPEN | ATTR_FORCE)

/* As vfs_truncate(), which cannot set the times that ftruncate() has to */
static int extfuse_truncate(const struct path *path, struct iattr *attr)
{
	struct inode *inode = d_inode(path->dentry);
	int err = 0;

	if (IS_APPEND(inode))
		return -EPERM;
	if (!(attr->ia_valid & ATTR_FILE))
		err = inode_permission(extfuse_idmap_of(path), inode, MAY_WRITE) ?:
		      break_lease(inode, O_WRONLY | O_NONBLOCK);
	err = err ?: get_write_access(inode);
	if (err)
		return err;

	if (!IS_NOSEC(inode))
		attr->ia_valid |= ATTR_KILL_PRIV;
	err = extfuse_notify_change(path, attr);
	put_write_access(inode);
	return err;
}

static int extfuse_change_backing_attr(struct inode *inode,
				       const struct path *path, struct iattr attr)
{
	const struct cred *old_cred;
	int err;

	attr.ia_file = attr.ia_valid & ATTR_FILE && attr.ia_valid & ATTR_SIZE &&
		       attr.ia_file->f_mode & FMODE_WRITE ?
			extfuse_backing_file(attr.ia_file) : NULL;
	attr.ia_valid &= ~EXTFUSE_ATTR_MANNER;
	if (attr.ia_file)
		attr.ia_valid |= ATTR_FILE;

	old_cred = extfuse_begin_change(inode, path);
	if (IS_ERR(old_cred))
		return PTR_ERR(old_cred);

	err = attr.ia_valid & ATTR_SIZE ? extfuse_truncate(path, &attr) :
					  extfuse_notify_change(path, &attr);

	/* Voids the attributes in replies that are on their way */
	fuse_write_update_attr(inode, 0, 0);
	fuse_invalidate_attr_mask(inode, STATX_ATIME);
	if (S_ISREG(inode->i_mode))
		extfuse_sync_size(inode, d_inode(path->dentry));
	return extfuse_end_change(inode, path, old_cred, FUSE_SETATTR, err);
}

/* The checks that FUSE makes before it sends the request */
static int extfuse_may_change_attr(struct mnt_idmap *idmap, struct dentry *entry,
				   struct iattr attr)
{
	if (!get_fuse_conn_super(entry->d_sb)->default_permissions)
		attr.ia_valid |= ATTR_FORCE;
	return setattr_prepare(idmap, entry, &attr);
}

/* @flags are those that the gate was given */
int extfuse_change_attr(struct mnt_idmap *idmap, struct dentry *entry,
			struct iattr *attr, u32 flags)
{
	unsigned int known = flags & EXTFUSE_F_OWNER ? EXTFUSE_ATTR_OWNER :
			     ATTR_SIZE | EXTFUSE_ATTR_TIMES;
	struct inode *inode = d_inode(entry);
	struct extfuse_backing *backing;
	struct path path;
	int ret;

	/* With cached opens, the size and times belong to FUSE's page cache */
	if (attr->ia_valid & ~(known | EXTFUSE_ATTR_MANNER) ||
	    READ_ONCE(get_fuse_inode(inode)->extfuse_opens) < 0 ||
	    !extfuse_allows_caller(get_fuse_conn(inode)))
		return EXTFUSE_DECLINED;

	ret = extfuse_offer_if_wanted(inode, FUSE_SETATTR, flags);
	if (ret <= EXTFUSE_SERVER)
		return ret ?: EXTFUSE_DECLINED;
	if (ret == EXTFUSE_DONE) {
		extfuse_count_served(extfuse_conn_of(inode), FUSE_SETATTR);
		return extfuse_may_change_attr(idmap, entry, *attr);
	}

	backing = extfuse_borrow_path(inode, &path);
	/* Clearing set-id bits is left to the server */
	if (attr->ia_valid & ATTR_SIZE && is_sxid(d_inode(path.dentry)->i_mode))
		ret = EXTFUSE_DECLINED;
	else
		ret = extfuse_may_change_attr(idmap, entry, *attr) ?:
		      extfuse_change_backing_attr(inode, &path, *attr);
	extfuse_backing_put(backing);
	return ret;
}
