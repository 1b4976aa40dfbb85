// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: the ioctls on /dev/fuse.
 */

#include "extfuse_i.h"

#include <linux/uaccess.h>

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
	extfuse_conn_forget(conn);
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

static long extfuse_ioctl_fix(struct extfuse_conn *conn, u64 __user *argp)
{
	struct inode *inode;
	u64 nodeid;
	int err;

	if (copy_from_user(&nodeid, argp, sizeof(nodeid)))
		return -EFAULT;

	guard(rwsem_read)(&conn->fc->killsb);
	inode = fuse_ilookup(conn->fc, nodeid, NULL);
	if (!inode)
		return -ESTALE;

	err = extfuse_fix(inode);
	iput(inode);
	return err;
}

static struct dentry *extfuse_cached_child(struct inode *dir, const char *name)
{
	struct dentry *parent = d_find_any_alias(dir), *child;
	struct qstr qstr = QSTR_INIT(name, strlen(name));

	if (!parent)
		return NULL;

	qstr.hash = full_name_hash(parent, name, qstr.len);
	child = d_lookup(parent, &qstr);
	dput(parent);
	return child;
}

static int extfuse_find_child(struct fuse_conn *fc, struct extfuse_find *find)
{
	struct inode *dir, *inode = NULL;
	struct dentry *child;

	guard(rwsem_read)(&fc->killsb);
	dir = fuse_ilookup(fc, find->nodeid, NULL);
	if (!dir)
		return -ESTALE;

	child = extfuse_cached_child(dir, find->name);
	if (child)
		inode = d_inode(child);
	if (inode)
		find->nodeid = get_node_id(inode);
	dput(child);
	iput(dir);
	return inode ? 0 : -ENOENT;
}

static long extfuse_ioctl_find(struct extfuse_conn *conn,
			       struct extfuse_find __user *argp)
{
	struct extfuse_find find;

	if (copy_from_user(&find, argp, sizeof(find)))
		return -EFAULT;
	if (!memchr(find.name, '\0', sizeof(find.name)))
		return -ENAMETOOLONG;
	return extfuse_find_child(conn->fc, &find) ?:
	       (copy_to_user(argp, &find.nodeid, sizeof(find.nodeid)) ? -EFAULT : 0);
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
	case EXTFUSE_IOC_FIX:
		return conn ? extfuse_ioctl_fix(conn, argp) : -EPERM;
	case EXTFUSE_IOC_FIND:
		return conn ? extfuse_ioctl_find(conn, argp) : -EPERM;
	case EXTFUSE_IOC_LAYERS:
		return conn ? extfuse_ioctl_layers(conn, argp) : -EPERM;
	case EXTFUSE_IOC_LOG:
		return conn ? extfuse_ioctl_log(conn, argp) : -EPERM;
	default:
		return -ENOTTY;
	}
}
