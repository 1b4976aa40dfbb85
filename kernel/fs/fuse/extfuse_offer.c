// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: offering the programs to do an operation on the backing inode.
 *
 * An offer comes after the gate, and before FUSE has made a request.
 */

#include "extfuse_i.h"
#include "extfuse_trace.h"

#define EXTFUSE_ATTR_ALL	(EXTFUSE_ATTR_UID | EXTFUSE_ATTR_GID | \
				 EXTFUSE_ATTR_MODE | EXTFUSE_ATTR_NLINK)

static bool extfuse_attr_valid(const struct extfuse_attr *attr)
{
	return !(attr->valid & ~EXTFUSE_ATTR_ALL) &&
	       !(attr->mode & ~S_IALLUGO) &&
	       uid_valid(KUIDT_INIT(attr->uid)) &&
	       gid_valid(KGIDT_INIT(attr->gid));
}

static bool extfuse_new_valid(const struct extfuse_new *new, bool is_dir)
{
	u32 allowed = EXTFUSE_NEW_UID | EXTFUSE_NEW_GID | EXTFUSE_NEW_MODE |
		      EXTFUSE_NEW_PROJECT;

	if (new->valid & EXTFUSE_NEW_GID)
		allowed |= EXTFUSE_NEW_EXACT_GID;
	if (new->valid & EXTFUSE_NEW_MODE)
		allowed |= EXTFUSE_NEW_EXACT_MODE;
	if (new->valid & EXTFUSE_NEW_PROJECT && is_dir)
		allowed |= EXTFUSE_NEW_PROJINHERIT;

	return !(new->valid & ~allowed) && !(new->mode & ~S_IALLUGO) &&
	       uid_valid(KUIDT_INIT(new->uid)) &&
	       gid_valid(KGIDT_INIT(new->gid)) &&
	       new->acl_size <= (is_dir ? sizeof(new->default_acl) : 0);
}

static bool extfuse_offer_taken(const struct extfuse_call *call, int verdict)
{
	u32 opcode = call->ctx.opcode;

	/* Such a change is the server's to make, but the programs can ignore it */
	if (call->ctx.flags & EXTFUSE_F_OWNER)
		return verdict == EXTFUSE_DONE;
	if (verdict == EXTFUSE_IF_FOUND)
		return opcode == FUSE_LOOKUP;
	if (verdict != EXTFUSE_BACKING)
		return false;

	if (!call->has_result || opcode == FUSE_RENAME)
		return true;
	if (call->written != call->room)
		return false;
	return opcode == FUSE_GETATTR ? extfuse_attr_valid(call->result) :
		extfuse_new_valid(call->result, opcode == FUSE_MKDIR);
}

int extfuse_run_offer(struct extfuse_conn *conn, struct extfuse_call *call)
{
	int verdict;

	if (!READ_ONCE(conn->fc->connected))
		return -ENOTCONN;

	verdict = extfuse_run(conn, request, call, EXTFUSE_SERVER);
	call->keep = extfuse_take_keep(conn, &verdict);
	trace_extfuse_request(conn, &call->ctx, verdict);
	if (verdict == EXTFUSE_SERVER)
		return verdict;

	if (!extfuse_offer_taken(call, verdict)) {
		extfuse_count_refused(conn, call->ctx.opcode);
		return extfuse_errno(call, verdict);
	}
	if (call->keep)
		extfuse_conn_keep(conn, call, verdict);
	return verdict;
}

static noinline int extfuse_offer_anew(struct inode *inode, u32 opcode,
				       u32 flags, struct extfuse_attr *attr)
{
	struct extfuse_conn *conn = extfuse_conn_of(inode);
	struct extfuse_call call __uninitialized;
	struct extfuse_place place;
	struct extfuse_attr real;
	int err;

	err = extfuse_get_place(inode, true, &place);
	if (err) {
		struct extfuse_backing *backing;

		if (opcode == FUSE_OPEN || opcode == FUSE_OPENDIR)
			return err;

		/* A file that is open goes on working where it has no tag */
		guard(rcu)();
		backing = extfuse_backing_rcu(inode);
		if (!backing)
			return err;
		place = backing->place;
	}

	extfuse_call_init(&call, conn, opcode, get_node_id(inode));
	extfuse_call_set_place(&call, &place, inode->i_mode);
	call.ctx.flags = flags;
	call.ctx.mode = extfuse_backing_mode(inode);
	if (opcode == FUSE_OPEN) {
		const struct inode *owned = d_inode(get_fuse_inode(inode)->extfuse_dentry);

		real = extfuse_attr_of(__kuid_val(owned->i_uid), __kgid_val(owned->i_gid),
				       call.ctx.mode);
		call.real = &real;
	}
	call.result = attr;
	call.room = sizeof(*attr);
	return extfuse_run_offer(conn, &call);
}

/**
 * extfuse_offer() - let the programs send an operation to the backing inode
 * @inode:  the FUSE inode
 * @opcode: the request that the server would get
 * @flags:  EXTFUSE_F_*
 * @attr:   for FUSE_GETATTR, zeroed room for the attributes to replace
 *
 * Return: a verdict that is valid for @opcode, or a negative errno.  If that is
 * more than EXTFUSE_SERVER, @inode has a backing.
 */
int extfuse_offer(struct inode *inode, u32 opcode, u32 flags,
		  struct extfuse_attr *attr)
{
	struct extfuse_backing *backing;
	int verdict = 0;

	flags |= EXTFUSE_F_BACKED;
	rcu_read_lock_sched();
	backing = extfuse_backing_rcu(inode);
	if (likely(backing && extfuse_place_current(backing)) &&
	    !trace_extfuse_request_enabled())
		verdict = extfuse_recall(extfuse_conn_of(inode),
					 &backing->place.tag,
					 &backing->place.parent_tag,
					 extfuse_what(opcode, flags,
						      extfuse_mode_of(inode, backing)));
	rcu_read_unlock_sched();
	return verdict ?: extfuse_offer_anew(inode, opcode, flags, attr);
}

/* The same for an operation that the programs have to ask for */
int extfuse_offer_if_wanted(struct inode *inode, u32 opcode, u32 flags)
{
	if (!extfuse_offers(extfuse_conn_of(inode), opcode) || fuse_is_bad(inode))
		return EXTFUSE_SERVER;
	return extfuse_offer(inode, opcode, flags, NULL);
}

/**
 * extfuse_offer_name() - offer an operation on a name
 * @dir:    the FUSE directory
 * @parent: its backing, from extfuse_backing_placed()
 * @entry:  the name, which cannot be renamed during the call
 * @opcode: the request that the server would get
 * @flags:  EXTFUSE_F_*
 * @mode:   gives the type of the file that has the name, or is to get it
 * @result: zeroed room for a struct extfuse_new or a rename's key, if any
 *
 * Return: a verdict that is valid for @opcode, or a negative errno.
 */
int extfuse_offer_name(struct inode *dir, const struct extfuse_backing *parent,
		       struct dentry *entry, u32 opcode, u32 flags, umode_t mode,
		       void *result)
{
	struct extfuse_conn *conn = extfuse_conn_of(dir);
	struct extfuse_place place = parent->place;
	struct extfuse_call call __uninitialized;
	int ret;

	ret = extfuse_derive(dir, NULL, &entry->d_name, true, &place);
	if (ret)
		return ret;

	flags |= EXTFUSE_F_BACKED | EXTFUSE_F_NO_INODE;
	if (IS_CASEFOLDED(d_inode(parent->path.dentry)))
		flags |= EXTFUSE_F_FOLDED;
	if (!trace_extfuse_request_enabled()) {
		ret = extfuse_recall(conn, &place.tag, &place.parent_tag,
				     extfuse_what(opcode, flags, mode & S_IFMT));
		if (ret)
			return ret;
	}

	extfuse_call_init(&call, conn, opcode, get_node_id(dir));
	extfuse_call_set_place(&call, &place, mode);
	call.ctx.flags = flags;
	call.name = &entry->d_name;
	call.dir = parent;
	call.result = result;
	call.room = opcode == FUSE_RENAME ? EXTFUSE_RENAME_KEY_SIZE :
					    sizeof(struct extfuse_new);
	return extfuse_run_offer(conn, &call);
}
