// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: the struct_ops type, and what its programs may do.
 */

#include "extfuse_i.h"

#include <linux/bpf_verifier.h>
#include <linux/module.h>

struct extfuse_registration {
	struct list_head entry;
	const struct extfuse_ops *ops;
};

/* Protects both lists and the writing of extfuse_conn.ops */
static DEFINE_MUTEX(extfuse_ops_lock);
static LIST_HEAD(extfuse_registrations);
static LIST_HEAD(extfuse_conns);

static struct extfuse_registration *extfuse_find(const char *name)
{
	struct extfuse_registration *reg;

	lockdep_assert_held(&extfuse_ops_lock);
	list_for_each_entry(reg, &extfuse_registrations, entry) {
		if (!strncmp(reg->ops->name, name, EXTFUSE_OPS_NAME_LEN))
			return reg;
	}
	return NULL;
}

/* Point @conn at the programs called @name, until they are unregistered */
int extfuse_ops_get(struct extfuse_conn *conn, const char *name)
{
	struct extfuse_registration *reg;

	guard(mutex)(&extfuse_ops_lock);
	reg = extfuse_find(name);
	if (!reg)
		return -ENOENT;

	conn->version = reg->ops->version;
	conn->offers = reg->ops->offers;
	conn->gated = reg->ops->gate;
	rcu_assign_pointer(conn->ops, reg->ops);
	list_add(&conn->entry, &extfuse_conns);
	return 0;
}

void extfuse_ops_put(struct extfuse_conn *conn)
{
	guard(mutex)(&extfuse_ops_lock);
	RCU_INIT_POINTER(conn->ops, NULL);
	list_del_init(&conn->entry);
}

/*
 * The errno for a verdict that the caller has no other meaning for.  ECHILD
 * would restart a path walk, ESTALE would drop a dentry, ENOSYS would turn an
 * operation off for good, and the kernel's private codes must not reach user
 * space.
 */
int extfuse_errno(const struct extfuse_call *call, int verdict)
{
	if (verdict < 0 && verdict > -ERESTARTSYS && verdict != -ECHILD &&
	    verdict != -ESTALE && verdict != -ENOSYS)
		return verdict;

	pr_warn_ratelimited("extfuse: invalid answer %d for opcode %u\n",
			    verdict, call->ctx.opcode);
	return -EIO;
}

static int extfuse_copy(const void *src, u32 len, u32 offset, void *buf,
			u32 size)
{
	if (!src)
		return -ENODATA;
	if (offset > len)
		return -ERANGE;

	len = min(len - offset, size);
	memcpy(buf, src + offset, len);
	return len;
}

int extfuse_read_name(const struct extfuse_call *call, u32 offset, void *buf,
		      u32 size)
{
	struct dentry *entry = call->entry;

	if (entry) {
		/* Nothing else keeps a rename away during a path walk */
		guard(spinlock)(&entry->d_lock);
		return extfuse_copy(entry->d_name.name, entry->d_name.len,
				    offset, buf, size);
	}
	if (!call->name)
		return -ENODATA;
	return extfuse_copy(call->name->name, call->name->len, offset, buf,
			    size);
}

/*
 * Of the path from the directory whose tag the name inherits, the first name.  A
 * rename that races with this can make it any name on the way.
 */
static int extfuse_read_branch(const struct extfuse_call *call, u32 offset,
			       void *buf, u32 size)
{
	const struct extfuse_backing *dir = call->dir;
	struct dentry *dentry;
	unsigned int depth;

	if (!dir || !(dir->place.tag.flags & EXTFUSE_TAG_INHERIT) ||
	    dir->place.depth >= EXTFUSE_MAX_BRANCH)
		return -ENODATA;
	if (!dir->place.depth)
		return extfuse_read_name(call, offset, buf, size);

	/* The backing tree has neither a graft's name nor what is above it */
	dentry = dir->path.dentry;
	for (depth = dir->place.depth; ; depth--) {
		if (!dir->anchor || dentry == dir->anchor->path.dentry)
			return -ENODATA;
		if (depth == 1)
			break;
		dentry = READ_ONCE(dentry->d_parent);
	}

	guard(spinlock)(&dentry->d_lock);
	return extfuse_copy(dentry->d_name.name, dentry->d_name.len, offset, buf,
			    size);
}

static int extfuse_read_in(const struct extfuse_call *call, u32 i, u32 offset,
			   void *buf, u32 size)
{
	const struct fuse_args *args = call->args;

	/* The last argument may be in pages, which are not for programs */
	if (!args || i + args->in_pages >= args->in_numargs)
		return -ENODATA;
	return extfuse_copy(args->in_args[i].value, args->in_args[i].size,
			    offset, buf, size);
}

static int extfuse_read_out(const struct extfuse_call *call, u32 i, u32 offset,
			    void *buf, u32 size)
{
	const struct fuse_args *args = call->args;

	/* Before a successful reply the buffers are uninitialised */
	if (!call->has_reply || i + args->out_pages >= args->out_numargs)
		return -ENODATA;
	return extfuse_copy(args->out_args[i].value, args->out_args[i].size,
			    offset, buf, size);
}

static int extfuse_read(const struct extfuse_call *call, u32 source, u32 offset,
			void *buf, u32 size)
{
	switch (source) {
	case EXTFUSE_SRC_NAME:
		return extfuse_read_name(call, offset, buf, size);
	case EXTFUSE_SRC_BRANCH:
		return extfuse_read_branch(call, offset, buf, size);
	case EXTFUSE_SRC_BACKING:
		return extfuse_copy(call->real, sizeof(*call->real), offset, buf,
				    size);
	case EXTFUSE_SRC_MESSAGE:
		if (!call->control)
			return -ENODATA;
		return extfuse_copy(call->control->message, call->control->size,
				    offset, buf, size);
	case EXTFUSE_SRC_IN0 ... EXTFUSE_SRC_IN2:
		return extfuse_read_in(call, source - EXTFUSE_SRC_IN0, offset,
				       buf, size);
	case EXTFUSE_SRC_OUT0 ... EXTFUSE_SRC_OUT1:
		return extfuse_read_out(call, source - EXTFUSE_SRC_OUT0, offset,
					buf, size);
	default:
		return -EINVAL;
	}
}

__bpf_kfunc_start_defs();

/**
 * bpf_extfuse_read() - copy a name, a control message or an argument
 * @ctx:     the callback's context
 * @source:  enum extfuse_source
 * @offset:  where in the source to start
 * @buf:     destination; what is not copied to is zeroed
 * @buf__sz: size of @buf
 *
 * Return: the number of bytes copied, or a negative errno.
 */
__bpf_kfunc int bpf_extfuse_read(struct extfuse_ctx *ctx, u32 source,
				 u32 offset, void *buf, u32 buf__sz)
{
	struct extfuse_call *call = container_of(ctx, typeof(*call), ctx);
	int ret = extfuse_read(call, source, offset, buf, buf__sz);
	u32 copied = max(ret, 0);

	/* A view is kept by these too */
	if (source != EXTFUSE_SRC_BACKING || ctx->opcode != FUSE_GETATTR)
		call->particular = true;
	memset(buf + copied, 0, buf__sz - copied);
	return ret;
}

/**
 * bpf_extfuse_write() - set the callback's result
 * @ctx:     the callback's context
 * @buf:     the whole result, whose type depends on the callback
 * @buf__sz: size of @buf
 *
 * Return: 0, -EPERM if this call has no result, or -ERANGE if it is too long.
 */
__bpf_kfunc int bpf_extfuse_write(struct extfuse_ctx *ctx, const void *buf,
				  u32 buf__sz)
{
	struct extfuse_call *call = container_of(ctx, typeof(*call), ctx);

	if (!call->result)
		return -EPERM;
	if (buf__sz > call->room)
		return -ERANGE;

	memcpy(call->result, buf, buf__sz);
	call->written = buf__sz;
	call->has_result = true;
	return 0;
}

/**
 * bpf_extfuse_in_group() - test the caller's fsgid and supplementary groups
 * @ctx: the callback's context
 * @gid: the group
 *
 * Return: 1 if the caller is a member, else 0.
 */
__bpf_kfunc int bpf_extfuse_in_group(struct extfuse_ctx *ctx, u32 gid)
{
	container_of(ctx, struct extfuse_call, ctx)->particular = true;
	return !!in_group_p(KGIDT_INIT(gid));
}

__bpf_kfunc_end_defs();

/* Only a trusted context is known to sit in a struct extfuse_call */
BTF_KFUNCS_START(extfuse_kfunc_ids)
BTF_ID_FLAGS(func, bpf_extfuse_read, EXTFUSE_KF_TRUSTED)
BTF_ID_FLAGS(func, bpf_extfuse_write, EXTFUSE_KF_TRUSTED)
BTF_ID_FLAGS(func, bpf_extfuse_in_group, EXTFUSE_KF_TRUSTED)
BTF_KFUNCS_END(extfuse_kfunc_ids)

static const struct btf_kfunc_id_set extfuse_kfunc_set = {
	.owner	= THIS_MODULE,
	.set	= &extfuse_kfunc_ids,
};

/* No helper that reads kernel memory or hands out a pointer into it */
static const struct bpf_func_proto *
extfuse_get_func_proto(enum bpf_func_id func_id, const struct bpf_prog *prog)
{
	switch (func_id) {
	case BPF_FUNC_map_lookup_elem:
	case BPF_FUNC_map_update_elem:
	case BPF_FUNC_map_delete_elem:
	case BPF_FUNC_for_each_map_elem:
	case BPF_FUNC_loop:
	case BPF_FUNC_spin_lock:
	case BPF_FUNC_spin_unlock:
	case BPF_FUNC_ringbuf_output:
	case BPF_FUNC_ringbuf_reserve:
	case BPF_FUNC_ringbuf_submit:
	case BPF_FUNC_ringbuf_discard:
	case BPF_FUNC_ktime_get_ns:
	case BPF_FUNC_ktime_get_boot_ns:
	case BPF_FUNC_get_current_pid_tgid:
	case BPF_FUNC_get_smp_processor_id:
		return extfuse_base_func_proto(func_id, prog);
	default:
		return NULL;
	}
}

static bool extfuse_is_valid_access(int off, int size,
				    enum bpf_access_type type,
				    const struct bpf_prog *prog,
				    struct bpf_insn_access_aux *info)
{
	return bpf_tracing_btf_ctx_access(off, size, type, prog, info);
}

/* Without ->btf_struct_access() the context is read-only */
static const struct bpf_verifier_ops extfuse_verifier_ops = {
	.get_func_proto		= extfuse_get_func_proto,
	.is_valid_access	= extfuse_is_valid_access,
};

static int extfuse_ops_init(struct btf *btf)
{
	return 0;
}

static int __maybe_unused
extfuse_ops_check_member(const struct btf_type *t,
			 const struct btf_member *member,
			 const struct bpf_prog *prog)
{
	/* Every callback runs under rcu_read_lock() */
	return extfuse_prog_sleepable(prog) ? -EINVAL : 0;
}

static int extfuse_ops_init_member(const struct btf_type *t,
				   const struct btf_member *member,
				   void *kdata, const void *udata)
{
	const struct extfuse_ops *uops = udata;
	struct extfuse_ops *ops = kdata;

	switch (__btf_member_bit_offset(t, member) / 8) {
	case offsetof(struct extfuse_ops, version):
		if (!uops->version || uops->version > EXTFUSE_VERSION)
			return -EPROTONOSUPPORT;
		ops->version = uops->version;
		return 1;
	case offsetof(struct extfuse_ops, name):
		if (strscpy_pad(ops->name, uops->name, sizeof(ops->name)) <= 0)
			return -EINVAL;
		return 1;
	case offsetof(struct extfuse_ops, offers):
		if (uops->offers & ~(EXTFUSE_OFFERS_READING | EXTFUSE_OFFERS_CHANGING) ||
		    (uops->offers && uops->version < 2))
			return -EINVAL;
		ops->offers = uops->offers;
		return 1;
	default:
		return 0;
	}
}

static int extfuse_ops_reg(EXTFUSE_REG_PARAMS(kdata))
{
	const struct extfuse_ops *ops = kdata;
	struct extfuse_registration *reg;

	guard(mutex)(&extfuse_ops_lock);
	if (extfuse_find(ops->name))
		return -EEXIST;

	reg = kmalloc(sizeof(*reg), GFP_KERNEL);
	if (!reg)
		return -ENOMEM;

	reg->ops = ops;
	list_add(&reg->entry, &extfuse_registrations);
	return 0;
}

static void extfuse_ops_unreg(EXTFUSE_REG_PARAMS(kdata))
{
	const struct extfuse_ops *ops = kdata;
	struct extfuse_registration *reg;
	struct extfuse_conn *conn;

	mutex_lock(&extfuse_ops_lock);
	reg = extfuse_find(ops->name);
	list_del(&reg->entry);
	list_for_each_entry(conn, &extfuse_conns, entry) {
		if (rcu_access_pointer(conn->ops) == ops) {
			RCU_INIT_POINTER(conn->ops, NULL);
			extfuse_conn_forget(conn);
		}
	}
	mutex_unlock(&extfuse_ops_lock);

	kfree(reg);
	/* Wait for the callbacks that are running */
	synchronize_rcu();
}

static int extfuse_cfi_stub(struct extfuse_ctx *ctx)
{
	return EXTFUSE_SERVER;
}

static struct extfuse_ops extfuse_cfi_stubs __maybe_unused = {
	.derive		= extfuse_cfi_stub,
	.gate		= extfuse_cfi_stub,
	.request	= extfuse_cfi_stub,
	.reply		= extfuse_cfi_stub,
	.control	= extfuse_cfi_stub,
	.release	= extfuse_cfi_stub,
};

struct bpf_struct_ops bpf_extfuse_ops = {
	.verifier_ops	= &extfuse_verifier_ops,
	.init		= extfuse_ops_init,
	.init_member	= extfuse_ops_init_member,
	.reg		= extfuse_ops_reg,
	.unreg		= extfuse_ops_unreg,
	.name		= "extfuse_ops",
	EXTFUSE_LATER_OPS(extfuse_ops_check_member, &extfuse_cfi_stubs),
};

int __init extfuse_bpf_init(void)
{
	int err;

	err = register_btf_kfunc_id_set(BPF_PROG_TYPE_STRUCT_OPS,
					&extfuse_kfunc_set);
	if (err)
		return err;

	return register_bpf_struct_ops(&bpf_extfuse_ops, extfuse_ops);
}
