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

static bool extfuse_offer_taken(const struct extfuse_call *call, int verdict)
{
	return verdict == EXTFUSE_BACKING &&
	       (!call->has_result ||
		(call->written == call->room && extfuse_attr_valid(call->result)));
}

static int extfuse_run_offer(struct extfuse_conn *conn,
			     struct extfuse_call *call)
{
	int verdict;
	bool keep;

	if (!READ_ONCE(conn->fc->connected))
		return -ENOTCONN;

	verdict = extfuse_run(conn, request, call, EXTFUSE_SERVER);
	keep = extfuse_take_keep(conn, &verdict);
	trace_extfuse_request(conn, &call->ctx, verdict);
	if (verdict == EXTFUSE_SERVER)
		return verdict;

	if (!extfuse_offer_taken(call, verdict)) {
		extfuse_count_refused(conn, call->ctx.opcode);
		return extfuse_errno(call, verdict);
	}
	if (keep)
		extfuse_conn_keep(conn, call, verdict);
	return verdict;
}

static noinline int extfuse_offer_anew(struct inode *inode, u32 opcode,
				       u32 flags, struct extfuse_attr *attr)
{
	struct extfuse_conn *conn = extfuse_conn_of(inode);
	struct extfuse_call call __uninitialized;
	struct extfuse_place place;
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
	rcu_read_lock();
	backing = extfuse_backing_rcu(inode);
	if (likely(backing && extfuse_place_current(backing)) &&
	    !trace_extfuse_request_enabled())
		verdict = extfuse_recall(extfuse_conn_of(inode),
					 &backing->place.tag,
					 &backing->place.parent_tag,
					 extfuse_what(opcode, flags,
						      extfuse_mode_of(inode, backing)));
	rcu_read_unlock();
	return verdict ?: extfuse_offer_anew(inode, opcode, flags, attr);
}
