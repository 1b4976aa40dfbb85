/* SPDX-License-Identifier: GPL-2.0 */
/*
 * ExtFUSE: declarations shared by its own files.
 */
#ifndef _FS_FUSE_EXTFUSE_I_H
#define _FS_FUSE_EXTFUSE_I_H

#include "extfuse.h"
#include "extfuse_compat.h"

#include <linux/cred.h>
#include <linux/hash.h>
#include <linux/tracepoint-defs.h>
#include <uapi/linux/extfuse.h>

DECLARE_TRACEPOINT(extfuse_gate);

/* Levels of the backing tree whose renames are followed one by one */
#define EXTFUSE_MAX_DEPTH	20
#define EXTFUSE_SCREENED_SETS	64
#define EXTFUSE_KEPT_BITS	6
#define EXTFUSE_VIEW_BITS	5
/* Levels that EXTFUSE_SRC_BRANCH climbs */
#define EXTFUSE_MAX_BRANCH	64

#define EXTFUSE_OFFERS_READING	(EXTFUSE_OFFER(FUSE_LOOKUP) |		\
				 EXTFUSE_OFFER(FUSE_READDIR) |		\
				 EXTFUSE_OFFER(FUSE_FSYNCDIR) |		\
				 EXTFUSE_OFFER(FUSE_STATFS))
#define EXTFUSE_OFFERS_CHANGING	(EXTFUSE_OFFER(FUSE_MKNOD) |		\
				 EXTFUSE_OFFER(FUSE_MKDIR) |		\
				 EXTFUSE_OFFER(FUSE_UNLINK) |		\
				 EXTFUSE_OFFER(FUSE_RMDIR) |		\
				 EXTFUSE_OFFER(FUSE_RENAME) |		\
				 EXTFUSE_OFFER(FUSE_SETATTR) |		\
				 EXTFUSE_OFFER(FUSE_FALLOCATE))

/* In place of zero or an errno: nothing was done, and the server is to do it */
#define EXTFUSE_DECLINED	1

struct extfuse_place {
	struct extfuse_tag tag;
	struct extfuse_tag parent_tag;
	/* Levels below the directory from which @tag is inherited, if it is */
	unsigned int depth;
};

/* A verdict with EXTFUSE_KEEP, and all that it can rest on */
struct extfuse_kept {
	u64 generation;
	u64 who;
	u64 what;
	struct extfuse_tag tag;
	struct extfuse_tag parent_tag;
	int verdict;
};

/* Keeps the callers on different CPUs off each other's cache lines */
struct extfuse_cpu {
	/* In pairs, the newer first.  Used with preemption off. */
	struct extfuse_kept kept[1 << EXTFUSE_KEPT_BITS][2];
	/* A copy of the server's credentials, whose use counts references */
	const struct cred *cred;
	/* Another, with the fsuid and fsgid of the last file that was made */
	const struct cred *maker;
	/* See extfuse_d_hash().  In pairs, so that two names of a path can collide. */
	unsigned long screened[EXTFUSE_SCREENED_SETS][2];
	u64 served[EXTFUSE_OPCODES];
	u64 refused[EXTFUSE_OPCODES];
};

/* What the programs show to a caller, and all that this can rest on */
struct extfuse_view {
	u64 generation;
	u64 who;
	/* Of the backing inode */
	u64 owner;
	u32 mode;
	struct extfuse_attr shown;
};

/* For each CPU, as extfuse_cpu.kept */
struct extfuse_views {
	struct extfuse_view pairs[1 << EXTFUSE_VIEW_BITS][2];
};

struct extfuse_union {
	/* Keeps lookups out while the server moves a directory, layer by layer */
	struct rw_semaphore rename_sem;
	/* Serializes the writing of @epoch and @expires */
	spinlock_t lock;
	/* Entries, misses and listings with an older serial are out of date */
	unsigned long epoch;
	/* In jiffies */
	unsigned long expires;
	unsigned long timeout;
	unsigned int count;
	struct extfuse_layer {
		/* Each has a mount of its own */
		struct path root;
		/* As extfuse_conn.wb_err */
		errseq_t wb_err;
	} layers[];
};

/* A connection that is bound to programs */
struct extfuse_conn {
	/* NULL once the programs are unregistered */
	const struct extfuse_ops __rcu *ops;
	u64 id;
	u64 data[EXTFUSE_CONN_WORDS];
	struct extfuse_cpu __percpu *cpu;
	struct fuse_conn *fc;
	/* Of the verdicts that are kept; see extfuse_conn_forget() */
	atomic64_t generation;
	/* The programs' EXTFUSE_VERSION */
	u32 version;
	/* Those of their offers that this connection can make */
	u64 offers;
	bool gated;
	/* Gated, and with no check of FUSE's own on a directory search */
	bool gate_decides;
	/* The inodes have backing inodes */
	bool backed;
	/* Audit descriptors; RCU, and changed under @control_lock */
	struct list_head auditors;
	/* How many of them also record what is allowed */
	atomic_t full_auditors;
	/* The opcodes that any of them logs */
	u64 logged;
	/* Only with EXTFUSE_BIND_SHOWN */
	struct extfuse_views __percpu *views;
	/* Only for a union.  Set before the first mount. */
	struct extfuse_union *layers;

	/* Serializes ->control() */
	struct mutex control_lock;
	/* Entry in the list of bound connections */
	struct list_head entry;

	/* Of struct extfuse_mark */
	struct fsnotify_group *group;
	/* Serializes finding, adding and removing those */
	struct mutex marks_lock;

	/* Protects @shrunk_dirs and @released */
	spinlock_t prune_lock;
	struct list_head shrunk_dirs;
	bool released;
	struct delayed_work prune_work;

	/* Of struct extfuse_watcher, and two ways to judge them again */
	struct xarray watchers;
	struct delayed_work rejudge_soon;
	struct delayed_work rejudge_later;

	/* The stack depth that a backing file system must be below */
	int max_depth;

	/* Counts up from EXTFUSE_FIRST_OWN_NODE */
	atomic64_t own_nodes;

	/* The last writeback error of the backing file system that was passed on */
	errseq_t wb_err;

	/* One for @fc, and one for each mark and audit descriptor */
	refcount_t count;
	struct rcu_head rcu;
};

/* Shows whether a backing dentry is still where its tags were derived */
struct extfuse_ancestry {
	/* The entries of @seqs, or one more than fit if the dentry is too deep */
	unsigned int depth;
	/* d_seq of the dentry, of its parent, and so on to below the anchor */
	unsigned int seqs[EXTFUSE_MAX_DEPTH];
	/* Only if it is too deep: an extfuse_stamp() from before the derivation */
	u64 stamp;
};

/*
 * An inode's backing dentry and its tag.  For any change the whole object is
 * replaced, so that RCU walk needs no lock.
 */
struct extfuse_backing {
	struct path path;
	/* The d_time of the FUSE dentry that was resolved to @path */
	unsigned long serial;
	/* d_seq of @path at that time: a rename or an unlink changes it */
	unsigned int seq;
	refcount_t count;
	/*
	 * The root's or a graft's backing, which @path is below and @place is
	 * derived from.  NULL for those themselves.
	 */
	struct extfuse_backing *anchor;
	struct extfuse_place place;
	struct extfuse_ancestry ancestry;
	struct rcu_head rcu;
};

/* One run of a program.  It sees @ctx, and the rest through kfuncs only. */
struct extfuse_call {
	struct extfuse_ctx ctx;
	/* The name is @entry's, or else @name */
	struct dentry *entry;
	const struct qstr *name;
	/* In an offer on a name, the directory */
	const struct extfuse_backing *dir;
	/* For EXTFUSE_SRC_BACKING */
	const struct extfuse_attr *real;
	const struct extfuse_control *control;
	const struct fuse_args *args;
	/* Where bpf_extfuse_write() puts up to @room bytes */
	void *result;
	u32 room;
	u32 written;
	bool has_result;
	bool has_reply;
	/* The connection's, from before anything was read for the program */
	u64 generation;
	/* The program has looked at more than @ctx, so its verdict is not kept */
	bool particular;
	/* An offer was taken with EXTFUSE_KEEP */
	bool keep;
	/* Audit only a refusal, since another call stands for the operation */
	bool quiet;
};

static inline struct extfuse_conn *extfuse_conn_of(struct inode *inode)
{
	return get_fuse_conn(inode)->extfuse;
}

static inline bool extfuse_offers(const struct extfuse_conn *conn, u32 opcode)
{
	return conn->offers & EXTFUSE_OFFER(opcode);
}

static inline bool extfuse_offers_nodes(const struct extfuse_conn *conn)
{
	return conn->offers & (EXTFUSE_OFFER(FUSE_LOOKUP) |
			       EXTFUSE_OFFER(FUSE_MKNOD) | EXTFUSE_OFFER(FUSE_MKDIR));
}

static inline bool extfuse_is_own_node(u64 nodeid)
{
	return nodeid >= EXTFUSE_FIRST_OWN_NODE;
}

/* Whether the kernel made @inode without the server */
static inline bool extfuse_is_own(struct inode *inode)
{
	return extfuse_offers_nodes(extfuse_conn_of(inode)) &&
	       extfuse_is_own_node(get_node_id(inode));
}

static inline const struct cred *extfuse_server_cred(struct inode *inode)
{
	return this_cpu_read(extfuse_conn_of(inode)->cpu->cred);
}

/* For whatever is done in the backing tree.  Ends with revert_creds(). */
static inline const struct cred *extfuse_act_as_server(struct inode *inode)
{
	return override_creds(extfuse_server_cred(inode));
}

/* Sets every byte of @call */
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
		/* Pairs with extfuse_conn_forget() */
		.generation = atomic64_read_acquire(&conn->generation),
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
		this_cpu_inc(conn->cpu->served[opcode]);
}

static inline void extfuse_count_refused(struct extfuse_conn *conn, u32 opcode)
{
	if (opcode < EXTFUSE_OPCODES)
		this_cpu_inc(conn->cpu->refused[opcode]);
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

/* The shortest readers use rcu_read_lock_sched(), which takes no call */
static inline struct extfuse_backing *extfuse_backing_rcu(struct inode *inode)
{
	return rcu_dereference_check(get_fuse_inode(inode)->extfuse_backing,
				     rcu_read_lock_sched_held());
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

/*
 * Under rcu_read_lock().  No barrier is needed: a rename that this can miss has
 * not returned yet.
 */
static inline bool extfuse_ancestry_current(const struct extfuse_ancestry *ancestry,
					    const struct dentry *dentry)
{
	unsigned int i, depth = ancestry->depth;

	if (unlikely(depth > EXTFUSE_MAX_DEPTH))
		return ancestry->stamp == extfuse_stamp();

	for (i = 0; i < depth; i++) {
		if (READ_ONCE(dentry->d_seq.seqcount.sequence) != ancestry->seqs[i])
			return false;
		dentry = READ_ONCE(dentry->d_parent);
	}
	return true;
}

static inline bool extfuse_place_current(const struct extfuse_backing *backing)
{
	return extfuse_ancestry_current(&backing->ancestry, backing->path.dentry);
}

static inline bool extfuse_tag_equal(const struct extfuse_tag *a,
				     const struct extfuse_tag *b)
{
	return !((a->id ^ b->id) | (a->kind ^ b->kind) | (a->flags ^ b->flags));
}

static inline bool extfuse_tag_valid(const struct extfuse_tag *tag)
{
	return !(tag->flags & ~EXTFUSE_TAG_INHERIT);
}

static inline u64 extfuse_who(u32 uid, u32 gid)
{
	return (u64)gid << 32 | uid;
}

/* What EXTFUSE_SRC_BACKING gives */
static inline struct extfuse_attr extfuse_attr_of(u32 uid, u32 gid, umode_t mode)
{
	return (struct extfuse_attr) {
		.valid = EXTFUSE_ATTR_UID | EXTFUSE_ATTR_GID | EXTFUSE_ATTR_MODE,
		.uid = uid,
		.gid = gid,
		.mode = mode & S_IALLUGO,
	};
}

/* @mode has the type too */
static inline u64 extfuse_what(u32 opcode, u32 flags, umode_t mode)
{
	return (u64)mode << 32 | flags << 8 | opcode;
}

static __always_inline struct extfuse_kept *
extfuse_kept_pair(struct extfuse_conn *conn, const struct extfuse_tag *tag,
		  u64 who, u64 what)
{
	u64 key = (tag->id ^ who) * GOLDEN_RATIO_64 + what + ((u64)tag->kind << 20);

	return this_cpu_ptr(conn->cpu)->kept[hash_64(key, EXTFUSE_KEPT_BITS)];
}

/* The verdict that the caller lately got in this context, or zero */
static __always_inline int extfuse_recall(struct extfuse_conn *conn,
					  const struct extfuse_tag *tag,
					  const struct extfuse_tag *parent_tag,
					  u64 what)
{
	const struct cred *cred = current_cred();
	u64 who = extfuse_who(__kuid_val(cred->fsuid), __kgid_val(cred->fsgid));
	const struct extfuse_kept *kept;
	int i, verdict = 0;

	preempt_disable();
	kept = extfuse_kept_pair(conn, tag, who, what);
	for (i = 0; i < 2; i++, kept++) {
		if (kept->what == what && kept->who == who &&
		    extfuse_tag_equal(&kept->tag, tag) &&
		    extfuse_tag_equal(&kept->parent_tag, parent_tag) &&
		    kept->generation == atomic64_read(&conn->generation)) {
			verdict = kept->verdict;
			break;
		}
	}
	preempt_enable();
	return likely(READ_ONCE(conn->fc->connected)) ? verdict : 0;
}

/* Take EXTFUSE_KEEP off @verdict, and return whether it was there */
static inline bool extfuse_take_keep(struct extfuse_conn *conn, int *verdict)
{
	if (*verdict < 0 || !(*verdict & EXTFUSE_KEEP) || conn->version < 2)
		return false;

	*verdict &= ~EXTFUSE_KEEP;
	return true;
}

/* The type, and the permission bits that the backing inode has.  Under RCU. */
static inline umode_t extfuse_mode_of(const struct inode *inode,
				      const struct extfuse_backing *backing)
{
	/* RCU walk can come upon an inode that is being evicted */
	const struct inode *real = d_inode_rcu(backing->path.dentry);

	return (inode->i_mode & S_IFMT) |
	       (real ? READ_ONCE(real->i_mode) & S_IALLUGO : 0);
}

/* Bound connections are in the initial user namespace, which has every process */
static inline bool extfuse_allows_caller(struct fuse_conn *fc)
{
	return likely(fc->allow_other) || fuse_allow_current_process(fc);
}

static inline struct file *extfuse_backing_file(struct file *file)
{
	return ((struct fuse_file *)file->private_data)->extfuse_backing;
}

/* From here on, a file uses only the files that are named before it */

/* Layer 1: the objects, and the programs */

/* extfuse_conn.c */
struct extfuse_conn *extfuse_conn_alloc(struct fuse_conn *fc);
void extfuse_conn_put(struct extfuse_conn *conn);
int extfuse_conn_take_creds(struct extfuse_conn *conn);
const struct cred *extfuse_conn_maker(struct extfuse_conn *conn, kuid_t uid,
				      kgid_t gid);
void extfuse_conn_keep(struct extfuse_conn *conn,
		       const struct extfuse_call *call, int verdict);
void extfuse_conn_forget(struct extfuse_conn *conn);
void extfuse_conn_rejudge_soon(struct extfuse_conn *conn);

/* extfuse_backing.c */
unsigned long extfuse_next_serial(void);
struct extfuse_backing *extfuse_backing_get(struct inode *inode);
struct inode *extfuse_find_node(struct super_block *sb, u64 nodeid);
struct extfuse_backing *extfuse_backing_of_node(struct super_block *sb,
						u64 nodeid);
void extfuse_backing_put(struct extfuse_backing *backing);
void extfuse_backing_evict(struct inode *inode);
umode_t extfuse_backing_mode(struct inode *inode);
struct extfuse_backing *
extfuse_backing_alloc(const struct path *path, unsigned int seq,
		      struct extfuse_backing *anchor,
		      const struct extfuse_place *place,
		      const struct extfuse_ancestry *ancestry);
int extfuse_backing_install(struct inode *inode, struct extfuse_backing *new);
struct extfuse_backing *
extfuse_backing_retag(struct inode *inode, const struct extfuse_backing *old,
		      const struct extfuse_place *place,
		      const struct extfuse_ancestry *ancestry);
void extfuse_sync_size(struct inode *inode, struct inode *backing_inode);

/*
 * Get the backing path of an inode that the caller holds, until it passes the
 * result to extfuse_backing_put().  Nearly every inode has one backing dentry
 * for life, and then there is no count to write to.
 */
static inline struct extfuse_backing *extfuse_borrow_path(struct inode *inode,
							  struct path *path)
{
	struct extfuse_backing *backing;

	rcu_read_lock_sched();
	*path = extfuse_backing_rcu(inode)->path;
	rcu_read_unlock_sched();
	if (likely(path->dentry == get_fuse_inode(inode)->extfuse_dentry))
		return NULL;

	backing = extfuse_backing_get(inode);
	*path = backing->path;
	return backing;
}

/* extfuse_union.c */
void extfuse_union_expire(struct extfuse_union *un);
void extfuse_union_release(struct extfuse_union *un);
struct extfuse_backing *
extfuse_union_parent(struct inode *dir, struct extfuse_backing *parent,
		     const struct qstr *name, struct inode *inode);
int extfuse_union_front(struct extfuse_union *un, const struct path *path,
			struct path *front);
int extfuse_union_getattr(struct extfuse_union *un, const struct path *path,
			  struct kstat *stat, u32 request_mask, unsigned int flags);
int extfuse_union_reach(struct inode *inode, bool may_block);

/* The later of @serial and the epoch */
static inline unsigned long extfuse_union_epoch(struct extfuse_union *un,
						unsigned long serial)
{
	unsigned long epoch;

	/* Pairs with extfuse_union_expire() */
	if (unlikely(time_after_eq(jiffies, smp_load_acquire(&un->expires))))
		extfuse_union_expire(un);
	epoch = READ_ONCE(un->epoch);
	return (long)(serial - epoch) < 0 ? epoch : serial;
}

/* Around a lookup, up to when its result has a serial.  Unions can be stacked. */
static inline void extfuse_union_begin(struct inode *dir)
{
	struct extfuse_union *un = extfuse_conn_of(dir)->layers;

	if (unlikely(un))
		down_read_nested(&un->rename_sem, dir->i_sb->s_stack_depth);
}

static inline void extfuse_union_end(struct inode *dir)
{
	struct extfuse_union *un = extfuse_conn_of(dir)->layers;

	if (unlikely(un))
		up_read(&un->rename_sem);
}

static inline unsigned int extfuse_layer_of(const struct extfuse_union *un,
					    const struct path *path)
{
	unsigned int i = 0;

	while (un->layers[i].root.mnt != path->mnt)
		i++;
	return i;
}

/* The number to show for the backing file at @path, whose own is @ino */
static inline u64 extfuse_shown_ino(struct extfuse_conn *conn,
				    const struct path *path, u64 ino)
{
	if (likely(!conn->layers))
		return ino;
	return EXTFUSE_UNION_INO(extfuse_layer_of(conn->layers, path),
				 d_inode(path->dentry)->i_ino);
}

/* Whether @inode has the number of the backing file at @path */
static inline bool extfuse_same_ino(struct inode *inode, const struct path *path)
{
	struct extfuse_conn *conn = extfuse_conn_of(inode);
	unsigned long ino = d_inode(path->dentry)->i_ino;

	if (likely(!conn->layers))
		return inode->i_ino == ino;
	return get_fuse_inode(inode)->orig_ino == extfuse_shown_ino(conn, path, ino);
}

/* extfuse_bpf.c */
extern struct bpf_struct_ops bpf_extfuse_ops;
int extfuse_bpf_init(void);
int extfuse_ops_get(struct extfuse_conn *conn, const char *name);
void extfuse_ops_put(struct extfuse_conn *conn);
int extfuse_read_name(const struct extfuse_call *call, u32 offset, void *buf,
		      u32 size);
int extfuse_errno(const struct extfuse_call *call, int verdict);

/* Layer 2: what goes to the programs, the server and auditors */

/* extfuse_audit.c */
long extfuse_ioctl_audit(struct extfuse_conn *conn, void __user *argp);
long extfuse_ioctl_log(struct extfuse_conn *conn, void __user *argp);
void extfuse_log_event(struct inode *inode, struct dentry *entry, u32 opcode,
		       int error);
void extfuse_audit_event(struct inode *inode, struct dentry *entry,
			 const struct qstr *name, u32 opcode, int error);

/* Whether anyone records operations that end with @error */
static inline bool extfuse_audited(struct extfuse_conn *conn, int error)
{
	if (unlikely(error))
		return !list_empty(&conn->auditors);
	return unlikely(atomic_read(&conn->full_auditors));
}

/* Report an operation that needs no verdict.  Does not sleep. */
static inline void extfuse_audit(struct extfuse_conn *conn, struct inode *inode,
				 struct dentry *entry, u32 opcode)
{
	if (extfuse_audited(conn, 0))
		extfuse_audit_event(inode, entry, NULL, opcode, 0);
}

/* Log an operation on @entry, or else on @inode.  Does not sleep. */
static inline void extfuse_log(struct extfuse_conn *conn, struct inode *inode,
			       struct dentry *entry, u32 opcode, int error)
{
	if (unlikely(READ_ONCE(conn->logged) & BIT_ULL(opcode)))
		extfuse_log_event(inode, entry, opcode, error);
}

/* extfuse_serve.c */
int extfuse_read_attr(const struct path *path, struct fuse_attr_out *out);
bool extfuse_is_backable(const struct fuse_args *args);
bool extfuse_serve_backed(struct fuse_mount *fm, struct fuse_args *args,
			  ssize_t *ret);

/* extfuse_node.c */
struct inode *extfuse_own_inode(struct super_block *sb, const struct path *path);
struct inode *extfuse_server_inode(struct inode *inode);
bool extfuse_is_introduction(const struct fuse_args *args);
int extfuse_name_nodes(struct super_block *sb, struct fuse_args *args);
void extfuse_park(struct inode *inode, const struct qstr *name);
struct inode *extfuse_unpark(struct super_block *sb, struct inode *backing_inode,
			     const struct qstr *name);
void extfuse_node_evict(struct inode *inode);

/* extfuse_request.c */
ssize_t extfuse_ask(struct inode *inode, unsigned int cmd,
		    const struct extfuse_call *call, void *answer, u32 size);
int extfuse_preview_ioctl(struct inode *inode, unsigned int cmd);

/* Layer 3: tags and verdicts */

/* extfuse_tag.c */
int extfuse_derive(struct inode *inode, struct dentry *entry,
		   const struct qstr *name, bool may_block,
		   struct extfuse_place *place);
void extfuse_ancestry_extend(struct extfuse_ancestry *ancestry,
			     const struct extfuse_ancestry *parent,
			     unsigned int seq, u64 stamp);
void extfuse_ancestry_read(struct extfuse_ancestry *ancestry,
			   struct dentry *dentry, const struct dentry *anchor);
struct extfuse_backing *extfuse_backing_placed(struct inode *inode);
int extfuse_get_place(struct inode *inode, bool may_block,
		      struct extfuse_place *place);

/* extfuse_fix.c */
int extfuse_fix(struct inode *dir);
void extfuse_unfix(struct inode *dir);
int __extfuse_check_fixed(struct inode *dir, bool may_block);
int extfuse_reached_by_name(struct inode *inode);

static inline bool extfuse_is_fixed(struct inode *inode)
{
	return unlikely(rcu_access_pointer(get_fuse_inode(inode)->extfuse_fixture));
}

/* Gives -ESTALE, after telling the server, for a fixed directory that has moved */
static inline int extfuse_check_fixed(struct inode *inode, bool may_block)
{
	return extfuse_is_fixed(inode) ? __extfuse_check_fixed(inode, may_block) : 0;
}

/* extfuse_offer.c */
int extfuse_run_offer(struct extfuse_conn *conn, struct extfuse_call *call);
int extfuse_offer(struct inode *inode, u32 opcode, u32 flags,
		  struct extfuse_attr *attr);
int extfuse_offer_if_wanted(struct inode *inode, u32 opcode, u32 flags);
int extfuse_offer_name(struct inode *dir, const struct extfuse_backing *parent,
		       struct dentry *entry, u32 opcode, u32 flags, umode_t mode,
		       void *result);

/* extfuse_shown.c */
int extfuse_shown_attr(struct inode *inode, struct extfuse_attr *attr);
void extfuse_show(struct inode *inode);
bool extfuse_shown_allows(struct inode *inode, int mask);
int extfuse_shown_permission(struct mnt_idmap *idmap, struct inode *inode, int mask);

/* extfuse_gate.c */
int extfuse_gate(struct inode *inode, struct extfuse_call *call,
		 bool may_block);
int extfuse_gate_inode(struct inode *inode, struct dentry *entry, u32 opcode,
		       u32 flags, bool may_block);
int extfuse_gate_found(struct inode *inode, struct dentry *entry);
int extfuse_gate_name(struct inode *dir, struct dentry *entry, u32 opcode,
		      umode_t mode, bool may_block);
int extfuse_gate_screen(struct inode *dir, const struct qstr *name);
int extfuse_gate_watcher(struct inode *dir, bool may_block);

/* Whether the caller passes with no run of the gate, and no record of that */
static __always_inline bool
extfuse_gate_skipped(struct extfuse_conn *conn, const struct extfuse_tag *tag,
		     const struct extfuse_tag *parent_tag, u64 what)
{
	if (extfuse_audited(conn, 0) || tracepoint_enabled(extfuse_gate))
		return false;
	if (unlikely(!conn->gated))
		return READ_ONCE(conn->fc->connected);
	return extfuse_recall(conn, tag, parent_tag, what);
}

/* Layer 4: keeping up with the backing tree */

/* A listing of a backing directory.  It does not change once it is set. */
struct extfuse_snapshot {
	refcount_t count;
	/* The directory's, and one that no other snapshot has */
	unsigned long version;
	u64 serial;
	/* Bytes of @entries.  Zero if the directory is too large to keep. */
	size_t size;
	/* Of struct fuse_dirent */
	char entries[] __aligned(8);
};

static inline void extfuse_snapshot_put(struct extfuse_snapshot *snapshot)
{
	if (snapshot && refcount_dec_and_test(&snapshot->count))
		kvfree(snapshot);
}

/* A connection's one mark on a backing inode */
struct extfuse_mark {
	struct fsnotify_mark mark;
	struct extfuse_conn *conn;
	/* Only valid while it has a watch, whose FUSE inode pins it */
	struct inode *backing_inode;
	/* Of a directory's contents */
	unsigned long version;
	/* How many watches it has, under conn->marks_lock */
	unsigned int users;
	/* Protects a file's @watches.  For a directory's, conn->prune_lock does. */
	spinlock_t lock;
	/*
	 * Those that the next change concerns.  A directory's moves to
	 * conn->shrunk_dirs until it is pruned, and a closed file's drops out.
	 */
	struct list_head watches;
	struct rcu_head rcu;
};

/* A FUSE inode's share of a mark */
struct extfuse_watch {
	struct extfuse_mark *mark;
	struct inode *inode;
	struct list_head entry;
	struct rcu_head rcu;
	/* Whose open put a file's on the list */
	kuid_t uid;

	/* The users of the readdir cache and its version, under its lock */
	unsigned int listers;
	unsigned long listed;
	/* Under the same lock: see extfuse_list.c, and extfuse_miss_save() */
	struct extfuse_snapshot *snapshot;
	struct dentry *miss;
	unsigned long miss_version;
	/* See extfuse_listed_before() */
	unsigned long listed_once;
};

/* extfuse_watch.c */
int extfuse_watch_bind(struct extfuse_conn *conn);
int extfuse_watch_start(struct extfuse_conn *conn, struct inode *inode,
			struct inode *backing_inode);
void extfuse_watch_stop(struct inode *inode);
struct fsnotify_mark *extfuse_watch_mark(struct inode *dir);
unsigned long extfuse_dir_version(struct inode *dir);

/* extfuse_dircache.c */
bool extfuse_listing_get(struct inode *dir);
void extfuse_listing_put(struct inode *dir);
void extfuse_miss_save(struct inode *dir, struct dentry *miss,
		       unsigned long version);
struct dentry *extfuse_miss_take(struct inode *dir, const struct qstr *name);
struct extfuse_snapshot *extfuse_snapshot_get(struct inode *dir);
void extfuse_snapshot_set(struct inode *dir, struct extfuse_snapshot *snapshot);
bool extfuse_listed_before(struct inode *dir, unsigned long version);

/* extfuse_prune.c */
void extfuse_prune_work(struct work_struct *work);

/* extfuse_watchers.c */
int extfuse_watchers_init(void);
void extfuse_watchers_cleanup(void);
void extfuse_watchers_start(struct extfuse_conn *conn);
void extfuse_watchers_stop(struct extfuse_conn *conn);
int extfuse_watcher_add(struct inode *dir);
void extfuse_watchers_rejudge(struct extfuse_conn *conn);

/* extfuse_attach.c */
int extfuse_attach_root(struct extfuse_conn *conn, struct inode *root,
			const struct path *path, const struct extfuse_tag *tag);
int extfuse_attach(struct inode *dir, const struct qstr *name,
		   struct inode *inode, unsigned long *serial);

/* A backing dentry that had its name at @seq, at some time since @stamp */
struct extfuse_found {
	struct dentry *dentry;
	unsigned int seq;
	u64 stamp;
};

int extfuse_attach_found(struct inode *dir, struct extfuse_backing *parent,
			 const struct qstr *name,
			 const struct extfuse_found *found, struct inode *inode,
			 unsigned long *serial);
struct inode *extfuse_attach_own(struct inode *dir, struct extfuse_backing *parent,
				 const struct qstr *name,
				 const struct extfuse_found *found,
				 unsigned long *serial);
int extfuse_lookup_own(struct inode *dir, struct dentry *entry,
		       unsigned int flags, struct inode **inode,
		       unsigned long *time);
struct inode *extfuse_prefer_parked(struct inode *dir, const struct qstr *name,
				    struct inode *inode, unsigned long *serial);

/* Layer 5: the operations that the VFS calls */

/* extfuse_io.c */
void extfuse_io_init(struct file_operations *backed);
void extfuse_served(struct file *file, u32 opcode);

/* extfuse_list.c */
struct file *extfuse_backing_dir(struct file *file);
int extfuse_list(struct file *file, struct dir_context *ctx);

/* extfuse_lock.c */
int extfuse_lock(struct file *file, int cmd, struct file_lock *fl);
int extfuse_flock(struct file *file, int cmd, struct file_lock *fl);
int extfuse_dir_flock(struct file *file, int cmd, struct file_lock *fl);

/* extfuse_file.c */
extern struct file_operations extfuse_file_operations;
extern struct file_operations extfuse_dir_operations;
void extfuse_file_init(void);

/* extfuse_namei.c */
void extfuse_namei_init(void);
void extfuse_namei_bind(struct dentry *root);
void extfuse_entry_attached(struct dentry *entry, unsigned long serial);
void extfuse_entry_keep(struct dentry *entry);
struct dentry *extfuse_lookup(struct inode *dir, struct dentry *entry,
			      unsigned int flags);

/* extfuse_change.c */
const struct cred *extfuse_begin_change(struct inode *inode,
					const struct path *path);
int extfuse_end_change(struct inode *inode, const struct path *path,
		       const struct cred *old_cred, u32 opcode, int err);
int extfuse_notify_change(const struct path *path, struct iattr *attr);
/* These three and extfuse_change_attr() can return EXTFUSE_DECLINED */
int extfuse_make(struct inode *dir, struct dentry *entry, umode_t mode);
int extfuse_remove(struct inode *dir, struct dentry *entry, u32 opcode);
int extfuse_move(struct inode *olddir, struct dentry *oldent,
		 struct inode *newdir, struct dentry *newent, unsigned int flags);

/* extfuse_attr.c */
int extfuse_change_attr(struct mnt_idmap *idmap, struct dentry *entry,
			struct iattr *attr, u32 flags);

/* extfuse_inode.c */
void extfuse_inode_init(void);
void extfuse_set_operations(struct inode *inode);

/* extfuse_super.c */
void extfuse_super_init(void);
void extfuse_super_bind(struct super_block *sb, struct super_block *backing_sb);

/* Layer 6: the server's side.  Above it are only extfuse_ioctl.c and extfuse_main.c. */

/* extfuse_bind.c */
long extfuse_ioctl_bind(struct fuse_conn *fc, void __user *argp);
long extfuse_ioctl_layers(struct extfuse_conn *conn, void __user *argp);

#endif /* _FS_FUSE_EXTFUSE_I_H */
