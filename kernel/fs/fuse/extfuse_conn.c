// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: binding a connection to programs, and the other ioctls.
 */

#include "extfuse_i.h"

#include <linux/file.h>
#include <linux/uaccess.h>

/* Bounds a ->release() that never stops asking for another turn */
#define EXTFUSE_RELEASE_TURNS	1000000
/* Before this the messages had other sizes; see fuse_adjust_compat() */
#define EXTFUSE_MIN_MINOR	12

static atomic64_t extfuse_last_conn_id;

static struct extfuse_conn *extfuse_conn_alloc(struct fuse_conn *fc)
{
	struct extfuse_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);

	if (!conn)
		return NULL;

	conn->cpu = alloc_percpu(struct extfuse_cpu);
	if (!conn->cpu) {
		kfree(conn);
		return NULL;
	}
	conn->id = atomic64_inc_return(&extfuse_last_conn_id);
	conn->fc = fc;
	INIT_LIST_HEAD(&conn->auditors);
	mutex_init(&conn->control_lock);
	INIT_LIST_HEAD(&conn->entry);
	spin_lock_init(&conn->prune_lock);
	INIT_LIST_HEAD(&conn->shrunk_dirs);
	INIT_DELAYED_WORK(&conn->prune_work, extfuse_prune_work);
	extfuse_watchers_start(conn);
	refcount_set(&conn->count, 1);
	return conn;
}

static void extfuse_conn_free(struct rcu_head *rcu)
{
	struct extfuse_conn *conn = container_of(rcu, typeof(*conn), rcu);
	int cpu;

	for_each_possible_cpu(cpu)
		put_cred(per_cpu_ptr(conn->cpu, cpu)->cred);
	free_percpu(conn->cpu);
	kfree(conn);
}

void extfuse_conn_put(struct extfuse_conn *conn)
{
	/* An RCU walk can still be in a file system that was unmounted */
	if (refcount_dec_and_test(&conn->count))
		call_rcu(&conn->rcu, extfuse_conn_free);
}

static void extfuse_conn_destroy(struct extfuse_conn *conn)
{
	extfuse_ops_put(conn);
	spin_lock(&conn->prune_lock);
	conn->released = true;
	spin_unlock(&conn->prune_lock);
	cancel_delayed_work_sync(&conn->prune_work);
	extfuse_watchers_stop(conn);
	extfuse_conn_put(conn);
}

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
	extfuse_conn_destroy(conn);
}

static int extfuse_copy_creds(struct extfuse_conn *conn)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct cred *cred = prepare_creds();

		if (!cred)
			return -ENOMEM;
		per_cpu_ptr(conn->cpu, cpu)->cred = cred;
	}
	return 0;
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

	err = extfuse_copy_creds(conn) ?:
	      extfuse_attach_root(conn, root, dir, tag);
	if (err)
		return err;

	conn->backed = true;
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

	conn = extfuse_conn_alloc(fc);
	if (!conn)
		return -ENOMEM;
	memcpy(conn->data, bind->conn_data, sizeof(conn->data));

	err = extfuse_ops_get(conn, bind->name);
	if (err)
		goto out_destroy;

	if (bind->flags & EXTFUSE_BIND_BACKING)
		err = extfuse_bind_backing(conn, root, bind);
	else if (conn->gated || memchr_inv(&bind->root_tag, 0, sizeof(bind->root_tag)))
		err = -EINVAL;	/* tags come from the backing tree */
	if (err)
		goto out_destroy;

	/* Pairs with extfuse_dev_ioctl() */
	smp_store_release(&fc->extfuse, conn);
	extfuse_set_operations(root);
	if (conn->backed)
		extfuse_namei_bind(sb->s_root);
	return 0;

out_destroy:
	extfuse_conn_destroy(conn);
	return err;
}

static long extfuse_ioctl_bind(struct fuse_conn *fc, void __user *argp)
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
	if (bind.flags & ~EXTFUSE_BIND_BACKING || bind.padding ||
	    !extfuse_tag_valid(&bind.root_tag))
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

static long extfuse_ioctl_control(struct extfuse_conn *conn, void __user *argp)
{
	struct extfuse_control control;
	u64 data[EXTFUSE_CONN_WORDS];
	struct extfuse_call call;
	int verdict, i;

	if (copy_from_user(&control, argp, sizeof(control)))
		return -EFAULT;
	if (control.size > sizeof(control.message) || control.padding)
		return -EINVAL;

	mutex_lock(&conn->control_lock);
	extfuse_call_init(&call, conn, 0, 0);
	call.control = &control;
	call.result = data;
	call.room = sizeof(data);
	verdict = extfuse_run(conn, control, &call, -ENOLINK);

	/* Also on an error, which the programs may need to remember */
	for (i = 0; i < call.written / sizeof(*data); i++)
		WRITE_ONCE(conn->data[i], data[i]);
	mutex_unlock(&conn->control_lock);

	extfuse_watchers_rejudge(conn);

	if (verdict == EXTFUSE_SERVER)
		return -EOPNOTSUPP;
	return verdict == EXTFUSE_DONE ? 0 : extfuse_errno(&call, verdict);
}

static struct file *extfuse_open_path(const struct path *path, u32 flags)
{
	struct inode *inode = d_inode(path->dentry);
	int err;

	if (flags != O_PATH) {
		if (!S_ISREG(inode->i_mode) &&
		    !(S_ISDIR(inode->i_mode) && flags == O_RDONLY))
			return ERR_PTR(-EINVAL);
		if (flags != O_RDONLY && IS_APPEND(inode))
			return ERR_PTR(-EPERM);

		err = inode_permission(extfuse_idmap_of(path), inode,
				       MAY_OPEN | ACC_MODE(flags));
		if (err)
			return ERR_PTR(err);
	}
	return dentry_open(path, flags | O_LARGEFILE, current_cred());
}

static long extfuse_ioctl_open(struct extfuse_conn *conn, void __user *argp)
{
	struct extfuse_backing *backing = NULL;
	struct fuse_conn *fc = conn->fc;
	struct extfuse_open open;
	struct fuse_mount *fm;
	struct file *file;
	int fd;

	if (copy_from_user(&open, argp, sizeof(open)))
		return -EFAULT;
	if ((open.flags != O_PATH && open.flags > O_RDWR) || open.padding)
		return -EINVAL;

	down_read(&fc->killsb);
	list_for_each_entry(fm, &fc->mounts, fc_entry) {
		if (fm->sb && !backing)
			backing = extfuse_backing_of_node(fm->sb, open.nodeid);
	}
	up_read(&fc->killsb);
	if (!backing)
		return -ESTALE;

	file = extfuse_open_path(&backing->path, open.flags);
	extfuse_backing_put(backing);
	if (IS_ERR(file))
		return PTR_ERR(file);

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(file);
	else
		fd_install(fd, file);
	return fd;
}

static long extfuse_ioctl_stats(struct extfuse_conn *conn, void __user *argp)
{
	struct extfuse_stats *stats = kzalloc(sizeof(*stats), GFP_KERNEL);
	int cpu, i, err;

	if (!stats)
		return -ENOMEM;

	if (!rcu_access_pointer(conn->ops))
		stats->flags |= EXTFUSE_STATS_DETACHED;
	for_each_possible_cpu(cpu) {
		struct extfuse_cpu *c = per_cpu_ptr(conn->cpu, cpu);

		for (i = 0; i < EXTFUSE_OPCODES; i++) {
			stats->served[i] += READ_ONCE(c->served[i]);
			stats->refused[i] += READ_ONCE(c->refused[i]);
		}
	}
	err = copy_to_user(argp, stats, sizeof(*stats)) ? -EFAULT : 0;
	kfree(stats);
	return err;
}

long extfuse_dev_ioctl(struct fuse_dev *fud, unsigned int cmd,
		       void __user *argp)
{
	/* Pairs with extfuse_bind_root() */
	struct extfuse_conn *conn = fud ? smp_load_acquire(&fud->fc->extfuse) :
					  NULL;

	switch (cmd) {
	case EXTFUSE_IOC_BIND:
		return fud ? extfuse_ioctl_bind(fud->fc, argp) : -EPERM;
	case EXTFUSE_IOC_CONTROL:
		return conn ? extfuse_ioctl_control(conn, argp) : -EPERM;
	case EXTFUSE_IOC_OPEN:
		return conn ? extfuse_ioctl_open(conn, argp) : -EPERM;
	case EXTFUSE_IOC_STATS:
		return conn ? extfuse_ioctl_stats(conn, argp) : -EPERM;
	case EXTFUSE_IOC_AUDIT:
		return conn ? extfuse_ioctl_audit(conn, argp) : -EPERM;
	default:
		return -ENOTTY;
	}
}

/* FUSE works without us: if this fails, no programs can be registered */
void __init extfuse_init(void)
{
	int err;

	BUILD_BUG_ON(EXTFUSE_IOC_MAGIC != FUSE_DEV_IOC_MAGIC);

	extfuse_super_init();
	extfuse_namei_init();
	extfuse_inode_init();
	extfuse_file_init();

	err = extfuse_watch_init() ?: extfuse_watchers_init() ?:
	      extfuse_bpf_init();
	if (err)
		pr_warn("extfuse: unavailable, error %d\n", err);
}

void extfuse_cleanup(void)
{
	extfuse_watchers_cleanup();
	extfuse_watch_cleanup();
}
