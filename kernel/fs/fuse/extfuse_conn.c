// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: the memory of a bound connection.
 */

#include "extfuse_i.h"

/* Lets a burst of changes share one pass over the watchers */
#define EXTFUSE_REJUDGE_SOON	(HZ / 20)

static atomic64_t extfuse_last_conn_id;

struct extfuse_conn *extfuse_conn_alloc(struct fuse_conn *fc)
{
	struct extfuse_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);

	if (!conn)
		return NULL;

	conn->cpu = alloc_percpu(struct extfuse_cpu);
	if (!conn->cpu) {
		kfree(conn);
		return NULL;
	}
	conn->id = atomic64_inc_return(&extfuse_last_conn_id);
	conn->fc = fc;
	atomic64_set(&conn->generation, 1);
	INIT_LIST_HEAD(&conn->auditors);
	mutex_init(&conn->control_lock);
	INIT_LIST_HEAD(&conn->entry);
	mutex_init(&conn->marks_lock);
	spin_lock_init(&conn->prune_lock);
	INIT_LIST_HEAD(&conn->shrunk_dirs);
	refcount_set(&conn->count, 1);
	return conn;
}

static void extfuse_conn_free(struct rcu_head *rcu)
{
	struct extfuse_conn *conn = container_of(rcu, typeof(*conn), rcu);
	int cpu;

	for_each_possible_cpu(cpu) {
		put_cred(per_cpu_ptr(conn->cpu, cpu)->cred);
		put_cred(per_cpu_ptr(conn->cpu, cpu)->maker);
	}
	if (conn->group)
		fsnotify_put_group(conn->group);
	free_percpu(conn->cpu);
	free_percpu(conn->views);
	kfree(conn->layers);
	kfree(conn);
}

void extfuse_conn_put(struct extfuse_conn *conn)
{
	/* An RCU walk can still be in a file system that was unmounted */
	if (refcount_dec_and_test(&conn->count))
		call_rcu(&conn->rcu, extfuse_conn_free);
}

/* Make the caller the server, as whom the backing tree is used */
int extfuse_conn_take_creds(struct extfuse_conn *conn)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct cred *cred = prepare_creds();

		if (!cred)
			return -ENOMEM;
		per_cpu_ptr(conn->cpu, cpu)->cred = cred;
	}
	return 0;
}

/*
 * Get the server's credentials with another fsuid and fsgid, so that a file is
 * made and charged as its owner's from the start.  The caller acts as the server.
 */
const struct cred *extfuse_conn_maker(struct extfuse_conn *conn, kuid_t uid,
				      kgid_t gid)
{
	const struct cred *last;
	struct cred *new;

	preempt_disable();
	last = this_cpu_read(conn->cpu->maker);
	last = last && uid_eq(last->fsuid, uid) && gid_eq(last->fsgid, gid) ?
		get_cred(last) : NULL;
	preempt_enable();
	if (last)
		return last;

	new = prepare_creds();
	if (!new)
		return NULL;

	new->fsuid = uid;
	new->fsgid = gid;
	put_cred(this_cpu_xchg(conn->cpu->maker, get_cred(new)));
	return new;
}

/* For extfuse_recall() */
void extfuse_conn_keep(struct extfuse_conn *conn,
		       const struct extfuse_call *call, int verdict)
{
	const struct extfuse_ctx *ctx = &call->ctx;
	struct extfuse_kept *pair, new = {
		.generation = call->generation,
		.who = extfuse_who(ctx->uid, ctx->gid),
		.what = extfuse_what(ctx->opcode, ctx->flags, ctx->type | ctx->mode),
		.tag = ctx->tag,
		.parent_tag = ctx->parent_tag,
		.verdict = verdict,
	};

	if (call->particular || call->has_result)
		return;

	preempt_disable();
	pair = extfuse_kept_pair(conn, &new.tag, new.who, new.what);
	pair[1] = pair[0];
	pair[0] = new;
	preempt_enable();
}

/*
 * Void the verdicts that are kept, after a change to what they rest on.  A run
 * that missed the change read the generation before it, so what that run goes on
 * to keep is void too.
 */
void extfuse_conn_forget(struct extfuse_conn *conn)
{
	/* Pairs with extfuse_call_init() */
	atomic64_inc_return_release(&conn->generation);
}

/* See extfuse_watchers.c.  Does not sleep. */
void extfuse_conn_rejudge_soon(struct extfuse_conn *conn)
{
	if (!xa_empty(&conn->watchers))
		queue_delayed_work(system_unbound_wq, &conn->rejudge_soon,
				   EXTFUSE_REJUDGE_SOON);
}
