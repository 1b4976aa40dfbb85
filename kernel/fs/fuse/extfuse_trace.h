/* SPDX-License-Identifier: GPL-2.0 */
/*
 * ExtFUSE: tracepoints.  @connection is as in FUSE's own, which show the
 * requests that reach the server.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM extfuse

#if !defined(_TRACE_EXTFUSE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_EXTFUSE_H

#include <linux/tracepoint.h>

DECLARE_EVENT_CLASS(extfuse_call_class,
		    TP_PROTO(const struct extfuse_conn *conn,
			     const struct extfuse_ctx *ctx, int result),

	TP_ARGS(conn, ctx, result),

	TP_STRUCT__entry(
		__field(u64,	nodeid)
		__field(u64,	tag_id)
		__field(dev_t,	connection)
		__field(u32,	opcode)
		__field(u32,	uid)
		__field(u32,	flags)
		__field(u32,	tag_kind)
		__field(int,	result)
	),

	TP_fast_assign(
		__entry->nodeid		= ctx->nodeid;
		__entry->tag_id		= ctx->tag.id;
		__entry->connection	= conn->fc->dev;
		__entry->opcode		= ctx->opcode;
		__entry->uid		= ctx->uid;
		__entry->flags		= ctx->flags;
		__entry->tag_kind	= ctx->tag.kind;
		__entry->result		= result;
	),

	TP_printk("connection=%u opcode=%u nodeid=%llu uid=%u flags=0x%x tag=%u:0x%llx result=%d",
		  __entry->connection, __entry->opcode, __entry->nodeid,
		  __entry->uid, __entry->flags, __entry->tag_kind,
		  __entry->tag_id, __entry->result)
);

/* The gate has decided; @result is zero or the caller's error */
DEFINE_EVENT(extfuse_call_class, extfuse_gate,
	     TP_PROTO(const struct extfuse_conn *conn, const struct extfuse_ctx *ctx,
		      int result),
	     TP_ARGS(conn, ctx, result));

/* ->request() has returned @result */
DEFINE_EVENT(extfuse_call_class, extfuse_request,
	     TP_PROTO(const struct extfuse_conn *conn, const struct extfuse_ctx *ctx,
		      int result),
	     TP_ARGS(conn, ctx, result));

DECLARE_EVENT_CLASS(extfuse_node_class,
		    TP_PROTO(const struct fuse_conn *fc, u64 nodeid, u32 opcode),

	TP_ARGS(fc, nodeid, opcode),

	TP_STRUCT__entry(
		__field(u64,	nodeid)
		__field(dev_t,	connection)
		__field(u32,	opcode)
	),

	TP_fast_assign(
		__entry->nodeid		= nodeid;
		__entry->connection	= fc->dev;
		__entry->opcode		= opcode;
	),

	TP_printk("connection=%u opcode=%u nodeid=%llu",
		  __entry->connection, __entry->opcode, __entry->nodeid)
);

/* An operation on an open file goes to its backing file */
DEFINE_EVENT(extfuse_node_class, extfuse_file,
	     TP_PROTO(const struct fuse_conn *fc, u64 nodeid, u32 opcode),
	     TP_ARGS(fc, nodeid, opcode));

/* The server is about to get a question; @opcode is its ioctl's number */
DEFINE_EVENT(extfuse_node_class, extfuse_ask,
	     TP_PROTO(const struct fuse_conn *fc, u64 nodeid, u32 opcode),
	     TP_ARGS(fc, nodeid, opcode));

#endif /* _TRACE_EXTFUSE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE extfuse_trace
#include <trace/define_trace.h>
