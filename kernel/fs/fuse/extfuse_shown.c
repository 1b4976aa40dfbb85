// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: checking callers against the owners and modes that the programs show.
 *
 * Those can differ between callers, so a check does not rely on the inode.  The
 * VFS does, for the rights of an owner and for sticky directories, and so the inode
 * gets the caller's view before an operation.  Nothing here sleeps.
 */

#include "extfuse_i.h"

static inline bool extfuse_same_view(const struct extfuse_view *a,
				     const struct extfuse_view *b)
{
	return !((a->generation ^ b->generation) | (a->who ^ b->who) |
		 (a->owner ^ b->owner) | (a->mode ^ b->mode));
}

/* With preemption off */
static struct extfuse_view *extfuse_view_pair(struct extfuse_conn *conn,
					      const struct extfuse_view *view)
{
	u64 key = view->who * GOLDEN_RATIO_64 + view->owner + ((u64)view->mode << 16);

	return this_cpu_ptr(conn->views)->pairs[hash_64(key, EXTFUSE_VIEW_BITS)];
}

static noinline int extfuse_view_anew(struct inode *inode,
				      const struct extfuse_backing *backing,
				      struct extfuse_view *view)
{
	struct extfuse_conn *conn = extfuse_conn_of(inode);
	struct extfuse_attr *shown = &view->shown;
	struct extfuse_call call __uninitialized;
	const struct extfuse_attr real = extfuse_attr_of(lower_32_bits(view->owner),
							 upper_32_bits(view->owner),
							 view->mode);
	struct extfuse_view *pair;
	int verdict;

	extfuse_call_init(&call, conn, FUSE_GETATTR, get_node_id(inode));
	extfuse_call_set_place(&call, &backing->place, inode->i_mode);
	call.ctx.flags = EXTFUSE_F_BACKED;
	call.ctx.mode = real.mode;
	call.real = &real;
	call.result = shown;
	call.room = sizeof(*shown);
	*shown = real;
	verdict = extfuse_run_offer(conn, &call);
	if (verdict != EXTFUSE_BACKING)
		return verdict;

	if (!(shown->valid & EXTFUSE_ATTR_UID))
		shown->uid = real.uid;
	if (!(shown->valid & EXTFUSE_ATTR_GID))
		shown->gid = real.gid;
	if (!(shown->valid & EXTFUSE_ATTR_MODE))
		shown->mode = real.mode;
	shown->valid |= real.valid;

	if (call.keep && !call.particular) {
		preempt_disable();
		pair = extfuse_view_pair(conn, view);
		pair[1] = pair[0];
		pair[0] = *view;
		preempt_enable();
	}
	return verdict;
}

static __always_inline int __extfuse_shown_attr(struct inode *inode,
						struct extfuse_attr *attr)
{
	struct extfuse_conn *conn = extfuse_conn_of(inode);
	const struct cred *cred = current_cred();
	struct extfuse_view view __uninitialized;
	const struct extfuse_view *kept;
	struct extfuse_backing *backing;
	const struct inode *real;
	int verdict = EXTFUSE_SERVER;

	rcu_read_lock_sched();
	backing = extfuse_backing_rcu(inode);
	real = backing ? d_inode_rcu(backing->path.dentry) : NULL;
	if (unlikely(!real || !READ_ONCE(conn->fc->connected)))
		goto out;

	/* Pairs with extfuse_conn_forget() */
	view.generation = atomic64_read_acquire(&conn->generation);
	view.who = extfuse_who(__kuid_val(cred->fsuid), __kgid_val(cred->fsgid));
	view.owner = extfuse_who(READ_ONCE(real->i_uid.val), READ_ONCE(real->i_gid.val));
	view.mode = READ_ONCE(real->i_mode);

	kept = extfuse_view_pair(conn, &view);
	if (likely(extfuse_same_view(kept, &view) || extfuse_same_view(++kept, &view))) {
		*attr = kept->shown;
		verdict = EXTFUSE_BACKING;
	} else {
		verdict = extfuse_view_anew(inode, backing, &view);
		*attr = view.shown;
	}
out:
	rcu_read_unlock_sched();
	return verdict;
}

/* As extfuse_offer() of FUSE_GETATTR.  @attr gets the owner, group and mode. */
int extfuse_shown_attr(struct inode *inode, struct extfuse_attr *attr)
{
	return __extfuse_shown_attr(inode, attr);
}

/* Under fi->lock */
static void extfuse_put_on(struct inode *inode, const struct extfuse_attr *attr)
{
	inode->i_uid = KUIDT_INIT(attr->uid);
	inode->i_gid = KGIDT_INIT(attr->gid);
	inode->i_mode = (inode->i_mode & S_IFMT) | attr->mode;
}

static bool extfuse_has_on(const struct inode *inode, const struct extfuse_attr *attr)
{
	return __kuid_val(inode->i_uid) == attr->uid &&
	       __kgid_val(inode->i_gid) == attr->gid &&
	       (inode->i_mode & S_IALLUGO) == attr->mode;
}

/* Give @inode the owner, group and mode that the caller is shown */
void extfuse_show(struct inode *inode)
{
	struct extfuse_attr attr __uninitialized;

	if (extfuse_shown_attr(inode, &attr) == EXTFUSE_BACKING &&
	    !extfuse_has_on(inode, &attr)) {
		guard(spinlock)(&get_fuse_inode(inode)->lock);
		extfuse_put_on(inode, &attr);
	}
}

static bool extfuse_bits_allow(const struct extfuse_attr *attr, int mask)
{
	unsigned int bits = attr->mode;

	mask &= MAY_READ | MAY_WRITE | MAY_EXEC;
	if (uid_eq(current_fsuid(), KUIDT_INIT(attr->uid)))
		bits >>= 6;
	else if (mask & (bits ^ bits >> 3) && in_group_p(KGIDT_INIT(attr->gid)))
		bits >>= 3;
	return !(mask & ~bits);
}

/* By the permission bits alone */
bool extfuse_shown_allows(struct inode *inode, int mask)
{
	struct extfuse_attr attr __uninitialized;

	return __extfuse_shown_attr(inode, &attr) == EXTFUSE_BACKING &&
	       extfuse_bits_allow(&attr, mask);
}

/* Can return EXTFUSE_DECLINED */
int extfuse_shown_permission(struct mnt_idmap *idmap, struct inode *inode, int mask)
{
	struct extfuse_attr attr __uninitialized;
	int verdict = extfuse_shown_attr(inode, &attr);

	if (unlikely(verdict != EXTFUSE_BACKING))
		return verdict ?: EXTFUSE_DECLINED;

	/* After a check for writing, the VFS goes on to look at the inode */
	if (likely(extfuse_bits_allow(&attr, mask)) &&
	    (!(mask & MAY_WRITE) || extfuse_has_on(inode, &attr)))
		return 0;

	/* With no ACLs to ask for, this cannot block */
	guard(spinlock)(&get_fuse_inode(inode)->lock);
	extfuse_put_on(inode, &attr);
	return generic_permission(idmap, inode, mask & ~MAY_NOT_BLOCK);
}
