// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: the gate, which judges each caller whatever is in the caches.
 *
 * Without @may_block these functions are safe in RCU walk, and return -ECHILD
 * where they would have to sleep.  Any other error is final.
 */

#include "extfuse_i.h"
#include "extfuse_trace.h"

static int extfuse_verdict(struct extfuse_conn *conn, struct inode *inode,
			   struct extfuse_call *call, bool may_block)
{
	int verdict;
	bool keep;

	if (unlikely(!READ_ONCE(conn->fc->connected)))
		return -ENOTCONN;
	if (!conn->gated)
		return 0;

	/* The server relies on the gate, so without programs nothing passes */
	verdict = extfuse_run(conn, gate, call, -EACCES);
	keep = extfuse_take_keep(conn, &verdict);
	if (likely(verdict == EXTFUSE_DONE)) {
		if (keep)
			extfuse_conn_keep(conn, call, verdict);
		return 0;
	}
	if (verdict == EXTFUSE_SERVER)
		return may_block ?
			extfuse_ask(inode, EXTFUSE_ASK_GATE, call, NULL, 0) :
			-ECHILD;

	extfuse_count_refused(conn, call->ctx.opcode);
	return extfuse_errno(call, verdict);
}

int extfuse_gate(struct inode *inode, struct extfuse_call *call, bool may_block)
{
	struct extfuse_conn *conn = extfuse_conn_of(inode);
	int err = extfuse_verdict(conn, inode, call, may_block);

	if (err == -ECHILD)
		return err;

	trace_extfuse_gate(conn, &call->ctx, err);
	if (extfuse_audited(conn, err) && (err || !call->quiet))
		extfuse_audit_event(inode, call->entry, call->name,
				    call->ctx.opcode, err);
	return err;
}

static int extfuse_describe(struct extfuse_call *call, struct inode *inode,
			    struct dentry *entry, u32 opcode, bool may_block)
{
	struct extfuse_place place;
	int err;

	err = extfuse_get_place(inode, may_block, &place);
	if (err)
		return err;

	extfuse_call_init(call, extfuse_conn_of(inode), opcode,
			  get_node_id(inode));
	extfuse_call_set_place(call, &place, inode->i_mode);
	call->entry = entry;
	return 0;
}

static bool extfuse_inode_skipped(struct inode *inode, u32 opcode, u32 flags)
{
	struct extfuse_backing *backing;
	umode_t mode;

	guard(rcu)();
	backing = extfuse_backing_rcu(inode);
	if (!backing || !extfuse_place_current(backing))
		return false;

	mode = extfuse_mode_of(inode, backing);
	if (opcode == FUSE_LOOKUP)
		mode &= S_IFMT;
	return extfuse_gate_skipped(extfuse_conn_of(inode), &backing->place.tag,
				    &backing->place.parent_tag,
				    extfuse_what(opcode, flags, mode));
}

static noinline int extfuse_judge_inode(struct inode *inode,
					struct dentry *entry, u32 opcode,
					u32 flags, bool may_block)
{
	struct extfuse_call call __uninitialized;
	int err;

	err = extfuse_describe(&call, inode, entry, opcode, may_block);
	if (err)
		return err;

	call.ctx.flags = flags;
	call.ctx.mode = extfuse_backing_mode(inode);
	call.quiet = opcode == FUSE_ACCESS && !(flags & EXTFUSE_F_QUERY) &&
		     flags & EXTFUSE_F_WRITE;
	return extfuse_gate(inode, &call, may_block);
}

/* Judge an operation on @inode.  @entry only gives the name, and may be NULL. */
int extfuse_gate_inode(struct inode *inode, struct dentry *entry, u32 opcode,
		       u32 flags, bool may_block)
{
	int err = extfuse_check_fixed(inode, may_block);

	if (err || likely(extfuse_inode_skipped(inode, opcode, flags)))
		return err;
	return extfuse_judge_inode(inode, entry, opcode, flags, may_block);
}

/* Judge the lookup of a name again, now that its inode is known */
int extfuse_gate_found(struct inode *inode, struct dentry *entry)
{
	struct extfuse_call call __uninitialized;
	int err;

	if (extfuse_inode_skipped(inode, FUSE_LOOKUP, 0))
		return 0;

	err = extfuse_describe(&call, inode, entry, FUSE_LOOKUP, true);
	if (err)
		return err;

	call.quiet = true;
	return extfuse_gate(inode, &call, true);
}

/* Judge again whether the caller may have a watch on @dir */
int extfuse_gate_watcher(struct inode *dir, bool may_block)
{
	struct extfuse_call call __uninitialized;
	int err;

	err = extfuse_describe(&call, dir, NULL, FUSE_ACCESS, may_block);
	if (err)
		return err;

	call.ctx.flags = EXTFUSE_F_READ;
	call.ctx.mode = extfuse_backing_mode(dir);
	call.quiet = true;
	return extfuse_gate(dir, &call, may_block);
}

/* The name is @entry's, or else @name */
static int extfuse_describe_name(struct extfuse_call *call, struct inode *dir,
				 struct dentry *entry, const struct qstr *name,
				 u32 opcode, bool may_block)
{
	struct extfuse_place place;
	int err;

	err = extfuse_get_place(dir, may_block, &place);
	if (!err)
		err = extfuse_derive(dir, entry, name, may_block, &place);
	if (err)
		return err;

	extfuse_call_init(call, extfuse_conn_of(dir), opcode, get_node_id(dir));
	extfuse_call_set_place(call, &place, 0);
	call->ctx.flags = EXTFUSE_F_NO_INODE;
	call->entry = entry;
	call->name = name;
	return 0;
}

static bool extfuse_name_skipped(struct inode *dir, u32 opcode, umode_t mode)
{
	struct extfuse_backing *backing;
	const struct extfuse_tag *tag;

	guard(rcu)();
	backing = extfuse_backing_rcu(dir);
	if (!backing || !extfuse_place_current(backing))
		return false;

	tag = &backing->place.tag;
	return tag->flags & EXTFUSE_TAG_INHERIT &&
	       extfuse_gate_skipped(extfuse_conn_of(dir), tag, tag,
				    extfuse_what(opcode, EXTFUSE_F_NO_INODE,
						 mode & S_IFMT));
}

static noinline int extfuse_judge_name(struct inode *dir, struct dentry *entry,
				       u32 opcode, umode_t mode, bool may_block)
{
	struct extfuse_call call __uninitialized;
	int err;

	err = extfuse_describe_name(&call, dir, entry, NULL, opcode, may_block);
	if (err)
		return err;

	call.ctx.type = mode & S_IFMT;
	return extfuse_gate(dir, &call, may_block);
}

/*
 * Judge an operation on a name by the tag that it would have, so that the
 * verdict cannot tell whether it exists.
 */
int extfuse_gate_name(struct inode *dir, struct dentry *entry, u32 opcode,
		      umode_t mode, bool may_block)
{
	if (likely(extfuse_name_skipped(dir, opcode, mode)))
		return 0;
	return extfuse_judge_name(dir, entry, opcode, mode, may_block);
}

/* The same for a lookup that has no dentry yet, and that is judged again later */
int extfuse_gate_screen(struct inode *dir, const struct qstr *name)
{
	struct extfuse_call call __uninitialized;
	int err;

	err = extfuse_describe_name(&call, dir, NULL, name, FUSE_LOOKUP, false);
	if (err)
		return err;

	call.quiet = true;
	return extfuse_gate(dir, &call, false);
}
