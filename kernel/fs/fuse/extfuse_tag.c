// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: tags, which follow a file's place in the backing tree.
 *
 * A tag is a function of the directory's tag and the name, so it can only
 * change when the file or one of its ancestors is renamed.  Whoever does that,
 * through FUSE or behind its back, changes rename_lock before the call returns.
 * A tag is therefore good for as long as its stamp is the current one.  After
 * that a path walk confirms it from its parent's, and an inode that is reached
 * without a walk derives it again from the backing dentry's ancestry.
 */

#include "extfuse_i.h"

#include <linux/sizes.h>

#define EXTFUSE_PATH_FIRST	256
#define EXTFUSE_PATH_LIMIT	SZ_1M

/**
 * extfuse_derive() - step from a directory's place to that of a name in it
 * @inode:     an inode of the mount
 * @entry:     gives the name, if @name is NULL
 * @name:      the name
 * @may_block: whether the server can be asked
 * @place:     the directory's place on entry, the name's on success
 *
 * Return: 0 or a negative errno.
 */
int extfuse_derive(struct inode *inode, struct dentry *entry,
		   const struct qstr *name, bool may_block,
		   struct extfuse_place *place)
{
	struct extfuse_conn *conn = extfuse_conn_of(inode);
	struct extfuse_call call;
	ssize_t ret;

	place->parent_tag = place->tag;
	if (place->tag.flags & EXTFUSE_TAG_INHERIT)
		return 0;

	extfuse_call_init(&call, conn, FUSE_LOOKUP, 0);
	call.ctx.parent_tag = place->parent_tag;
	/* The tag is kept for every caller, so it must not depend on this one */
	call.ctx.uid = 0;
	call.ctx.gid = 0;
	call.entry = entry;
	call.name = name;
	call.result = &place->tag;
	call.room = sizeof(place->tag);

	ret = extfuse_run(conn, derive, &call, -EACCES);
	if (ret == EXTFUSE_SERVER) {
		if (!may_block)
			return -ECHILD;
		ret = extfuse_ask(inode, EXTFUSE_ASK_TAG, &call, call.result,
				  call.room);
		if (ret < 0)
			return ret;
		call.written = ret;
	} else if (ret != EXTFUSE_DONE) {
		return extfuse_errno(&call, ret);
	}

	if (call.written != call.room || !extfuse_tag_valid(&place->tag))
		return extfuse_errno(&call, EXTFUSE_DONE);
	return 0;
}

/* Step from an anchor's @place along @path, of which @root_path is the start */
static int extfuse_derive_path(struct inode *inode, const char *root_path,
			       const char *path, struct extfuse_place *place)
{
	size_t skip = root_path[1] ? strlen(root_path) : 0;
	int err = 0;

	/* Moved out from under the anchor */
	if (strncmp(path, root_path, skip) || path[skip] != '/')
		return -ESTALE;

	for (path += skip; *path && !err;) {
		const char *end = strchrnul(++path, '/');
		struct qstr name = QSTR_INIT(path, end - path);

		err = extfuse_derive(inode, NULL, &name, true, place);
		path = end;
	}
	return err;
}

static int extfuse_derive_ancestry(struct inode *inode, struct dentry *dentry,
				   const struct extfuse_backing *root,
				   struct extfuse_place *place)
{
	size_t size;

	for (size = EXTFUSE_PATH_FIRST; size <= EXTFUSE_PATH_LIMIT; size *= 4) {
		char *buf __free(kvfree) = kvmalloc(2 * size, GFP_KERNEL_ACCOUNT);
		const char *root_path, *path;

		if (!buf)
			return -ENOMEM;

		/* Each is a snapshot that no rename can tear */
		root_path = dentry_path_raw(root->path.dentry, buf, size);
		path = dentry_path_raw(dentry, buf + size, size);
		if (IS_ERR(root_path) || IS_ERR(path))
			continue;

		*place = root->place;
		return extfuse_derive_path(inode, root_path, path, place);
	}
	return -ENAMETOOLONG;
}

static int extfuse_locate(struct inode *inode,
			  const struct extfuse_backing *backing,
			  struct extfuse_place *place)
{
	struct dentry *dentry = backing->path.dentry;
	struct extfuse_backing *root;
	int err;

	/* A graft's place is in the FUSE tree, where only a walk can find it */
	if (!backing->anchor) {
		*place = backing->place;
		return 0;
	}

	err = extfuse_derive_ancestry(inode, dentry, backing->anchor, place);
	if (err != -ESTALE || backing->anchor->is_root)
		return err;

	root = extfuse_backing_get(d_inode(inode->i_sb->s_root));
	err = extfuse_derive_ancestry(inode, dentry, root, place);
	extfuse_backing_put(root);
	return err;
}

static int extfuse_refresh_place(struct inode *inode, u64 now,
				 struct extfuse_place *place)
{
	struct extfuse_backing *backing = extfuse_backing_get(inode);
	int err;

	if (!backing)
		return -ESTALE;

	err = extfuse_locate(inode, backing, place);
	if (!err)
		extfuse_backing_retag(inode, backing, place, now);
	extfuse_backing_put(backing);
	return err;
}

/*
 * Get tags of @inode that were true at some time since the stamp @now.  There
 * is no retry if a rename races, so a storm of renames cannot starve a caller.
 */
int extfuse_get_place(struct inode *inode, u64 now, bool may_block,
		      struct extfuse_place *place)
{
	scoped_guard(rcu) {
		struct extfuse_backing *backing = extfuse_backing_rcu(inode);

		if (likely(backing && extfuse_place_current(backing, now))) {
			*place = backing->place;
			return 0;
		}
	}
	return may_block ? extfuse_refresh_place(inode, now, place) : -ECHILD;
}
