/* SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0) */
/*
 * The gate is the BPF program that ExtFUSE runs to allow or refuse each
 * operation.  This is its logic.  When the BPF map is full, or MediaProvider
 * has to be asked, it falls back to the daemon (EXTFUSE_ASK_GATE), which
 * compiles the same code.
 */
#ifndef SDCARD_GATE_H
#define SDCARD_GATE_H

#include "sdcard_rules.h"
#include "sdcard_view.h"

#define SDCARD_TYPE_DIR		0040000

/* What an operation needs on a per-uid mount */
static __sdcard_inline enum sdcard_need
sdcard_gate_need(const struct extfuse_ctx *ctx)
{
	__u32 flags = ctx->flags;

	switch (ctx->opcode) {
	case FUSE_LOOKUP:
	case FUSE_GETATTR:
	case FUSE_LINK:		/* the daemon refuses them all */
		return SDCARD_NEED_SEE;
	case FUSE_ACCESS:
		/* A create or unlink is checked next, with the entry's name */
		if (ctx->type == SDCARD_TYPE_DIR && !(flags & EXTFUSE_F_QUERY))
			flags &= ~EXTFUSE_F_WRITE;
		break;
	case FUSE_OPEN:
	case FUSE_OPENDIR:
	case FUSE_READDIR:
	case FUSE_SETATTR:
		break;
	case FUSE_MKDIR:
		return SDCARD_NEED_MKDIR;
	default:
		return SDCARD_NEED_RELINK;
	}

	if (flags & EXTFUSE_F_WRITE)
		return SDCARD_NEED_WRITE;
	return flags & EXTFUSE_F_READ ? SDCARD_NEED_READ : SDCARD_NEED_SEE;
}

/* What generic_permission() would make of the owner and mode that a view shows */
static __sdcard_inline int sdcard_gate_view(struct sdcard_env *env,
					    const struct sdcard_config *config,
					    const struct extfuse_ctx *ctx)
{
	__u32 wanted = ctx->flags & (EXTFUSE_F_READ | EXTFUSE_F_WRITE |
				     EXTFUSE_F_EXEC);
	struct extfuse_tag tag = ctx->tag;
	__u32 lower_mode = ctx->mode;
	struct sdcard_owner owner;

	if (sdcard_view_refuses(&tag))
		return EACCES;

	if (ctx->opcode == FUSE_LOOKUP) {
		tag = ctx->parent_tag;
		lower_mode = 0700;
		wanted = EXTFUSE_F_EXEC;
	} else if (ctx->opcode == FUSE_READDIR) {
		return 0;
	}
	/* For a create or unlink, FUSE_ACCESS has checked the directory */
	if (!wanted || !ctx->uid)
		return 0;

	owner = sdcard_view_owner(env, config, &tag, lower_mode);
	if (ctx->flags & EXTFUSE_F_OWNER)
		return ctx->uid == owner.uid ? 0 : EPERM;

	if (ctx->uid == owner.uid)
		owner.mode >>= 6;
	else if (wanted & ~owner.mode && sdcard_env_in_group(env, owner.gid))
		owner.mode >>= 3;
	return wanted & ~owner.mode ? EACCES : 0;
}

/* Zero or a positive errno */
static __sdcard_inline int sdcard_gate_errno(struct sdcard_env *env,
					     const struct sdcard_config *config,
					     const struct extfuse_ctx *ctx)
{
	/* ftruncate(): the file was checked when it was opened for writing */
	if (ctx->flags & EXTFUSE_F_FILE)
		return 0;
	if (config->view != SDCARD_PER_UID)
		return sdcard_gate_view(env, config, ctx);
	return sdcard_errno(sdcard_judge(env, config, ctx->uid, &ctx->tag,
					 sdcard_gate_need(ctx)),
			    ctx->opcode);
}

#endif /* SDCARD_GATE_H */
