// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: answering requests from backing inodes.
 *
 * These stand in for the server's reply to a request, so FUSE and the VFS have
 * made their checks of the caller, and every use of the request is covered,
 * such as a permission check, or the search for capabilities before an exec.
 */

#include "extfuse_i.h"

#include <linux/highmem.h>
#include <linux/namei.h>

static ssize_t extfuse_readlink(const struct path *path, struct fuse_args *args)
{
	struct fuse_args_pages *ap = container_of(args, typeof(*ap), args);
	DEFINE_DELAYED_CALL(done);
	const char *link;
	ssize_t len;

	link = vfs_get_link(path->dentry, &done);
	if (IS_ERR_OR_NULL(link))
		return link ? PTR_ERR(link) : -EINVAL;

	len = strlen(link);
	if (len > args->out_args[0].size) {
		len = -ENAMETOOLONG;
	} else {
		memcpy_to_page(ap->pages[0], 0, link, len);
		memzero_page(ap->pages[0], len, PAGE_SIZE - len);
		touch_atime(path);
	}
	do_delayed_call(&done);
	return len;
}

/* The list was made for the server, which may see more than the caller */
static ssize_t extfuse_hide_trusted(char *list, ssize_t len)
{
	char *name, *kept = list;
	size_t size;

	for (name = list; name < list + len; name += size) {
		size = strnlen(name, list + len - name) + 1;
		if (name + size > list + len)
			return -EIO;
		if (!str_has_prefix(name, XATTR_TRUSTED_PREFIX) ||
		    ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN)) {
			memmove(kept, name, size);
			kept += size;
		}
	}
	return kept - list;
}

static ssize_t extfuse_read_xattrs(const struct path *path,
				   struct fuse_args *args)
{
	void *value = args->out_args[0].value;
	struct fuse_getxattr_out *out = value;
	size_t size = args->out_args[0].size;
	ssize_t len;

	/* A request with a reply of fixed size asks only for the length */
	if (!args->out_argvar) {
		value = NULL;
		size = 0;
	}

	if (args->opcode == FUSE_GETXATTR)
		len = extfuse_getxattr(path, args->in_args[1].value, value, size);
	else
		len = vfs_listxattr(path->dentry, value, size);
	if (len < 0 || args->out_argvar)
		return len;

	*out = (struct fuse_getxattr_out) { .size = len };
	return 0;
}

/* Leaves the timeout in @out as it is */
int extfuse_read_attr(const struct path *path, struct fuse_attr_out *out)
{
	struct kstat stat;
	int err;

	err = vfs_getattr(path, &stat, STATX_BASIC_STATS, AT_STATX_SYNC_AS_STAT);
	if (err)
		return err;

	out->attr = (struct fuse_attr) {
		.ino = stat.ino,
		.size = stat.size,
		.blocks = stat.blocks,
		.atime = stat.atime.tv_sec,
		.mtime = stat.mtime.tv_sec,
		.ctime = stat.ctime.tv_sec,
		.atimensec = stat.atime.tv_nsec,
		.mtimensec = stat.mtime.tv_nsec,
		.ctimensec = stat.ctime.tv_nsec,
		.mode = stat.mode,
		.nlink = stat.nlink,
		.uid = __kuid_val(stat.uid),
		.gid = __kgid_val(stat.gid),
		.rdev = new_encode_dev(stat.rdev),
		.blksize = stat.blksize,
	};
	return 0;
}

/* Only the server can give out a node, so only a miss can be answered */
static bool extfuse_read_miss(const struct path *dir, struct fuse_args *args)
{
	struct fuse_entry_out *out = args->out_args[0].value;
	struct dentry *dentry;

	dentry = lookup_one_positive_unlocked(extfuse_idmap_of(dir),
					      args->in_args[0].value, dir->dentry,
					      args->in_args[0].size - 1);
	if (!IS_ERR(dentry))
		dput(dentry);
	if (dentry != ERR_PTR(-ENOENT))
		return false;

	/* With any timeout, it is cached until the directory changes */
	*out = (struct fuse_entry_out) { .entry_valid = S32_MAX };
	return true;
}

static bool extfuse_read_backing(const struct path *path,
				 struct fuse_args *args, ssize_t *ret)
{
	switch (args->opcode) {
	case FUSE_LOOKUP:
		*ret = 0;
		return extfuse_read_miss(path, args);
	case FUSE_GETATTR:
		*ret = extfuse_read_attr(path, args->out_args[0].value);
		return true;
	case FUSE_READLINK:
		*ret = extfuse_readlink(path, args);
		return true;
	case FUSE_GETXATTR:
		/* The ids in the ACL would have to be mapped */
		if (is_idmapped_mnt(path->mnt) &&
		    is_posix_acl_xattr(args->in_args[1].value))
			return false;
		fallthrough;
	default:
		*ret = extfuse_read_xattrs(path, args);
		return true;
	}
}

static bool extfuse_read_union(struct extfuse_conn *conn, const struct path *path,
			       struct fuse_args *args, ssize_t *ret)
{
	struct fuse_attr_out *out = args->out_args[0].value;
	struct path front;
	bool served;

	/* Another layer may have the name */
	if (args->opcode == FUSE_LOOKUP)
		return false;

	*ret = extfuse_union_front(conn->layers, path, &front);
	if (*ret)
		return true;

	served = extfuse_read_backing(&front, args, ret);
	dput(front.dentry);
	if (args->opcode == FUSE_GETATTR)
		out->attr.ino = extfuse_shown_ino(conn, path, out->attr.ino);
	return served;
}

bool extfuse_is_backable(const struct fuse_args *args)
{
	switch (args->opcode) {
	case FUSE_LOOKUP:
	case FUSE_GETATTR:
	case FUSE_READLINK:
	case FUSE_GETXATTR:
	case FUSE_LISTXATTR:
		return true;
	default:
		return false;
	}
}

/**
 * extfuse_serve_backed() - answer a request from the node's backing inode
 * @fm:   the mount
 * @args: a request for which extfuse_is_backable() holds
 * @ret:  what the request returns
 *
 * Return: false if the server has to answer after all.
 */
bool extfuse_serve_backed(struct fuse_mount *fm, struct fuse_args *args,
			  ssize_t *ret)
{
	struct extfuse_conn *conn = fm->fc->extfuse;
	struct extfuse_backing *backing;
	const struct cred *old_cred;
	bool served;

	/* FUSE would put the backing inode's owner and mode on its own */
	if (conn->views && args->opcode == FUSE_GETATTR)
		return false;

	backing = extfuse_backing_of_node(fm->sb, args->nodeid);
	if (!backing)
		return false;

	old_cred = override_creds(this_cpu_read(conn->cpu->cred));
	served = conn->layers ? extfuse_read_union(conn, &backing->path, args, ret) :
				extfuse_read_backing(&backing->path, args, ret);
	revert_creds(old_cred);
	extfuse_backing_put(backing);

	if (served && args->opcode == FUSE_LISTXATTR && *ret > 0)
		*ret = extfuse_hide_trusted(args->out_args[0].value, *ret);
	return served;
}
