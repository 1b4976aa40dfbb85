/* SPDX-License-Identifier: GPL-2.0 */
/*
 * ExtFUSE: declarations shared by its own files.
 */
#ifndef _FS_FUSE_EXTFUSE_I_H
#define _FS_FUSE_EXTFUSE_I_H

#include "extfuse.h"

#include <linux/bpf.h>
#include <linux/cred.h>
#include <uapi/linux/extfuse.h>

struct extfuse_counters {
	u64 served[EXTFUSE_OPCODES];
	u64 refused[EXTFUSE_OPCODES];
};

/* A connection that is bound to programs */
struct extfuse_conn {
	/* NULL once the programs are unregistered */
	const struct extfuse_ops __rcu *ops;
	u64 id;
	u64 data[EXTFUSE_CONN_WORDS];
	struct extfuse_counters __percpu *counters;
	struct fuse_conn *fc;
	bool gated;
	/* Audit descriptors; RCU, and changed under @control_lock */
	struct list_head auditors;

	/*
	 * Set if the inodes have backing inodes.  Holds the server's
	 * credentials, and stands for "passthrough" in every inode's io mode.
	 */
	struct fuse_backing *fb;

	/* Serializes ->control() */
	struct mutex control_lock;
	/* Entry in the list of bound connections */
	struct list_head entry;

	/* Protects @shrunk_dirs and @released */
	spinlock_t prune_lock;
	struct list_head shrunk_dirs;
	bool released;
	struct delayed_work prune_work;

	/* One for @fc, and one for each watch and audit descriptor */
	refcount_t count;
	struct rcu_head rcu;
};

struct extfuse_place {
	struct extfuse_tag tag;
	struct extfuse_tag parent_tag;
};

/*
 * An inode's backing dentry and its tag.  Only @stamp ever changes; for any
 * other change the whole object is replaced, so that RCU walk needs no lock.
 */
struct extfuse_backing {
	struct path path;
	/* The d_time of the FUSE dentry that was resolved to @path */
	unsigned long serial;
	/* d_seq of @path at that time: a rename or an unlink changes it */
	unsigned int seq;
	bool is_root;
	/*
	 * The root's or a graft's backing, which @path is below and @place is
	 * derived from.  NULL for those themselves.
	 */
	struct extfuse_backing *anchor;
	/* The extfuse_stamp() at which @place was last known to be true */
	atomic64_t stamp;
	struct extfuse_place place;
	refcount_t count;
	struct rcu_head rcu;
};

/* One run of a program.  It sees @ctx, and the rest through kfuncs only. */
struct extfuse_call {
	struct extfuse_ctx ctx;
	/* The name is @entry's, or else @name */
	struct dentry *entry;
	const struct qstr *name;
	const struct extfuse_control *control;
	const struct fuse_args *args;
	/* Where bpf_extfuse_write() puts up to @room bytes */
	void *result;
	u32 room;
	u32 written;
	bool has_result;
	bool has_reply;
	/* Audit only a refusal, since another call stands for the operation */
	bool quiet;
};

static inline struct extfuse_conn *extfuse_conn_of(struct inode *inode)
{
	return get_fuse_conn(inode)->extfuse;
}

static inline void extfuse_call_init(struct extfuse_call *call,
				     struct extfuse_conn *conn, u32 opcode,
				     u64 nodeid)
{
	const struct cred *cred = current_cred();
	int i;

	/* Bound connections are in the initial user namespace */
	*call = (struct extfuse_call) {
		.ctx.conn_id = conn->id,
		.ctx.nodeid = nodeid,
		.ctx.opcode = opcode,
		.ctx.uid = __kuid_val(cred->fsuid),
		.ctx.gid = __kgid_val(cred->fsgid),
	};
	for (i = 0; i < EXTFUSE_CONN_WORDS; i++)
		call->ctx.conn_data[i] = READ_ONCE(conn->data[i]);
}

static inline void extfuse_call_set_place(struct extfuse_call *call,
					  const struct extfuse_place *place,
					  umode_t mode)
{
	call->ctx.tag = place->tag;
	call->ctx.parent_tag = place->parent_tag;
	call->ctx.type = mode & S_IFMT;
}

/* Not every JIT gives trampolines a kCFI type */
static __always_inline __bpfcall int
extfuse_invoke(int (*prog)(struct extfuse_ctx *ctx), struct extfuse_call *call)
{
	return prog ? prog(&call->ctx) : EXTFUSE_SERVER;
}

/* Run a callback.  Gives @detached if the programs are gone. */
#define extfuse_run(conn, callback, call, detached) ({			\
	const struct extfuse_ops *__ops;				\
	int __ret;							\
									\
	rcu_read_lock();						\
	__ops = rcu_dereference((conn)->ops);				\
	__ret = __ops ? extfuse_invoke(__ops->callback, call) : (detached); \
	rcu_read_unlock();						\
	__ret;								\
})

static inline void extfuse_count_served(struct extfuse_conn *conn, u32 opcode)
{
	if (opcode < EXTFUSE_OPCODES)
		this_cpu_inc(conn->counters->served[opcode]);
}

static inline void extfuse_count_refused(struct extfuse_conn *conn, u32 opcode)
{
	if (opcode < EXTFUSE_OPCODES)
		this_cpu_inc(conn->counters->refused[opcode]);
}

/*
 * Changes with every rename on any file system.  The upper half changes about
 * once a minute, which is too soon for the sequence count to come round again.
 */
static inline u64 extfuse_stamp(void)
{
	return (u64)(jiffies / roundup_pow_of_two(32 * HZ)) << 32 |
	       read_seqbegin(&rename_lock);
}

static inline struct extfuse_backing *extfuse_backing_rcu(struct inode *inode)
{
	return rcu_dereference(get_fuse_inode(inode)->extfuse_backing);
}

static inline struct extfuse_backing *
extfuse_anchor_of(struct extfuse_backing *backing)
{
	return backing->anchor ?: backing;
}

static inline bool extfuse_backing_moved(const struct extfuse_backing *backing)
{
	return read_seqcount_retry(&backing->path.dentry->d_seq, backing->seq);
}

static inline bool extfuse_place_current(const struct extfuse_backing *backing,
					 u64 now)
{
	return atomic64_read(&backing->stamp) == now || backing->is_root;
}

static inline bool extfuse_tag_equal(const struct extfuse_tag *a,
				     const struct extfuse_tag *b)
{
	return a->id == b->id && a->kind == b->kind && a->flags == b->flags;
}

static inline bool extfuse_tag_valid(const struct extfuse_tag *tag)
{
	return !(tag->flags & ~EXTFUSE_TAG_INHERIT);
}

static inline struct file *extfuse_backing_file(struct file *file)
{
	return fuse_file_passthrough(file->private_data);
}

/* extfuse_audit.c */
long extfuse_ioctl_audit(struct extfuse_conn *conn, void __user *argp);
void extfuse_audit_event(struct inode *inode, struct dentry *entry, u32 opcode,
			 int error);

/* Report on @entry, or if that is NULL on @inode.  Does not sleep. */
static inline void extfuse_audit(struct extfuse_conn *conn, struct inode *inode,
				 struct dentry *entry, u32 opcode, int error)
{
	if (unlikely(!list_empty(&conn->auditors)))
		extfuse_audit_event(inode, entry, opcode, error);
}

/* extfuse_bpf.c */
int extfuse_bpf_init(void);
int extfuse_ops_get(struct extfuse_conn *conn, const char *name);
void extfuse_ops_put(struct extfuse_conn *conn);
int extfuse_read_name(const struct extfuse_call *call, u32 offset, void *buf,
		      u32 size);
int extfuse_errno(const struct extfuse_call *call, int verdict);

/* extfuse_conn.c */
void extfuse_conn_put(struct extfuse_conn *conn);

/* extfuse_request.c */
ssize_t extfuse_ask(struct inode *inode, unsigned int cmd,
		    const struct extfuse_call *call, void *answer, u32 size);
int extfuse_offer(struct inode *inode, u32 opcode, u32 flags,
		  const struct extfuse_place *place, struct extfuse_attr *attr);

/* extfuse_tag.c */
int extfuse_derive(struct inode *inode, struct dentry *entry,
		   const struct qstr *name, bool may_block,
		   struct extfuse_place *place);
int extfuse_get_place(struct inode *inode, u64 now, bool may_block,
		      struct extfuse_place *place);

/* extfuse_gate.c */
int extfuse_gate(struct inode *inode, struct extfuse_call *call,
		 bool may_block);
int extfuse_gate_inode(struct inode *inode, struct dentry *entry, u32 opcode,
		       u32 flags, bool may_block);
int extfuse_gate_found(struct inode *inode, struct dentry *entry);
int extfuse_gate_name(struct inode *dir, struct dentry *entry, u32 opcode,
		      umode_t mode, bool may_block);

/* extfuse_backing.c */
unsigned long extfuse_next_serial(void);
struct extfuse_backing *extfuse_backing_get(struct inode *inode);
struct extfuse_backing *extfuse_backing_of_node(struct super_block *sb,
						u64 nodeid);
void extfuse_backing_put(struct extfuse_backing *backing);
umode_t extfuse_backing_mode(struct inode *inode);
void extfuse_backing_retag(struct inode *inode, struct extfuse_backing *old,
			   const struct extfuse_place *place, u64 stamp);
int extfuse_attach_root(struct extfuse_conn *conn, struct inode *root,
			const struct path *path, const struct extfuse_tag *tag);
int extfuse_attach(struct inode *dir, const struct qstr *name,
		   struct inode *inode, unsigned long *serial);

/* extfuse_watch.c */
int extfuse_watch_init(void);
void extfuse_watch_cleanup(void);
int extfuse_watch_start(struct extfuse_conn *conn, struct inode *dir,
			struct inode *backing_dir);
void extfuse_watch_stop(struct inode *dir);
unsigned long extfuse_dir_version(struct inode *dir);
bool extfuse_listing_get(struct inode *dir);
void extfuse_listing_put(struct inode *dir);
void extfuse_prune_work(struct work_struct *work);

/* extfuse_namei.c */
extern struct dentry_operations extfuse_dentry_operations;
void extfuse_namei_init(void);
struct dentry *extfuse_lookup(struct inode *dir, struct dentry *entry,
			      unsigned int flags);

/* extfuse_inode.c */
void extfuse_inode_init(void);
void extfuse_set_operations(struct inode *inode);

/* extfuse_file.c */
extern struct file_operations extfuse_file_operations;
extern struct file_operations extfuse_dir_operations;
void extfuse_file_init(void);
void extfuse_sync_size(struct inode *inode, struct inode *backing_inode);

/* extfuse_io.c */
void extfuse_io_init(struct file_operations *backed);
void extfuse_served(struct file *file, u32 opcode);

/* extfuse_lock.c */
int extfuse_lock(struct file *file, int cmd, struct file_lock *fl);
int extfuse_flock(struct file *file, int cmd, struct file_lock *fl);
int extfuse_dir_flock(struct file *file, int cmd, struct file_lock *fl);

/* extfuse_serve.c */
bool extfuse_is_backable(const struct fuse_args *args);
bool extfuse_serve_backed(struct fuse_mount *fm, struct fuse_args *args,
			  ssize_t *ret);

#endif /* _FS_FUSE_EXTFUSE_I_H */
