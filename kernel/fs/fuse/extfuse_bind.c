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
	extfuse_conn_put(conn);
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
	if (backing_sb->s_stack_depth >=
	    (root->i_sb->s_stack_depth ?: FILESYSTEM_MAX_STACK_DEPTH))
		return -ELOOP;

	err = extfuse_conn_take_creds(conn) ?: extfuse_watch_bind(conn) ?:
	      extfuse_attach_root(conn, root, dir, tag);
	if (err)
		return err;

	/* Their ids would need mapping, and their locks are of our own classes */
	if (is_idmapped_mnt(dir->mnt) || backing_sb->s_type == root->i_sb->s_type)
		conn->offers &= ~EXTFUSE_OFFERS_CHANGING;
	/* It would replace the entries of the kernel's own inodes */
	if (extfuse_offers_nodes(conn))
		fc->do_readdirplus = 0;

	conn->backed = true;
	conn->gate_decides = conn->gated && !fc->default_permissions;
	conn->wb_err = errseq_sample(&backing_sb->s_wb_err);
	extfuse_super_bind(root->i_sb, backing_sb);
	/* The server does not see the opens that would have to truncate */
	fc->atomic_o_trunc = 0;
	return 0;
}

static int extfuse_bind_backing(struct extfuse_conn *conn, struct inode *root,
				const struct extfuse_bind *bind)
{
	struct file *dir = fget_raw(bind->root_fd);
	int err;

	if (!dir)
		return -EBADF;

	err = extfuse_bind_dir(conn, root, &dir->f_path, &bind->root_tag);
	fput(dir);
	return err;
}

static int extfuse_bind_root(struct fuse_conn *fc, struct inode *root,
			     const struct extfuse_bind *bind)
{
	struct super_block *sb = root->i_sb;
	struct extfuse_conn *conn;
	int err;

	/*
	 * Only between FSCONFIG_CMD_CREATE and fsmount(): nobody can be past
	 * the gate yet, and no dentry or inode but the root has been set up.
	 */
	if (fc->extfuse || !list_empty(&sb->s_mounts) ||
	    !list_is_singular(&sb->s_inodes) || d_first_child(sb->s_root))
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
	else if (conn->gated || memchr_inv(&bind->root_tag, 0, sizeof(bind->root_tag)))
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
	if (bind.flags & ~(EXTFUSE_BIND_BACKING | EXTFUSE_BIND_NO_ACL) ||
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
