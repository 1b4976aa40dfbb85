// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: path walks on a connection with backing inodes.
 *
 * The backing tree, not a timeout, says whether a dentry is valid.  d_time
 * holds the serial of the inode's backing, or for a miss the version that the
 * directory had.  A refusal is an error, never zero, so that one caller cannot
 * make the VFS drop the entries of another.
 */

#include "extfuse_i.h"

#include <linux/namei.h>

/* How often a lookup may lose a race with a change to the backing directory */
#define EXTFUSE_LOOKUP_TRIES	16

static struct dentry_operations extfuse_dentry_operations __ro_after_init;
static struct dentry_operations extfuse_special_operations __ro_after_init;
static struct dentry_operations extfuse_root_operations __ro_after_init;

/* The backing tree cannot show that a graft has moved in the FUSE tree */
static __always_inline bool
extfuse_anchor_valid(struct dentry *entry, const struct extfuse_backing *backing)
{
	struct inode *dir = d_inode_rcu(READ_ONCE(entry->d_parent));
	struct extfuse_backing *parent = dir ? extfuse_backing_rcu(dir) : NULL;

	if (unlikely(!parent))
		return false;
	if (likely(backing->anchor))
		return backing->anchor == extfuse_anchor_of(parent);
	return extfuse_place_current(parent) &&
	       extfuse_tag_equal(&backing->place.parent_tag, &parent->place.tag);
}

static bool extfuse_backing_valid(struct dentry *dentry, unsigned int flags)
{
	return likely(!(READ_ONCE(dentry->d_flags) & DCACHE_OP_REVALIDATE)) ||
	       dentry->d_op->d_revalidate(dentry, flags) > 0;
}

/* Whether @backing is still what the name leads to, and has the right tags */
static __always_inline bool
extfuse_hit_current(struct dentry *entry, const struct extfuse_backing *backing)
{
	return backing && READ_ONCE(entry->d_time) == backing->serial &&
	       !extfuse_backing_moved(backing) &&
	       extfuse_place_current(backing) &&
	       extfuse_anchor_valid(entry, backing);
}

static __always_inline bool
extfuse_hit_skipped(struct extfuse_conn *conn, struct inode *inode,
		    const struct extfuse_backing *backing)
{
	return extfuse_gate_skipped(conn, &backing->place.tag,
				    &backing->place.parent_tag,
				    extfuse_what(FUSE_LOOKUP, 0,
						 inode->i_mode & S_IFMT));
}

/*
 * Judge a positive dentry without sleeping, or return -ECHILD.  The backing file
 * system has just vouched for @valid, if that is set.
 */
static int extfuse_check_hit(struct dentry *entry, struct inode *inode,
			     const struct extfuse_backing *valid)
{
	struct extfuse_conn *conn = extfuse_conn_of(inode);
	struct extfuse_call call __uninitialized;
	struct extfuse_backing *backing;

	guard(rcu)();
	backing = extfuse_backing_rcu(inode);
	if (!extfuse_hit_current(entry, backing) ||
	    (backing != valid &&
	     !extfuse_backing_valid(backing->path.dentry, LOOKUP_RCU)))
		return -ECHILD;
	if (extfuse_hit_skipped(conn, inode, backing))
		return 0;

	extfuse_call_init(&call, conn, FUSE_LOOKUP, get_node_id(inode));
	extfuse_call_set_place(&call, &backing->place, inode->i_mode);
	call.entry = entry;
	return extfuse_gate(inode, &call, false);
}

/* FAT, for one, revalidates nothing during an RCU walk */
static noinline int extfuse_check_hit_sleeping(struct dentry *entry,
					       struct inode *inode)
{
	struct extfuse_backing *backing = extfuse_backing_get(inode);
	const struct cred *old_cred;
	bool valid;
	int err;

	if (!backing)
		return -ECHILD;

	old_cred = extfuse_act_as_server(inode);
	valid = extfuse_backing_valid(backing->path.dentry, 0);
	revert_creds(old_cred);

	err = valid ? extfuse_check_hit(entry, inode, backing) : -ECHILD;
	extfuse_backing_put(backing);
	return err;
}

static bool extfuse_miss_valid(struct inode *dir, struct dentry *entry)
{
	unsigned long version = extfuse_dir_version(dir);

	return version && READ_ONCE(entry->d_time) == version;
}

/* Judge a negative dentry without sleeping, or return -ECHILD */
static int extfuse_check_miss(struct dentry *entry)
{
	struct inode *dir;

	guard(rcu)();
	dir = d_inode_rcu(READ_ONCE(entry->d_parent));
	if (!dir || !extfuse_miss_valid(dir, entry))
		return -ECHILD;
	return extfuse_gate_name(dir, entry, FUSE_LOOKUP, 0, false);
}

/* Below an inherited tag, whoever may enter a directory may look for any name */
static bool extfuse_needs_screening(struct inode *inode)
{
	struct extfuse_backing *backing;

	if (!S_ISDIR(inode->i_mode) || !extfuse_conn_of(inode)->gated)
		return false;

	guard(rcu)();
	backing = extfuse_backing_rcu(inode);
	return backing && !(backing->place.tag.flags & EXTFUSE_TAG_INHERIT);
}

/* The inode of @entry got its backing by this name, or did not if @serial is 0 */
void extfuse_entry_attached(struct dentry *entry, unsigned long serial)
{
	unsigned int hash = 0;

	if (serial && extfuse_needs_screening(d_inode(entry)))
		hash = DCACHE_OP_HASH;

	guard(spinlock)(&entry->d_lock);
	WRITE_ONCE(entry->d_flags, (entry->d_flags & ~DCACHE_OP_HASH) | hash);
	WRITE_ONCE(entry->d_time, serial);
}

static int extfuse_renew_hit(struct inode *dir, struct dentry *entry)
{
	struct inode *inode = d_inode(entry);
	struct name_snapshot name;
	unsigned long serial;
	int err;

	if (fuse_is_bad(inode))
		return -ESTALE;

	take_dentry_name_snapshot(&name, entry);
	err = extfuse_attach(dir, &name.name, inode, &serial);
	release_dentry_name_snapshot(&name);
	if (err)
		return err;

	extfuse_entry_attached(entry, serial);
	return extfuse_gate_found(inode, entry) ?: extfuse_reached_by_name(inode);
}

/* Return 0, -ESTALE for a dentry that is out of date, or the caller's error */
static int extfuse_check_slowly(struct dentry *entry, unsigned int flags)
{
	struct dentry *parent = dget_parent(entry);
	struct inode *dir = d_inode(parent);
	int err;

	/* By name first, so that what follows shows a stranger nothing */
	err = extfuse_gate_name(dir, entry, FUSE_LOOKUP, 0, true);
	if (err)
		goto out;

	if (d_really_is_positive(entry))
		err = extfuse_renew_hit(dir, entry);
	else if (flags & LOOKUP_REVAL || !extfuse_miss_valid(dir, entry))
		err = -ESTALE;
out:
	dput(parent);
	return err;
}

static noinline int extfuse_revalidate_slowly(struct dentry *entry,
					      unsigned int flags)
{
	int tries = EXTFUSE_LOOKUP_TRIES;
	unsigned int seq;
	int err;

	/* If the dentry was renamed meanwhile, only its old name is stale */
	do {
		seq = read_seqcount_begin(&entry->d_seq);
		err = extfuse_check_slowly(entry, flags);
	} while (err == -ESTALE && read_seqcount_retry(&entry->d_seq, seq) &&
		 --tries);

	if (err == -ESTALE)
		return 0;
	return err ?: 1;
}

static noinline int extfuse_revalidate(struct dentry *entry, unsigned int flags)
{
	struct inode *inode = d_inode_rcu(entry);
	int err;

	if (unlikely(flags & LOOKUP_REVAL || (inode && fuse_is_bad(inode))))
		err = -ECHILD;
	else if (!inode)
		err = extfuse_check_miss(entry);
	else if (flags & LOOKUP_RCU)
		err = extfuse_check_hit(entry, inode, NULL);
	else
		err = extfuse_check_hit_sleeping(entry, inode);

	if (likely(!err)) {
		struct extfuse_conn *conn = get_fuse_conn_super(entry->d_sb)->extfuse;

		extfuse_count_served(conn, FUSE_LOOKUP);
		if (!inode)
			extfuse_log(conn, NULL, entry, FUSE_LOOKUP, -ENOENT);
		return 1;
	}
	if (err != -ECHILD || flags & LOOKUP_RCU)
		return err;
	return extfuse_revalidate_slowly(entry, flags);
}

/* Nearly every call ends here, with no call of its own and no shared write */
static int extfuse_d_revalidate(struct dentry *entry, unsigned int flags)
{
	struct extfuse_conn *conn = get_fuse_conn_super(entry->d_sb)->extfuse;
	struct inode *inode = d_inode_rcu(entry);
	struct extfuse_backing *backing;

	if ((flags & (LOOKUP_RCU | LOOKUP_REVAL)) != LOOKUP_RCU || !inode ||
	    fuse_is_bad(inode))
		return extfuse_revalidate(entry, flags);

	backing = extfuse_backing_rcu(inode);
	if (unlikely(!extfuse_hit_current(entry, backing) ||
		     READ_ONCE(backing->path.dentry->d_flags) & DCACHE_OP_REVALIDATE ||
		     !extfuse_hit_skipped(conn, inode, backing)))
		return extfuse_revalidate(entry, flags);

	extfuse_count_served(conn, FUSE_LOOKUP);
	return 1;
}

/* For a union, and for EXTFUSE_BIND_SHOWN, so that other connections do not pay */
static int extfuse_special_revalidate(struct dentry *entry, unsigned int flags)
{
	struct extfuse_conn *conn = get_fuse_conn_super(entry->d_sb)->extfuse;
	unsigned long serial = READ_ONCE(entry->d_time);
	struct inode *inode = d_inode_rcu(entry);
	bool may_block = !(flags & LOOKUP_RCU);
	int ret;

	if (!inode)
		return extfuse_revalidate(entry, flags);

	if (conn->views) {
		/* For the VFS's checks on the file that the walk is for */
		if (!(flags & LOOKUP_PARENT))
			extfuse_show(inode);
		return extfuse_d_revalidate(entry, flags);
	}

	/* In a later epoch, an earlier layer may have the name */
	if (likely(extfuse_union_epoch(conn->layers, serial) == serial))
		ret = extfuse_d_revalidate(entry, flags);
	else
		ret = may_block ? extfuse_revalidate_slowly(entry, flags) : -ECHILD;
	if (ret <= 0 || S_ISDIR(inode->i_mode))
		return ret;
	return extfuse_union_reach(inode, may_block) ?: 1;
}

static noinline int extfuse_screen(const struct dentry *parent,
				   const struct qstr *name,
				   unsigned long __percpu *set, unsigned long key)
{
	struct inode *dir;
	int err;

	guard(rcu)();
	dir = d_inode_rcu(parent);
	if (!dir || name->len > NAME_MAX)
		return 0;

	err = extfuse_gate_screen(dir, name);
	if (!err) {
		this_cpu_write(set[1], this_cpu_read(set[0]));
		this_cpu_write(set[0], key);
	}
	return err == -ECHILD ? 0 : err;
}

/*
 * Refuse a name before the VFS looks for its dentry, or the time of the refusal
 * would tell whether one is cached.  What passes is judged again as a dentry, so
 * it is safe to skip a name that the same uid got through lately.
 */
static int extfuse_d_hash(const struct dentry *parent, struct qstr *name)
{
	struct extfuse_conn *conn = get_fuse_conn_super(parent->d_sb)->extfuse;
	/* The hash covers @parent too */
	unsigned long key = name->hash_len +
			    __kuid_val(current_fsuid()) * GOLDEN_RATIO_PRIME;
	unsigned long __percpu *set =
		conn->cpu->screened[key % EXTFUSE_SCREENED_SETS];

	if (this_cpu_read(set[0]) == key || this_cpu_read(set[1]) == key)
		return 0;
	return extfuse_screen(parent, name, set, key);
}

/*
 * Called for each open() and inotify_add_watch(), after the gate has let the
 * caller through.  FUSE's own would ask the server.
 */
static int extfuse_d_canonical_path(const struct path *path,
				    struct path *canonical)
{
	struct extfuse_backing *backing;

	backing = extfuse_backing_get(d_inode(path->dentry));
	*canonical = backing ? backing->path : *path;
	path_get(canonical);
	extfuse_backing_put(backing);
	return 0;
}

static int extfuse_d_init(struct dentry *entry)
{
	/* fuse_readdir() makes dentries too; they get a backing on first use */
	entry->d_time = 0;
	entry->d_flags &= ~DCACHE_OP_HASH;
	return fuse_dentry_operations.d_init ?
		fuse_dentry_operations.d_init(entry) : 0;
}

/* A watch can keep the inode, and has to see what is done by this name later */
static void extfuse_d_prune(struct dentry *entry)
{
	struct inode *inode = d_inode(entry);

	if (inode && !d_unhashed(entry) &&
	    rcu_access_pointer(inode->i_fsnotify_marks) &&
	    extfuse_offers_nodes(extfuse_conn_of(inode)))
		extfuse_park(inode, &entry->d_name);
}

/* d_time says whether @entry is valid, so FUSE need never drop it */
void extfuse_entry_keep(struct dentry *entry)
{
	struct fuse_entry_out forever = { .entry_valid = S32_MAX };

	fuse_change_entry_timeout(entry, &forever);
}

/* As extfuse_lookup_own(), but by the server, whose reply goes to @outarg */
static int extfuse_lookup_served(struct inode *dir, struct dentry *entry,
				 struct fuse_entry_out *outarg,
				 struct inode **inode, unsigned long *time)
{
	bool locked;
	int err;

	locked = fuse_lock_inode(dir);
	err = extfuse_lookup_name(dir, &entry->d_name, outarg, inode);
	fuse_unlock_inode(dir, locked);
	if (err)
		return err;
	/* As ever, only a miss with a timeout may be cached */
	if (!*inode)
		return outarg->entry_valid || outarg->entry_valid_nsec ? 0 : -ENOENT;

	err = get_node_id(*inode) == FUSE_ROOT_ID || extfuse_is_own(*inode) ? -EIO :
		extfuse_attach(dir, &entry->d_name, *inode, time);
	if (err)
		iput(*inode);
	else
		*inode = extfuse_prefer_parked(dir, &entry->d_name, *inode, time);
	return err;
}

/* Get the inode, or NULL for a miss, and the value for d_time */
static struct inode *extfuse_lookup_inode(struct inode *dir,
					  struct dentry *entry, unsigned int flags,
					  struct fuse_entry_out *outarg,
					  unsigned long *time)
{
	struct inode *inode;
	int err;

	/* Before the lookup, so that a change during it makes a miss stale */
	*time = extfuse_dir_version(dir);
	outarg->entry_valid = S32_MAX;
	outarg->entry_valid_nsec = 0;

	err = extfuse_lookup_own(dir, entry, flags, &inode, time);
	if (err == EXTFUSE_DECLINED)
		err = extfuse_lookup_served(dir, entry, outarg, &inode, time);
	else if (!err && !inode)
		extfuse_log(extfuse_conn_of(dir), NULL, entry, FUSE_LOOKUP, -ENOENT);
	if (err == -ENOENT) {
		*time = 0;
		return NULL;
	}
	if (err || !inode)
		return ERR_PTR(err);

	err = extfuse_gate_found(inode, entry) ?: extfuse_reached_by_name(inode) ?:
	      extfuse_union_reach(inode, true);
	if (err) {
		iput(inode);
		return ERR_PTR(err);
	}
	return inode;
}

struct dentry *extfuse_lookup(struct inode *dir, struct dentry *entry,
			      unsigned int flags)
{
	struct fuse_entry_out outarg __uninitialized;
	int tries = EXTFUSE_LOOKUP_TRIES;
	struct dentry *alias;
	struct inode *inode;
	unsigned long time;
	int err;

	if (fuse_is_bad(dir))
		return ERR_PTR(-EIO);
	if (entry->d_name.len > NAME_MAX)
		return ERR_PTR(-ENAMETOOLONG);

	err = extfuse_gate_name(dir, entry, FUSE_LOOKUP, 0, true);
	if (err)
		return ERR_PTR(err);

	do {
		inode = extfuse_lookup_inode(dir, entry, flags, &outarg, &time);
	} while (inode == ERR_PTR(-ESTALE) && --tries);

	alias = d_splice_alias(inode, entry);
	if (IS_ERR(alias))
		return alias;

	if (inode)
		extfuse_entry_attached(alias ?: entry, time);
	else
		WRITE_ONCE(entry->d_time, time);
	if (time)
		fuse_change_entry_timeout(alias ?: entry, &outarg);
	return alias;
}

/* Nobody can have reached @root yet */
void extfuse_namei_bind(struct dentry *root)
{
	struct extfuse_conn *conn = extfuse_conn_of(d_inode(root));

	root->d_sb->s_d_op = conn->layers || conn->views ? &extfuse_special_operations :
							   &extfuse_dentry_operations;
	root->d_op = &extfuse_root_operations;
	extfuse_entry_attached(root, extfuse_next_serial());
}

void __init extfuse_namei_init(void)
{
	struct dentry_operations *ops = &extfuse_dentry_operations;

	*ops = fuse_dentry_operations;
	ops->d_init = extfuse_d_init;
	ops->d_hash = extfuse_d_hash;
	ops->d_prune = extfuse_d_prune;
	ops->d_revalidate = extfuse_d_revalidate;
	extfuse_set_canonical_path(ops, extfuse_d_canonical_path);

	extfuse_special_operations = *ops;
	extfuse_special_operations.d_revalidate = extfuse_special_revalidate;

	extfuse_root_operations = fuse_root_dentry_operations;
	extfuse_root_operations.d_hash = extfuse_d_hash;
}
