// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: inode operations on a connection with backing inodes.
 *
 * Each passes the gate, and then calls FUSE's own unless the programs send it to
 * the backing tree.  So other connections neither change nor pay.
 */

#include "extfuse_i.h"

#include <linux/fileattr.h>

static struct inode_operations extfuse_dir_iops __ro_after_init;
static struct inode_operations extfuse_common_iops __ro_after_init;
static struct inode_operations extfuse_symlink_iops __ro_after_init;

static int extfuse_gate_access(struct inode *inode, int mask)
{
	u32 flags = mask & (MAY_EXEC | MAY_WRITE | MAY_READ);
	struct extfuse_conn *conn = extfuse_conn_of(inode);
	bool is_dir = S_ISDIR(inode->i_mode);
	u32 opcode = FUSE_ACCESS;
	int err;

	BUILD_BUG_ON(EXTFUSE_F_EXEC != MAY_EXEC || EXTFUSE_F_READ != MAY_READ ||
		     EXTFUSE_F_WRITE != MAY_WRITE);

	if (mask & MAY_OPEN)
		opcode = is_dir ? FUSE_OPENDIR : FUSE_OPEN;
	if (mask & (MAY_ACCESS | MAY_CHDIR))
		flags |= EXTFUSE_F_QUERY;

	err = extfuse_gate_inode(inode, NULL, opcode, flags,
				 !(mask & MAY_NOT_BLOCK));
	/* This is all that a file system hears of a new watch */
	if (!err && is_dir && mask == MAY_READ && conn->gated)
		err = extfuse_watcher_add(inode);
	return err;
}

/* Each hard link that the kernel looks up gets an inode, with its own cached mode */
static bool extfuse_may_have_twins(struct inode *inode)
{
	struct dentry *dentry = get_fuse_inode(inode)->extfuse_dentry;

	return !S_ISDIR(inode->i_mode) && dentry && d_inode(dentry)->i_nlink > 1 &&
	       extfuse_offers_nodes(extfuse_conn_of(inode));
}

static int extfuse_check_mode(struct extfuse_conn *conn, struct mnt_idmap *idmap,
			      struct inode *inode, int mask)
{
	int err = conn->views ? extfuse_shown_permission(idmap, inode, mask) :
				EXTFUSE_DECLINED;

	if (err == EXTFUSE_DECLINED) {
		if (extfuse_may_have_twins(inode))
			fuse_invalidate_attr(inode);
		err = fuse_common_inode_operations.permission(idmap, inode, mask);
	}
	if (unlikely(err == -EACCES || (!err && mask & MAY_ACCESS)))
		extfuse_log(conn, inode, NULL, FUSE_ACCESS, err);
	return err;
}

static noinline int extfuse_check_access(struct mnt_idmap *idmap,
					 struct inode *inode, int mask)
{
	struct fuse_conn *fc = get_fuse_conn(inode);
	bool gate_decides = fc->extfuse->gate_decides;
	int err;

	if (fuse_is_bad(inode))
		return -EIO;
	if (!extfuse_allows_caller(fc))
		return -EACCES;

	/* A search is judged together with the name that is searched for */
	if (!S_ISDIR(inode->i_mode) || (mask & ~MAY_NOT_BLOCK) != MAY_EXEC) {
		err = extfuse_gate_access(inode, mask);
		if (err)
			return err;
	} else {
		err = extfuse_check_fixed(inode, !(mask & MAY_NOT_BLOCK));
		if (err || likely(gate_decides))
			return err;
	}

	if (!gate_decides || (mask & MAY_EXEC && !S_ISDIR(inode->i_mode)))
		return extfuse_check_mode(fc->extfuse, idmap, inode, mask);

	if (mask & (MAY_ACCESS | MAY_CHDIR))
		extfuse_count_served(fc->extfuse, FUSE_ACCESS);
	return 0;
}

/* Whether the caller may search @dir by what is cached.  If not, it may still. */
static bool extfuse_search_known(const struct extfuse_conn *conn, struct inode *dir)
{
	struct fuse_inode *fi = get_fuse_inode(dir);

	if (conn->views)
		return extfuse_shown_allows(dir, MAY_EXEC);

	/* FUSE's own check would let anybody */
	return (dir->i_mode & 0111) == 0111 && !READ_ONCE(dir->i_acl) &&
	       !(READ_ONCE(fi->inval_mask) & (STATX_MODE | STATX_UID | STATX_GID)) &&
	       !time_before64(fi->i_time, get_jiffies_64());
}

static noinline int extfuse_check_search(struct mnt_idmap *idmap, struct inode *dir,
					 int mask)
{
	if (likely(extfuse_search_known(extfuse_conn_of(dir), dir)))
		return 0;
	return extfuse_check_access(idmap, dir, mask);
}

static int extfuse_permission(struct mnt_idmap *idmap, struct inode *inode,
			      int mask)
{
	struct fuse_conn *fc = get_fuse_conn(inode);

	/* What the above comes to for each directory of a path walk */
	if (likely((mask & ~MAY_NOT_BLOCK) == MAY_EXEC && S_ISDIR(inode->i_mode) &&
		   fc->allow_other && !fuse_is_bad(inode) && !extfuse_is_fixed(inode)))
		return fc->extfuse->gate_decides ? 0 : extfuse_check_search(idmap, inode, mask);
	return extfuse_check_access(idmap, inode, mask);
}

static int extfuse_getattr_backing(struct inode *inode,
				   const struct extfuse_attr *attr,
				   struct kstat *stat, u32 request_mask,
				   unsigned int flags)
{
	struct extfuse_union *un = extfuse_conn_of(inode)->layers;
	struct extfuse_backing *backing;
	const struct cred *old_cred;
	struct path path;
	int err;

	backing = extfuse_borrow_path(inode, &path);
	old_cred = extfuse_act_as_server(inode);
	err = unlikely(un) ? extfuse_union_getattr(un, &path, stat, request_mask, flags) :
			     vfs_getattr_nosec(&path, stat, request_mask, flags);
	revert_creds(old_cred);
	if (S_ISREG(inode->i_mode))
		extfuse_sync_size(inode, d_inode(path.dentry));
	if (unlikely(backing))
		extfuse_backing_put(backing);
	if (err)
		return err;

	stat->dev = inode->i_sb->s_dev;
	stat->result_mask &= STATX_BASIC_STATS | STATX_BTIME;
	stat->attributes = 0;
	stat->attributes_mask = 0;
	if (attr->valid & EXTFUSE_ATTR_UID)
		stat->uid = KUIDT_INIT(attr->uid);
	if (attr->valid & EXTFUSE_ATTR_GID)
		stat->gid = KGIDT_INIT(attr->gid);
	if (attr->valid & EXTFUSE_ATTR_MODE)
		stat->mode = (stat->mode & S_IFMT) | attr->mode;
	if (attr->valid & EXTFUSE_ATTR_NLINK)
		stat->nlink = attr->nlink;
	return 0;
}

static int extfuse_getattr(struct mnt_idmap *idmap, const struct path *path,
			   struct kstat *stat, u32 request_mask,
			   unsigned int flags)
{
	struct inode *inode = d_inode(path->dentry);
	struct extfuse_conn *conn = extfuse_conn_of(inode);
	struct extfuse_attr attr = {};
	int ret;

	if (fuse_is_bad(inode) || !extfuse_allows_caller(get_fuse_conn(inode)))
		goto out_server;

	/* For a file this may be fstat(), which works wherever read() does */
	if (S_ISDIR(inode->i_mode)) {
		ret = extfuse_gate_inode(inode, path->dentry, FUSE_GETATTR, 0,
					 true);
		if (ret)
			return ret;
	} else {
		extfuse_audit(conn, inode, path->dentry, FUSE_GETATTR);
	}

	ret = unlikely(conn->views) ? extfuse_shown_attr(inode, &attr) :
				      extfuse_offer(inode, FUSE_GETATTR, 0, &attr);
	if (ret < 0)
		return ret;
	if (ret == EXTFUSE_BACKING) {
		extfuse_count_served(conn, FUSE_GETATTR);
		extfuse_log(conn, inode, path->dentry, FUSE_GETATTR, 0);
		return extfuse_getattr_backing(inode, &attr, stat, request_mask,
					       flags);
	}

out_server:
	return fuse_common_inode_operations.getattr(idmap, path, stat,
						    request_mask, flags);
}

static int extfuse_setattr(struct mnt_idmap *idmap, struct dentry *entry,
			   struct iattr *attr)
{
	u32 flags = EXTFUSE_F_WRITE;
	int err;

	if (attr->ia_valid & ATTR_FILE && attr->ia_file->f_mode & FMODE_WRITE)
		flags |= EXTFUSE_F_FILE;
	if (attr->ia_valid & (ATTR_MODE | ATTR_UID | ATTR_GID))
		flags |= EXTFUSE_F_OWNER;
	if (extfuse_conn_of(d_inode(entry))->views)
		extfuse_show(d_inode(entry));

	err = extfuse_gate_inode(d_inode(entry), entry, FUSE_SETATTR, flags,
				 true) ?:
	      extfuse_change_attr(idmap, entry, attr, flags);
	if (err != EXTFUSE_DECLINED)
		return err;
	return fuse_common_inode_operations.setattr(idmap, entry, attr);
}

/*
 * Get a dentry whose inode the server knows.  FUSE opens the file for these two
 * operations, and its release goes past the hook that would change the node id.
 */
static struct dentry *extfuse_server_entry(struct dentry *entry)
{
	struct inode *node = extfuse_server_inode(d_inode(entry));

	if (IS_ERR(node))
		return ERR_CAST(node);
	return node == d_inode(entry) ? dget(entry) : d_obtain_alias(igrab(node));
}

/* FUSE would have the server open the file first.  Every change starts here too. */
static int extfuse_fileattr_get(struct dentry *entry, struct fileattr *fa)
{
	int err = extfuse_preview_ioctl(d_inode(entry), fa->flags_valid ?
					FS_IOC_GETFLAGS : FS_IOC_FSGETXATTR);

	entry = err ? ERR_PTR(err) : extfuse_server_entry(entry);
	if (IS_ERR(entry))
		return PTR_ERR(entry);

	err = fuse_fileattr_get(entry, fa);
	dput(entry);
	return err;
}

static int extfuse_fileattr_set(struct mnt_idmap *idmap, struct dentry *entry,
				struct fileattr *fa)
{
	int err;

	entry = extfuse_server_entry(entry);
	if (IS_ERR(entry))
		return PTR_ERR(entry);

	err = fuse_fileattr_set(idmap, entry, fa);
	dput(entry);
	return err;
}

/*
 * Attach @entry, which the server has just put at @name in @dir.  The operation
 * has succeeded either way, and the next path walk tries again.
 */
static void extfuse_attach_new(struct inode *dir, const struct qstr *name,
			       struct dentry *entry)
{
	unsigned long serial;

	if (d_really_is_negative(entry) ||
	    extfuse_attach(dir, name, d_inode(entry), &serial))
		serial = 0;
	extfuse_entry_attached(entry, serial);
}

static int extfuse_mknod(struct mnt_idmap *idmap, struct inode *dir,
			 struct dentry *entry, umode_t mode, dev_t rdev)
{
	/* The programs may give it another owner, and do not see these bits */
	bool set_id = is_sxid(mode) && extfuse_conn_of(dir)->views;
	int err;

	err = extfuse_gate_name(dir, entry, FUSE_MKNOD, mode, true) ?:
	      set_id ? EXTFUSE_DECLINED : extfuse_make(dir, entry, mode);
	if (err != EXTFUSE_DECLINED)
		return err;

	err = fuse_dir_inode_operations.mknod(idmap, dir, entry, mode, rdev);
	if (!err)
		extfuse_attach_new(dir, &entry->d_name, entry);
	return err;
}

static int extfuse_create(struct mnt_idmap *idmap, struct inode *dir,
			  struct dentry *entry, umode_t mode, bool excl)
{
	int err = extfuse_mknod(idmap, dir, entry, mode, 0);

	/* It appeared in the backing directory: make open() look again */
	return err == -EEXIST && !excl ? -ESTALE : err;
}

static int extfuse_mkdir(struct mnt_idmap *idmap, struct inode *dir,
			 struct dentry *entry, umode_t mode)
{
	int err;

	err = extfuse_gate_name(dir, entry, FUSE_MKDIR, S_IFDIR, true) ?:
	      extfuse_make(dir, entry, mode | S_IFDIR);
	if (err != EXTFUSE_DECLINED)
		return err;

	err = fuse_dir_inode_operations.mkdir(idmap, dir, entry, mode);
	if (!err)
		extfuse_attach_new(dir, &entry->d_name, entry);
	return err;
}

static int extfuse_symlink(struct mnt_idmap *idmap, struct inode *dir,
			   struct dentry *entry, const char *link)
{
	return extfuse_gate_name(dir, entry, FUSE_SYMLINK, S_IFLNK, true) ?:
	       fuse_dir_inode_operations.symlink(idmap, dir, entry, link);
}

static int extfuse_link(struct dentry *entry, struct inode *newdir,
			struct dentry *newent)
{
	struct inode *inode = d_inode(entry);

	return extfuse_gate_inode(inode, entry, FUSE_LINK, 0, true) ?:
	       extfuse_gate_name(newdir, newent, FUSE_LINK, inode->i_mode, true) ?:
	       fuse_dir_inode_operations.link(entry, newdir, newent);
}

static int extfuse_unlink(struct inode *dir, struct dentry *entry)
{
	int err = extfuse_gate_inode(d_inode(entry), entry, FUSE_UNLINK, 0, true) ?:
		  extfuse_remove(dir, entry, FUSE_UNLINK);

	return err == EXTFUSE_DECLINED ? fuse_dir_inode_operations.unlink(dir, entry) : err;
}

static int extfuse_rmdir(struct inode *dir, struct dentry *entry)
{
	int err = extfuse_gate_inode(d_inode(entry), entry, FUSE_RMDIR, 0, true) ?:
		  extfuse_remove(dir, entry, FUSE_RMDIR);

	return err == EXTFUSE_DECLINED ? fuse_dir_inode_operations.rmdir(dir, entry) : err;
}

static int extfuse_rename_served(struct mnt_idmap *idmap, struct inode *olddir,
				 struct dentry *oldent, struct inode *newdir,
				 struct dentry *newent, unsigned int flags)
{
	struct extfuse_union *un = extfuse_conn_of(olddir)->layers;
	bool moves_twins = un && (d_is_dir(oldent) || d_is_dir(newent));
	int err;

	if (moves_twins)
		down_write_nested(&un->rename_sem, olddir->i_sb->s_stack_depth);
	err = fuse_dir_inode_operations.rename(idmap, olddir, oldent, newdir,
					       newent, flags);
	if (moves_twins) {
		/* Some may have stayed behind, and others were at the new name */
		extfuse_union_expire(un);
		up_write(&un->rename_sem);
	}
	return err;
}

static int extfuse_rename(struct mnt_idmap *idmap, struct inode *olddir,
			  struct dentry *oldent, struct inode *newdir,
			  struct dentry *newent, unsigned int flags)
{
	struct inode *inode = d_inode(oldent), *target = d_inode(newent);
	int err;

	err = extfuse_gate_inode(inode, oldent, FUSE_RENAME, 0, true);
	if (err)
		return err;

	if (target)
		err = extfuse_gate_inode(target, newent, FUSE_RENAME, 0, true);
	else
		err = extfuse_gate_name(newdir, newent, FUSE_RENAME,
					inode->i_mode, true);
	err = err ?: extfuse_move(olddir, oldent, newdir, newent, flags);
	if (err != EXTFUSE_DECLINED)
		return err;

	err = extfuse_rename_served(idmap, olddir, oldent, newdir, newent, flags);
	if (err)
		return err;

	/* The VFS has yet to move the dentries */
	extfuse_attach_new(newdir, &newent->d_name, oldent);
	if (flags & RENAME_EXCHANGE)
		extfuse_attach_new(olddir, &oldent->d_name, newent);
	return 0;
}

void extfuse_set_operations(struct inode *inode)
{
	struct extfuse_conn *conn = extfuse_conn_of(inode);

	if (!conn || !conn->backed)
		return;

	if (S_ISDIR(inode->i_mode)) {
		inode->i_op = &extfuse_dir_iops;
		inode->i_fop = &extfuse_dir_operations;
	} else if (S_ISLNK(inode->i_mode)) {
		inode->i_op = &extfuse_symlink_iops;
	} else {
		inode->i_op = &extfuse_common_iops;
		if (S_ISREG(inode->i_mode))
			inode->i_fop = &extfuse_file_operations;
	}
}

void extfuse_init_inode(struct inode *inode)
{
	struct fuse_inode *fi = get_fuse_inode(inode);

	/* Not every kernel zeroes a new inode */
	RCU_INIT_POINTER(fi->extfuse_backing, NULL);
	fi->extfuse_dentry = NULL;
	fi->extfuse_node = NULL;
	INIT_HLIST_NODE(&fi->extfuse_parked);
	fi->extfuse_watch = NULL;
	RCU_INIT_POINTER(fi->extfuse_fixture, NULL);
	fi->extfuse_opens = 0;
	extfuse_set_operations(inode);
}

void extfuse_evict_inode(struct inode *inode)
{
	extfuse_node_evict(inode);
	extfuse_watch_stop(inode);
	if (extfuse_is_fixed(inode))
		extfuse_unfix(inode);
	extfuse_backing_evict(inode);
}

static void __init extfuse_wrap_iops(struct inode_operations *iops,
				     const struct inode_operations *fuse_iops)
{
	*iops = *fuse_iops;
	iops->getattr = extfuse_getattr;
	iops->setattr = extfuse_setattr;
	if (iops->permission)
		iops->permission = extfuse_permission;
	if (iops->fileattr_get) {
		iops->fileattr_get = extfuse_fileattr_get;
		iops->fileattr_set = extfuse_fileattr_set;
	}
}

void __init extfuse_inode_init(void)
{
	struct inode_operations *dir = &extfuse_dir_iops;

	extfuse_wrap_iops(&extfuse_common_iops, &fuse_common_inode_operations);
	extfuse_wrap_iops(&extfuse_symlink_iops, &fuse_symlink_inode_operations);
	extfuse_wrap_iops(dir, &fuse_dir_inode_operations);
	dir->lookup = extfuse_lookup;
	dir->create = extfuse_create;
	dir->mknod = extfuse_mknod;
	dir->mkdir = extfuse_mkdir;
	dir->symlink = extfuse_symlink;
	dir->link = extfuse_link;
	dir->unlink = extfuse_unlink;
	dir->rmdir = extfuse_rmdir;
	dir->rename = extfuse_rename;
	/* Both open a file in the server before it has a backing inode */
	dir->atomic_open = NULL;
	dir->tmpfile = NULL;
}
