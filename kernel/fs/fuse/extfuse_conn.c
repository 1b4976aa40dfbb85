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
	INIT_LIST_HEAD(&conn->auditors);
	mutex_init(&conn->control_lock);
	INIT_LIST_HEAD(&conn->entry);
	spin_lock_init(&conn->prune_lock);
	INIT_LIST_HEAD(&conn->shrunk_dirs);
	refcount_set(&conn->count, 1);
	return conn;
}

static void extfuse_conn_free(struct rcu_head *rcu)
{
	struct extfuse_conn *conn = container_of(rcu, typeof(*conn), rcu);
	int cpu;

	for_each_possible_cpu(cpu)
		put_cred(per_cpu_ptr(conn->cpu, cpu)->cred);
	free_percpu(conn->cpu);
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

/* See extfuse_watchers.c.  Does not sleep. */
void extfuse_conn_rejudge_soon(struct extfuse_conn *conn)
{
	if (!xa_empty(&conn->watchers))
		queue_delayed_work(system_unbound_wq, &conn->rejudge_soon,
				   EXTFUSE_REJUDGE_SOON);
}
