// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: tags, which follow a file's place in the backing tree.
 *
 * A tag is a function of the directory's tag and the name, so it can only
 * change when the file or one of its ancestors is renamed.  Whoever does that,
 * through FUSE or behind its back, changes the d_seq of that backing dentry.  A
 * tag is therefore good for as long as those counts stay as they were.  After
 * that a path walk attaches the inode again, and an inode that is reached
 * without a walk derives its tag from the backing dentry's path.
 *
 * Below EXTFUSE_MAX_DEPTH the count of all renames stands in for them.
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
	if (place->tag.flags & EXTFUSE_TAG_INHERIT) {
		place->depth++;
		return 0;
	}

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

/* The ancestry of a child that had @seq, at some time since @stamp */
void extfuse_ancestry_extend(struct extfuse_ancestry *ancestry,
			     const struct extfuse_ancestry *parent,
			     unsigned int seq, u64 stamp)
{
	ancestry->depth = min_t(unsigned int, parent->depth, EXTFUSE_MAX_DEPTH) + 1;
	ancestry->seqs[0] = seq;
	memcpy(&ancestry->seqs[1], parent->seqs,
	       sizeof(parent->seqs) - sizeof(seq));
	ancestry->stamp = stamp;
}

/* A rename that races with this, or with what follows, leaves it out of date */
void extfuse_ancestry_read(struct extfuse_ancestry *ancestry,
			   struct dentry *dentry, const struct dentry *anchor)
{
	*ancestry = (struct extfuse_ancestry) { .stamp = extfuse_stamp() };

	guard(rcu)();
	while (dentry != anchor && ancestry->depth++ < EXTFUSE_MAX_DEPTH) {
		ancestry->seqs[ancestry->depth - 1] =
			read_seqcount_begin(&dentry->d_seq);
		dentry = READ_ONCE(dentry->d_parent);
	}
	/* Pairs with the barriers of the renames' writes to d_seq */
	smp_rmb();
}

static int extfuse_derive_from(struct inode *inode, struct dentry *dentry,
			       const struct extfuse_backing *anchor,
			       struct extfuse_place *place,
			       struct extfuse_ancestry *ancestry)
{
	size_t size;

	extfuse_ancestry_read(ancestry, dentry, anchor->path.dentry);
	*place = anchor->place;

	for (size = EXTFUSE_PATH_FIRST; size <= EXTFUSE_PATH_LIMIT; size *= 4) {
		char *buf = kvmalloc(2 * size, GFP_KERNEL_ACCOUNT);
		const char *root_path, *path;
		int err;

		if (!buf)
			return -ENOMEM;

		/* Each is a snapshot that no rename can tear */
		root_path = dentry_path_raw(anchor->path.dentry, buf, size);
		path = dentry_path_raw(dentry, buf + size, size);
		if (IS_ERR(root_path) || IS_ERR(path)) {
			kvfree(buf);
			continue;
		}

		err = extfuse_derive_path(inode, root_path, path, place);
		kvfree(buf);
		return err;
	}
	return -ENAMETOOLONG;
}

/* Not for the root or a graft, whose place only a path walk can change */
static struct extfuse_backing *extfuse_locate(struct inode *inode,
					      const struct extfuse_backing *old)
{
	struct dentry *dentry = old->path.dentry;
	struct extfuse_ancestry ancestry;
	struct extfuse_backing *root;
	struct extfuse_place place;
	int err;

	err = extfuse_derive_from(inode, dentry, old->anchor, &place, &ancestry);
	/* It may have been moved out of a graft */
	if (err == -ESTALE) {
		root = extfuse_backing_get(d_inode(inode->i_sb->s_root));
		err = extfuse_derive_from(inode, dentry, root, &place, &ancestry);
		extfuse_backing_put(root);
	}
	if (err)
		return ERR_PTR(err);
	return extfuse_backing_retag(inode, old, &place, &ancestry);
}

/*
 * Get a backing whose tags were true at some time during the call.  There is no
 * retry if a rename races, so a storm of renames cannot starve a caller.
 */
struct extfuse_backing *extfuse_backing_placed(struct inode *inode)
{
	struct extfuse_backing *old = extfuse_backing_get(inode), *new;
	bool is_current;

	if (!old)
		return ERR_PTR(-ESTALE);

	rcu_read_lock();
	is_current = extfuse_place_current(old);
	rcu_read_unlock();
	if (is_current)
		return old;

	new = extfuse_locate(inode, old);
	extfuse_backing_put(old);
	return new;
}

static noinline int extfuse_refresh_place(struct inode *inode,
					  struct extfuse_place *place)
{
	struct extfuse_backing *backing = extfuse_backing_placed(inode);

	if (IS_ERR(backing))
		return PTR_ERR(backing);

	*place = backing->place;
	extfuse_backing_put(backing);
	return 0;
}

int extfuse_get_place(struct inode *inode, bool may_block,
		      struct extfuse_place *place)
{
	struct extfuse_backing *backing;
	bool is_current;

	rcu_read_lock();
	backing = extfuse_backing_rcu(inode);
	is_current = backing && extfuse_place_current(backing);
	if (likely(is_current))
		*place = backing->place;
	rcu_read_unlock();

	if (likely(is_current))
		return 0;
	return may_block ? extfuse_refresh_place(inode, place) : -ECHILD;
}
