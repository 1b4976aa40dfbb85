// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: a stream of the operations that the server may never see.
 *
 * This is a descriptor and not a BPF ring buffer, whose reader needs write
 * access to a map.  Closing the descriptor ends the recording.
 */

#include "extfuse_i.h"

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/kfifo.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#define EXTFUSE_AUDIT_QUEUE	SZ_256K

struct extfuse_auditor {
	struct list_head entry;
	struct extfuse_conn *conn;
	u32 uid;
	bool full;
	/* What it logs.  Zero if it audits. */
	u64 opcodes;
	wait_queue_head_t wait;

	/* Protects the writing end of @queue, and all from there to @last */
	spinlock_t lock;
	DECLARE_KFIFO_PTR(queue, char);
	u64 dropped;
	char path[PATH_MAX];
	/* What is in @path, since a file's events come in runs */
	struct {
		const struct dentry *entry;
		/* Its d_time, which tells it from a later one at that address */
		unsigned long serial;
		u64 stamp;
		const char *path;
		u32 len;
	} last;

	/* Protects the reading end of @queue */
	struct mutex read_lock;
	char buffer[];
};

/* Returns false if there was no room */
static bool extfuse_audit_queue(struct extfuse_auditor *auditor,
				struct extfuse_event *event, const char *path)
{
	lockdep_assert_held(&auditor->lock);
	if (kfifo_avail(&auditor->queue) < sizeof(*event) + event->path_len)
		return false;

	event->dropped = auditor->dropped;
	auditor->dropped = 0;
	kfifo_in(&auditor->queue, (char *)event, sizeof(*event));
	kfifo_in(&auditor->queue, path, event->path_len);
	return true;
}

/* The inode may be one that RCU walk has found, and so be on its way out */
static struct dentry *extfuse_alias_rcu(struct inode *inode)
{
	guard(spinlock)(&inode->i_lock);
	if (inode->i_state & I_FREEING)
		return NULL;
	return hlist_entry_safe(inode->i_dentry.first, struct dentry,
				d_u.d_alias);
}

/* The path of @entry, followed by @name if that is set.  Empty if too long. */
static const char *extfuse_audit_path(char *buf, struct dentry *entry,
				      const struct qstr *name)
{
	int room = PATH_MAX - (name ? name->len + 1 : 0);
	char *path = entry ? dentry_path_raw(entry, buf, room) : NULL;

	if (IS_ERR_OR_NULL(path))
		return "";
	if (!name)
		return path;

	/* The path ends where the room does */
	buf[room - 1] = '/';
	memcpy(buf + room, name->name, name->len);
	buf[PATH_MAX - 1] = '\0';
	return IS_ROOT(entry) ? path + 1 : path;
}

static void extfuse_find_path(struct extfuse_auditor *auditor, struct dentry *entry,
			      const struct qstr *name)
{
	unsigned long serial = 0;
	u64 stamp = extfuse_stamp();

	if (entry && !name && d_really_is_positive(entry))
		serial = READ_ONCE(entry->d_time);
	if (serial && auditor->last.serial == serial && auditor->last.entry == entry &&
	    auditor->last.stamp == stamp)
		return;

	auditor->last.entry = entry;
	auditor->last.serial = serial;
	auditor->last.stamp = stamp;
	auditor->last.path = extfuse_audit_path(auditor->path, entry, name);
	/* Unless it is empty, it ends where the buffer does */
	auditor->last.len = *auditor->last.path ?
			    auditor->path + PATH_MAX - 1 - auditor->last.path : 0;
}

static void extfuse_record(struct inode *inode, struct dentry *entry,
			   const struct qstr *name, u32 opcode, int error, bool for_log)
{
	struct fuse_conn *fc = get_fuse_conn_super(entry ? entry->d_sb : inode->i_sb);
	struct extfuse_auditor *auditor;
	struct extfuse_event event = {
		.time = ktime_get_real_ns(),
		.opcode = opcode,
		.uid = __kuid_val(current_fsuid()),
		.error = error,
	};

	guard(rcu)();
	if (!READ_ONCE(fc->connected))
		return;

	event.pid = task_tgid_nr_ns(current, fc->pid_ns);
	entry = entry ?: extfuse_alias_rcu(inode);
	list_for_each_entry_rcu(auditor, &fc->extfuse->auditors, entry) {
		if (auditor->uid != event.uid &&
		    auditor->uid != EXTFUSE_AUDIT_ANY_UID)
			continue;
		if (for_log ? !(auditor->opcodes & BIT_ULL(opcode)) :
			      auditor->opcodes || (!error && !auditor->full))
			continue;

		spin_lock(&auditor->lock);
		extfuse_find_path(auditor, entry, name);
		event.path_len = auditor->last.len;
		if (!extfuse_audit_queue(auditor, &event, auditor->last.path))
			auditor->dropped++;
		spin_unlock(&auditor->lock);
		if (wq_has_sleeper(&auditor->wait))
			wake_up_interruptible(&auditor->wait);
	}
}

/* Report on @entry, or else on @inode or on @name in it.  Does not sleep. */
void extfuse_audit_event(struct inode *inode, struct dentry *entry,
			 const struct qstr *name, u32 opcode, int error)
{
	extfuse_record(inode, entry, name, opcode, error, false);
}

void extfuse_log_event(struct inode *inode, struct dentry *entry, u32 opcode,
		       int error)
{
	extfuse_record(inode, entry, NULL, opcode, error, true);
}

static void extfuse_update_logged(struct extfuse_conn *conn)
{
	struct extfuse_auditor *auditor;
	u64 logged = 0;

	lockdep_assert_held(&conn->control_lock);
	list_for_each_entry(auditor, &conn->auditors, entry)
		logged |= auditor->opcodes;
	WRITE_ONCE(conn->logged, logged);
}

/* Whole events are queued, so this many bytes end on an event's boundary */
static unsigned int extfuse_audit_pending(struct extfuse_auditor *auditor)
{
	struct extfuse_event marker = { .time = ktime_get_real_ns() };

	guard(spinlock)(&auditor->lock);
	/* Without this, the last losses would wait for the next event */
	if (auditor->dropped)
		extfuse_audit_queue(auditor, &marker, "");
	return kfifo_len(&auditor->queue);
}

/* A stream of bytes: a short buffer splits an event between two reads */
static ssize_t extfuse_audit_read(struct file *file, char __user *buf,
				  size_t size, loff_t *pos)
{
	struct extfuse_auditor *auditor = file->private_data;
	unsigned int copied;

	guard(mutex)(&auditor->read_lock);
	size = min_t(size_t, size, extfuse_audit_pending(auditor));
	if (!size)
		return -EAGAIN;
	return kfifo_to_user(&auditor->queue, buf, size, &copied) ?: (ssize_t)copied;
}

static __poll_t extfuse_audit_poll(struct file *file, poll_table *wait)
{
	struct extfuse_auditor *auditor = file->private_data;

	poll_wait(file, &auditor->wait, wait);
	return extfuse_audit_pending(auditor) ? EPOLLIN | EPOLLRDNORM : 0;
}

static int extfuse_audit_release(struct inode *inode, struct file *file)
{
	struct extfuse_auditor *auditor = file->private_data;
	struct extfuse_conn *conn = auditor->conn;

	mutex_lock(&conn->control_lock);
	list_del_rcu(&auditor->entry);
	if (auditor->full)
		atomic_dec(&conn->full_auditors);
	extfuse_update_logged(conn);
	mutex_unlock(&conn->control_lock);
	synchronize_rcu();

	extfuse_conn_put(conn);
	kvfree(auditor);
	return 0;
}

static const struct file_operations extfuse_audit_operations = {
	.owner		= THIS_MODULE,
	.read		= extfuse_audit_read,
	.poll		= extfuse_audit_poll,
	.release	= extfuse_audit_release,
};

static int extfuse_auditor_open(struct extfuse_conn *conn,
				const struct extfuse_log *log, bool full)
{
	u32 size = rounddown_pow_of_two(log->queue_size);
	struct extfuse_auditor *auditor;
	int fd;

	auditor = kvzalloc(struct_size(auditor, buffer, size), GFP_KERNEL_ACCOUNT);
	if (!auditor)
		return -ENOMEM;

	auditor->conn = conn;
	auditor->uid = log->uid;
	auditor->opcodes = log->opcodes;
	auditor->full = full;
	init_waitqueue_head(&auditor->wait);
	spin_lock_init(&auditor->lock);
	mutex_init(&auditor->read_lock);
	fd = kfifo_init(&auditor->queue, auditor->buffer, size);

	/* Another thread can close the descriptor at once; it waits for this */
	guard(mutex)(&conn->control_lock);
	if (!fd)
		fd = anon_inode_getfd("[extfuse-audit]", &extfuse_audit_operations,
				      auditor, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0) {
		kvfree(auditor);
		return fd;
	}
	refcount_inc(&conn->count);
	list_add_rcu(&auditor->entry, &conn->auditors);
	if (auditor->full)
		atomic_inc(&conn->full_auditors);
	extfuse_update_logged(conn);
	return fd;
}

long extfuse_ioctl_audit(struct extfuse_conn *conn, void __user *argp)
{
	struct extfuse_log log = { .queue_size = EXTFUSE_AUDIT_QUEUE };
	struct extfuse_audit audit;

	if (copy_from_user(&audit, argp, sizeof(audit)))
		return -EFAULT;
	if (audit.flags & ~EXTFUSE_AUDIT_REFUSALS)
		return -EINVAL;

	log.uid = audit.uid;
	return extfuse_auditor_open(conn, &log, !(audit.flags & EXTFUSE_AUDIT_REFUSALS));
}

long extfuse_ioctl_log(struct extfuse_conn *conn, void __user *argp)
{
	struct extfuse_log log;

	if (copy_from_user(&log, argp, sizeof(log)))
		return -EFAULT;
	if (!log.opcodes || log.opcodes & ~EXTFUSE_LOGGABLE ||
	    log.queue_size < EXTFUSE_LOG_MIN || log.queue_size > EXTFUSE_LOG_MAX)
		return -EINVAL;
	return extfuse_auditor_open(conn, &log, false);
}
