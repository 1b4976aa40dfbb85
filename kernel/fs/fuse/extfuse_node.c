// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: inodes that the kernel makes without the server.
 *
 * Such an inode has a node id of the kernel's own for life, and no lookup count.
 * When a request has to name it, the server is asked for a node of the same file.
 * That node gets an inode too, usually with no dentry, which ours holds.  So FUSE
 * counts and forgets it like any other, and EXTFUSE_IOC_OPEN finds it.
 */

#include "extfuse_i.h"

#include <linux/hashtable.h>

/* Inodes that a watch keeps after their dentry has been reclaimed */
static DEFINE_HASHTABLE(extfuse_parked, 10);
static DEFINE_SPINLOCK(extfuse_parked_lock);

/* A new inode for @path, not yet attached.  The caller acts as the server. */
struct inode *extfuse_own_inode(struct super_block *sb, const struct path *path)
{
	struct extfuse_conn *conn = get_fuse_conn_super(sb)->extfuse;
	struct fuse_attr_out out;
	struct inode *inode;
	int err;

	err = extfuse_read_attr(path, &out);
	if (err)
		return ERR_PTR(err);
	if (fuse_invalid_attr(&out.attr))
		return ERR_PTR(-EIO);

	out.attr.ino = extfuse_shown_ino(conn, path, out.attr.ino);
	inode = extfuse_fuse_iget(sb, EXTFUSE_FIRST_OWN_NODE +
				  atomic64_inc_return(&conn->own_nodes), &out.attr);
	if (!inode)
		return ERR_PTR(-ENOMEM);

	get_fuse_inode(inode)->nlookup = 0;
	return inode;
}

/* Let @node stand for the same backing inode as @inode, or check that it does */
static int extfuse_share_backing(struct inode *inode, struct inode *node)
{
	struct extfuse_backing *ours, *theirs;
	bool same;

	if (get_node_id(node) == FUSE_ROOT_ID || extfuse_is_own(node) ||
	    node->i_ino != inode->i_ino || inode_wrong_type(node, inode->i_mode))
		return -EIO;

	ours = extfuse_backing_get(inode);
	theirs = extfuse_backing_get(node);
	if (!theirs)
		return extfuse_backing_install(node, ours);

	same = d_inode(ours->path.dentry) == d_inode(theirs->path.dentry);
	extfuse_backing_put(theirs);
	extfuse_backing_put(ours);
	return same ? 0 : -EIO;
}

/* The inode whose node id the server knows @inode by.  @inode holds it. */
struct inode *extfuse_server_inode(struct inode *inode)
{
	static const struct qstr dot = QSTR_INIT(".", 1);
	struct fuse_inode *fi = get_fuse_inode(inode);
	struct fuse_entry_out outarg;
	struct inode *node, *first;
	int err;

	if (!extfuse_is_own(inode))
		return inode;
	/* Pairs with the cmpxchg() below */
	node = smp_load_acquire(&fi->extfuse_node);
	if (node)
		return node;
	if (!rcu_access_pointer(fi->extfuse_backing))
		return ERR_PTR(-ESTALE);

	err = extfuse_lookup_name(inode, &dot, &outarg, &node);
	if (err || !node)
		return ERR_PTR(err ?: -ESTALE);

	err = extfuse_share_backing(inode, node);
	first = err ? ERR_PTR(err) : cmpxchg(&fi->extfuse_node, NULL, node);
	if (first)
		iput(node);
	return first ?: node;
}

bool extfuse_is_introduction(const struct fuse_args *args)
{
	return args->opcode == FUSE_LOOKUP && extfuse_is_own_node(args->nodeid) &&
	       !strcmp(args->in_args[0].value, ".");
}

static int extfuse_name_node(struct super_block *sb, u64 *nodeid)
{
	struct inode *inode, *node;
	int err;

	if (!extfuse_is_own_node(*nodeid))
		return 0;

	rcu_read_lock();
	inode = extfuse_find_node(sb, *nodeid);
	inode = inode ? igrab(inode) : NULL;
	rcu_read_unlock();
	if (!inode)
		return -ESTALE;

	/* Whoever makes the request holds @inode until the reply */
	node = extfuse_server_inode(inode);
	err = PTR_ERR_OR_ZERO(node);
	if (!err)
		*nodeid = get_node_id(node);
	iput(inode);
	return err;
}

/* Put the server's node ids in place of the kernel's, in a request that is sent */
int extfuse_name_nodes(struct super_block *sb, struct fuse_args *args)
{
	/* FUSE builds these on its stack, for this request alone */
	void *in = (void *)args->in_args[0].value;
	u64 *other = NULL;

	switch (args->opcode) {
	case FUSE_RENAME:
	case FUSE_RENAME2:
		other = &((struct fuse_rename_in *)in)->newdir;
		break;
	case FUSE_LINK:
		other = &((struct fuse_link_in *)in)->oldnodeid;
		break;
	case FUSE_COPY_FILE_RANGE:
		other = &((struct fuse_copy_file_range_in *)in)->nodeid_out;
		break;
	}
	return extfuse_name_node(sb, &args->nodeid) ?:
	       (other ? extfuse_name_node(sb, other) : 0);
}

static struct hlist_head *extfuse_parking_of(const struct inode *backing_inode)
{
	return &extfuse_parked[hash_ptr(backing_inode, HASH_BITS(extfuse_parked))];
}

/*
 * A server gives the same node for a name again, and so FUSE finds the inode that
 * still has an inotify watch.  Without the server, this table does.
 */
void extfuse_park(struct inode *inode, const struct qstr *name)
{
	struct fuse_inode *fi = get_fuse_inode(inode);

	if (!fi->extfuse_dentry)
		return;

	guard(spinlock)(&extfuse_parked_lock);
	fi->extfuse_name_hash = full_name_hash(NULL, name->name, name->len);
	if (hlist_unhashed(&fi->extfuse_parked))
		hlist_add_head(&fi->extfuse_parked,
			       extfuse_parking_of(d_inode(fi->extfuse_dentry)));
}

/* Get the inode that was parked under @name, if there is one */
struct inode *extfuse_unpark(struct super_block *sb, struct inode *backing_inode,
			     const struct qstr *name)
{
	struct hlist_head *head = extfuse_parking_of(backing_inode);
	struct fuse_inode *fi;
	u32 hash;

	if (likely(hlist_empty(head)))
		return NULL;

	hash = full_name_hash(NULL, name->name, name->len);
	guard(rcu)();
	spin_lock(&extfuse_parked_lock);
	hlist_for_each_entry(fi, head, extfuse_parked) {
		if (fi->inode.i_sb == sb && fi->extfuse_name_hash == hash &&
		    d_inode(fi->extfuse_dentry) == backing_inode) {
			hlist_del_init(&fi->extfuse_parked);
			break;
		}
	}
	spin_unlock(&extfuse_parked_lock);

	/* Only now, since extfuse_park() is called under i_lock */
	return fi ? igrab(&fi->inode) : NULL;
}

/* Before the backing goes */
void extfuse_node_evict(struct inode *inode)
{
	struct fuse_inode *fi = get_fuse_inode(inode);

	if (!hlist_unhashed_lockless(&fi->extfuse_parked)) {
		guard(spinlock)(&extfuse_parked_lock);
		hlist_del_init(&fi->extfuse_parked);
	}
	iput(fi->extfuse_node);
}
