// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: the request hook, and questions to the server.
 */

#include "extfuse_i.h"

#define CREATE_TRACE_POINTS
#include "extfuse_trace.h"

/* The input of a user's ioctl is in pages */
static bool extfuse_is_question(const struct fuse_args *args)
{
	const struct fuse_ioctl_in *in = args->in_args[0].value;

	return args->opcode == FUSE_IOCTL && args->in_numargs == 2 &&
	       !args->in_pages && _IOC_TYPE(in->cmd) == EXTFUSE_IOC_MAGIC;
}

static bool extfuse_is_hooked(const struct fuse_args *args)
{
	/* The server frees things on forced requests, so it must get them */
	return (!args->force || args->opcode == FUSE_FLUSH) &&
	       !extfuse_is_question(args);
}

/* Requests whose success leaves nothing for the server to keep track of */
static bool extfuse_is_answerable(const struct fuse_args *args)
{
	switch (args->opcode) {
	case FUSE_LOOKUP:
	case FUSE_GETATTR:
	case FUSE_STATX:
	case FUSE_STATFS:
	case FUSE_ACCESS:
	case FUSE_FLUSH:
	case FUSE_GETXATTR:
	case FUSE_LISTXATTR:
		return true;
	default:
		return false;
	}
}

/* Check a program's reply, and return what the request then returns */
static ssize_t extfuse_take_answer(struct extfuse_call *call,
				   struct fuse_args *args)
{
	const struct fuse_entry_out *entry = call->result;

	if (!extfuse_is_answerable(args))
		goto invalid;
	if (!args->out_numargs)
		return 0;
	if (!call->has_result)
		goto invalid;
	if (args->out_argvar && args->out_numargs == 1) {
		args->out_args[0].size = call->written;
		return call->written;
	}
	if (call->written != call->room)
		goto invalid;
	/* A hit would add to a lookup count behind the server's back */
	if (args->opcode == FUSE_LOOKUP && entry->nodeid)
		goto invalid;
	return 0;

invalid:
	return extfuse_errno(call, EXTFUSE_DONE);
}

/* Return true, and the request's result in @ret, if a program ended it */
static bool extfuse_run_request(struct fuse_mount *fm, struct fuse_args *args,
				ssize_t *ret)
{
	struct extfuse_conn *conn = fm->fc->extfuse;
	struct extfuse_call call;
	int verdict;

	if (!extfuse_is_hooked(args) || !READ_ONCE(fm->fc->connected))
		return false;

	extfuse_call_init(&call, conn, args->opcode, args->nodeid);
	call.args = args;
	if (args->out_numargs && extfuse_is_answerable(args)) {
		call.result = args->out_args[0].value;
		call.room = args->out_args[0].size;
	}

	verdict = extfuse_run(conn, request, &call, EXTFUSE_SERVER);
	trace_extfuse_request(conn, &call.ctx, verdict);
	if (verdict == EXTFUSE_SERVER)
		return false;

	if (verdict == EXTFUSE_BACKING && extfuse_is_backable(args)) {
		if (args->opcode == FUSE_GETATTR && call.written != call.room)
			memset(call.result, 0, call.room);
		if (!conn->backed || !extfuse_serve_backed(fm, args, ret))
			return false;
		extfuse_count_served(conn, args->opcode);
		return true;
	}

	*ret = verdict == EXTFUSE_DONE ? extfuse_take_answer(&call, args) :
					 extfuse_errno(&call, verdict);
	if (*ret < 0)
		extfuse_count_refused(conn, args->opcode);
	else
		extfuse_count_served(conn, args->opcode);
	return true;
}

/* Return true, and the request's result in @ret, if it is not to be sent */
bool extfuse_request(struct fuse_mount *fm, struct fuse_args *args,
		     ssize_t *ret)
{
	struct extfuse_conn *conn = fm->fc->extfuse;

	if (!conn)
		return false;
	if (!extfuse_offers_nodes(conn))
		return extfuse_run_request(fm, args, ret);
	if (extfuse_is_introduction(args))
		return false;
	if (extfuse_run_request(fm, args, ret))
		return true;

	*ret = extfuse_name_nodes(fm->sb, args);
	return *ret;
}

/* Return the error with which the programs would end an ioctl, or zero */
int extfuse_preview_ioctl(struct inode *inode, unsigned int cmd)
{
	struct fuse_ioctl_in in = { .cmd = cmd };
	struct fuse_args args = {
		.opcode = FUSE_IOCTL,
		.nodeid = get_node_id(inode),
		.in_numargs = 1,
		.in_args[0].size = sizeof(in),
		.in_args[0].value = &in,
	};
	ssize_t ret;

	return extfuse_run_request(get_fuse_mount(inode), &args, &ret) ? ret : 0;
}

void extfuse_reply(struct fuse_conn *fc, struct fuse_args *args, ssize_t ret)
{
	struct extfuse_conn *conn = fc->extfuse;
	struct extfuse_call call;

	if (!conn || !extfuse_is_hooked(args))
		return;

	extfuse_call_init(&call, conn, args->opcode, args->nodeid);
	call.ctx.error = min_t(ssize_t, ret, 0);
	call.args = args;
	call.has_reply = ret >= 0;
	extfuse_run(conn, reply, &call, 0);
}

/**
 * extfuse_ask() - put a question to the server
 * @inode:  an inode of the mount
 * @cmd:    EXTFUSE_ASK_*
 * @call:   the context and name that the question is about
 * @answer: room for the answer
 * @size:   size of @answer
 *
 * Return: the length of the answer, or a negative errno.
 */
ssize_t extfuse_ask(struct inode *inode, unsigned int cmd,
		    const struct extfuse_call *call, void *answer, u32 size)
{
	struct extfuse_question question = { .ctx = call->ctx };
	struct fuse_ioctl_in in = {
		.cmd = cmd,
		.in_size = sizeof(question),
		.out_size = size,
	};
	struct fuse_ioctl_out out;
	ssize_t ret;

	FUSE_ARGS(args);

	if (extfuse_read_name(call, 0, question.name,
			      sizeof(question.name)) > NAME_MAX)
		return -ENAMETOOLONG;

	args.opcode = FUSE_IOCTL;
	/* The context says all, so the server needs no node for this */
	args.nodeid = extfuse_is_own(inode) ? FUSE_ROOT_ID : get_node_id(inode);
	args.in_numargs = 2;
	args.in_args[0].size = sizeof(in);
	args.in_args[0].value = &in;
	args.in_args[1].size = sizeof(question);
	args.in_args[1].value = &question;
	args.out_argvar = true;
	args.out_numargs = 2;
	args.out_args[0].size = sizeof(out);
	args.out_args[0].value = &out;
	args.out_args[1].size = size;
	args.out_args[1].value = answer;

	trace_extfuse_ask(get_fuse_conn(inode), args.nodeid, _IOC_NR(cmd));
	ret = fuse_simple_request(get_fuse_mount(inode), &args);
	if (ret < 0)
		return extfuse_errno(call, ret);
	if (out.result || out.flags)
		return extfuse_errno(call, out.result);
	return ret;
}
