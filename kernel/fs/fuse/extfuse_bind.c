// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: binding a connection to programs, and releasing it.
 */

#include "extfuse_i.h"

#include <linux/uaccess.h>

/* Bounds a ->release() that never stops asking for another turn */
#define EXTFUSE_RELEASE_TURNS	1000000
/* Before this the messages had other sizes; see fuse_adjust_compat() */
#define EXTFUSE_MIN_MINOR	12

void extfuse_conn_release(struct fuse_conn *fc)
{
	struct extfuse_conn *conn = fc->extfuse;
	struct extfuse_call call;
	int turn;

	if (!conn)
		return;

	extfuse_call_init(&call, conn, 0, 0);
	for (turn = 0; turn < EXTFUSE_RELEASE_TURNS; turn++) {
		if (extfuse_run(conn, release, &call, 0) != EXTFUSE_AGAIN)
			break;
		cond_resched();
	}
	extfuse_ops_put(conn);

	spin_lock(&conn->prune_lock);
	conn->released = true;
	spin_unlock(&conn->prune_lock);
	cancel_delayed_work_sync(&conn->prune_work);
	extfuse_watchers_stop(conn);
	extfuse_union_release(conn->layers);
	extfuse_conn_put(conn);
}

static void extfuse_limit_changes(struct extfuse_conn *conn, struct super_block *sb,
				  const struct path *dir)
{
	/* Their ids would need mapping, and their locks are of our own classes */
	if (is_idmapped_mnt(dir->mnt) || dir->dentry->d_sb->s_type == sb->s_type)
		conn->offers &= ~EXTFUSE_OFFERS_CHANGING;
}

static int extfuse_bind_dir(struct extfuse_conn *conn, struct inode *root,
			    const struct path *dir, const struct extfuse_tag *tag)
{
	struct super_block *backing_sb = dir->dentry->d_sb;
	struct fuse_conn *fc = conn->fc;
	int err;

	if (!d_can_lookup(dir->dentry) || !S_ISDIR(root->i_mode))
		return -ENOTDIR;
	/* The one would own the size, and the other take over our files */
	if (fc->writeback_cache || extfuse_uses_fuse_bpf(root))
		return -EOPNOTSUPP;
	/* A server that asked for passthrough has chosen its depth */
	conn->max_depth = root->i_sb->s_stack_depth ?: FILESYSTEM_MAX_STACK_DEPTH;
	if (backing_sb->s_stack_depth >= conn->max_depth)
		return -ELOOP;

	err = extfuse_conn_take_creds(conn) ?: extfuse_watch_bind(conn) ?:
	      extfuse_attach_root(conn, root, dir, tag);
	if (err)
		return err;

	extfuse_limit_changes(conn, root->i_sb, dir);
	/* It would replace the entries of the kernel's own inodes */
	if (extfuse_offers_nodes(conn))
		fc->do_readdirplus = 0;

	/* It was made before FUSE_INIT, and would take every walk out of RCU */
	if (fc->posix_acl) {
		root->i_acl = ACL_NOT_CACHED;
		root->i_default_acl = ACL_NOT_CACHED;
	}

	conn->backed = true;
	conn->gate_decides = conn->gated && !fc->default_permissions;
	conn->wb_err = errseq_sample(&backing_sb->s_wb_err);
	extfuse_super_bind(root->i_sb, backing_sb);
	/* The server does not see the opens that would have to truncate */
	fc->atomic_o_trunc = 0;
	return 0;
}

static int extfuse_bind_shown(struct extfuse_conn *conn, const struct path *dir,
			      const struct extfuse_tag *tag)
{
	/* A view is kept whatever the tag, and an ACL would overrule it */
	if (!(tag->flags & EXTFUSE_TAG_INHERIT) || !conn->fc->default_permissions ||
	    conn->fc->posix_acl)
		return -EINVAL;
	if (is_idmapped_mnt(dir->mnt))
		return -EOPNOTSUPP;

	conn->views = alloc_percpu(struct extfuse_views);
	return conn->views ? 0 : -ENOMEM;
}

static int extfuse_bind_backing(struct extfuse_conn *conn, struct inode *root,
				const struct extfuse_bind *bind)
{
	struct file *dir = fget_raw(bind->root_fd);
	int err = 0;

	if (!dir)
		return -EBADF;

	if (bind->flags & EXTFUSE_BIND_SHOWN)
		err = extfuse_bind_shown(conn, &dir->f_path, &bind->root_tag);
	err = err ?: extfuse_bind_dir(conn, root, &dir->f_path, &bind->root_tag);
	fput(dir);
	return err;
}

/*
 * Only between FSCONFIG_CMD_CREATE and fsmount(): nobody can be past the gate
 * yet, and no dentry or inode but the root has been set up.
 */
static bool extfuse_is_unused(struct super_block *sb)
{
	return list_empty(&sb->s_mounts) && list_is_singular(&sb->s_inodes) &&
	       !d_first_child(sb->s_root);
}

static int extfuse_bind_root(struct fuse_conn *fc, struct inode *root,
			     const struct extfuse_bind *bind)
{
	struct super_block *sb = root->i_sb;
	struct extfuse_conn *conn;
	int err;

	if (fc->extfuse || !extfuse_is_unused(sb))
		return -EBUSY;
	if (fc->minor < EXTFUSE_MIN_MINOR || fc->user_ns != &init_user_ns ||
	    extfuse_allows_idmap(sb))
		return -EOPNOTSUPP;
	if (bind->flags & EXTFUSE_BIND_NO_ACL && fc->posix_acl)
		return -EINVAL;

	conn = extfuse_conn_alloc(fc);
	if (!conn)
		return -ENOMEM;
	INIT_DELAYED_WORK(&conn->prune_work, extfuse_prune_work);
	extfuse_watchers_start(conn);
	memcpy(conn->data, bind->conn_data, sizeof(conn->data));

	err = extfuse_ops_get(conn, bind->name);
	if (err)
		goto out_put;

	/* An earlier server expects to see every name and every change */
	if (bind->version < 2 || !(bind->flags & EXTFUSE_BIND_BACKING))
		conn->offers = 0;

	if (bind->flags & EXTFUSE_BIND_BACKING)
		err = extfuse_bind_backing(conn, root, bind);
	else if (bind->flags & EXTFUSE_BIND_SHOWN || conn->gated ||
		 memchr_inv(&bind->root_tag, 0, sizeof(bind->root_tag)))
		err = -EINVAL;	/* tags come from the backing tree */
	if (err)
		goto out_put;

	if (bind->flags & EXTFUSE_BIND_NO_ACL)
		extfuse_refuse_acls(sb);

	/* Pairs with extfuse_dev_ioctl() */
	smp_store_release(&fc->extfuse, conn);
	extfuse_set_operations(root);
	if (conn->backed)
		extfuse_namei_bind(sb->s_root);
	return 0;

out_put:
	/* No work can have been queued, and waiting for it would need killsb */
	extfuse_ops_put(conn);
	extfuse_conn_put(conn);
	return err;
}

long extfuse_ioctl_bind(struct fuse_conn *fc, void __user *argp)
{
	struct extfuse_bind bind;
	struct inode *root;
	int err;

	/* As for passthrough: the server's open files become invisible */
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (copy_from_user(&bind, argp, sizeof(bind)))
		return -EFAULT;
	if (!bind.version || bind.version > EXTFUSE_VERSION)
		return -EPROTONOSUPPORT;
	if (bind.flags & ~(EXTFUSE_BIND_BACKING | EXTFUSE_BIND_NO_ACL | EXTFUSE_BIND_SHOWN) ||
	    bind.padding || !extfuse_tag_valid(&bind.root_tag))
		return -EINVAL;
	if (!READ_ONCE(fc->initialized))
		return -EAGAIN;
	/* Matches smp_wmb() in fuse_set_initialized() */
	smp_rmb();

	/* Keeps the super block alive, and a second binder out */
	guard(rwsem_write)(&fc->killsb);
	if (!fc->connected || fc->conn_error)
		return -ENOTCONN;
	root = fuse_ilookup(fc, FUSE_ROOT_ID, NULL);
	if (!root)
		return -ENOTCONN;

	err = extfuse_bind_root(fc, root, &bind);
	iput(root);
	return err;
}

static int extfuse_add_layer(struct extfuse_conn *conn, struct extfuse_union *un,
			     const struct path *root)
{
	struct super_block *backing_sb = root->dentry->d_sb;
	unsigned int i;

	if (!d_can_lookup(root->dentry))
		return -ENOTDIR;
	if (backing_sb->s_stack_depth >= conn->max_depth)
		return -ELOOP;
	/* A file's mount tells its layer */
	for (i = 0; i < un->count; i++) {
		if (un->layers[i].root.mnt == root->mnt)
			return -EINVAL;
	}

	path_get(root);
	un->layers[un->count].root = *root;
	un->layers[un->count++].wb_err = errseq_sample(&backing_sb->s_wb_err);
	return 0;
}

static int extfuse_make_union(struct extfuse_conn *conn, struct inode *root,
			      const struct extfuse_layers *layers)
{
	struct extfuse_backing *backing = extfuse_backing_get(root);
	struct extfuse_union *un;
	unsigned int i;
	int err;

	un = kzalloc(struct_size(un, layers, layers->count + 1), GFP_KERNEL);
	/* Tags follow the renames of one tree only */
	if (!(backing->place.tag.flags & EXTFUSE_TAG_INHERIT))
		err = -EINVAL;
	else
		err = un ? extfuse_add_layer(conn, un, &backing->path) : -ENOMEM;
	extfuse_backing_put(backing);

	for (i = 0; i < layers->count && !err; i++) {
		struct file *dir = fget_raw(layers->root_fds[i]);

		err = dir ? extfuse_add_layer(conn, un, &dir->f_path) : -EBADF;
		if (dir)
			fput(dir);
	}
	if (err) {
		extfuse_union_release(un);
		kfree(un);
		return err;
	}

	init_rwsem(&un->rename_sem);
	spin_lock_init(&un->lock);
	un->timeout = msecs_to_jiffies(layers->timeout_ms);
	extfuse_union_expire(un);
	for (i = 1; i < un->count; i++) {
		const struct path *layer = &un->layers[i].root;

		extfuse_limit_changes(conn, root->i_sb, layer);
		extfuse_super_bind(root->i_sb, layer->dentry->d_sb);
	}

	/* Any other operation would miss the twins */
	conn->offers &= EXTFUSE_OFFER(FUSE_LOOKUP) | EXTFUSE_OFFER(FUSE_SETATTR) |
			EXTFUSE_OFFER(FUSE_FALLOCATE);
	conn->layers = un;
	extfuse_namei_bind(root->i_sb->s_root);
	return 0;
}

long extfuse_ioctl_layers(struct extfuse_conn *conn, void __user *argp)
{
	struct extfuse_layers layers;
	struct inode *root;
	int err;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (copy_from_user(&layers, argp, sizeof(layers)))
		return -EFAULT;
	if (!layers.count || layers.count >= EXTFUSE_MAX_LAYERS || !conn->backed)
		return -EINVAL;
	if (conn->views)
		return -EOPNOTSUPP;

	guard(rwsem_write)(&conn->fc->killsb);
	root = fuse_ilookup(conn->fc, FUSE_ROOT_ID, NULL);
	if (!root)
		return -ENOTCONN;

	if (conn->layers || !extfuse_is_unused(root->i_sb))
		err = -EBUSY;
	else
		err = extfuse_make_union(conn, root, &layers);
	iput(root);
	return err;
}
