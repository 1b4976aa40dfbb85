/* SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0) */
/*
 * The access rules of a per-uid mount.  The BPF programs and the daemon both
 * compile this file, and differ only in where they keep the facts.
 *
 * Only the file's own tag is checked, not its ancestors'.  So a new rule must
 * keep this true: whoever may not see a directory may see nothing in it, and
 * gets the same errno.  Covered folders are the exception, since apps reach
 * them through MediaProvider's mount and not through their ancestors here.
 */
#ifndef SDCARD_RULES_H
#define SDCARD_RULES_H

#include <linux/errno.h>
#include <linux/fuse.h>

#include "sdcard_env.h"

static __sdcard_inline __u32 sdcard_grant_of(struct sdcard_env *env,
					     const struct sdcard_config *config,
					     __u32 uid,
					     const struct extfuse_tag *tag)
{
	__u32 grant = sdcard_ask(env, SDCARD_UID_GRANTS, 0, uid);
	__u32 appid = uid % SDCARD_AID_USER_OFFSET;
	__u32 folder = 0;

	if (!grant) {
		grant = sdcard_ask(env, SDCARD_APP_GRANTS, 0, appid);
		if (!grant)
			grant = config->default_grant;
		if (grant < SDCARD_GRANT_WRITE &&
		    sdcard_zone_of(tag) == SDCARD_ZONE_SHARED)
			folder = sdcard_ask(env, SDCARD_FOLDER_GRANTS, tag->id,
					    appid);
	}
	if (grant == SDCARD_UNKNOWN || folder == SDCARD_UNKNOWN)
		return SDCARD_GRANT_NONE;
	return grant > folder ? grant : folder;
}

/* Nonzero, or SDCARD_UNKNOWN, if MediaProvider's verdicts hold in this place */
static __sdcard_inline __u32 sdcard_covered(struct sdcard_env *env,
					    const struct sdcard_config *config,
					    const struct extfuse_tag *tag)
{
	__u64 subject = sdcard_subject_of(tag);

	if (!(config->view_flags & SDCARD_ASKS_STOCK) || !subject)
		return 0;
	return sdcard_ask(env, SDCARD_COVERS, subject, sdcard_user_of(tag));
}

static __sdcard_inline enum sdcard_rule
sdcard_judge_stock(struct sdcard_env *env, __u32 uid,
		   const struct extfuse_tag *tag, enum sdcard_need need)
{
	struct sdcard_fact fact = {
		.name = sdcard_subject_of(tag),
		.uid = uid,
		.table = SDCARD_STOCK_GRANTS,
	};
	__u32 wanted = need <= SDCARD_NEED_READ ? SDCARD_GRANT_READ :
						  SDCARD_GRANT_WRITE;
	__u32 grant = sdcard_env_fact(env, fact);

	if (grant != SDCARD_UNKNOWN && grant >= wanted)
		return SDCARD_ALLOW_STOCK;
	/* So that a permission from Settings works at the next call */
	sdcard_env_doubt(env, fact);
	return sdcard_is_package(sdcard_zone_of(tag)) ?
		SDCARD_DENY_STOCK_PACKAGE : SDCARD_DENY_STOCK;
}

/* Outside the caller's own package's directories */
static __sdcard_inline enum sdcard_rule
sdcard_judge_grant(struct sdcard_env *env, const struct sdcard_config *config,
		   __u32 uid, const struct extfuse_tag *tag,
		   enum sdcard_need need, bool covered)
{
	__u32 appid = uid - sdcard_user_of(tag) * SDCARD_AID_USER_OFFSET;
	enum sdcard_zone zone = sdcard_zone_of(tag);
	__u64 subject = sdcard_subject_of(tag);
	__u32 to_write = SDCARD_GRANT_WRITE;
	__u32 to_see = SDCARD_GRANT_READ;
	__u32 grant = SDCARD_GRANT_NONE;
	__u32 group = sdcard_group_of(tag);

	if (appid >= SDCARD_AID_APP_START && appid <= SDCARD_AID_APP_END)
		grant = sdcard_grant_of(env, config, uid, tag);

	if (subject == SDCARD_ZONE_DATA) {
		to_see = SDCARD_GRANT_FULL;
		to_write = SDCARD_GRANT_FULL;
	} else if (subject == SDCARD_ZONE_OBB) {
		to_see = SDCARD_GRANT_INSTALLER;
		to_write = SDCARD_GRANT_INSTALLER;
	}

	if (grant >= (need <= SDCARD_NEED_READ ? to_see : to_write))
		return SDCARD_ALLOW_GRANT;
	if (group && sdcard_env_in_group(env, group))
		return SDCARD_ALLOW_GROUP;
	if (covered && !sdcard_ask(env, SDCARD_UID_GRANTS, 0, uid))
		return sdcard_judge_stock(env, uid, tag, need);
	if (sdcard_is_package(zone) && grant < to_see)
		return SDCARD_DENY_OTHER_PACKAGE;
	return SDCARD_DENY_NO_GRANT;
}

static __sdcard_inline enum sdcard_rule
sdcard_judge(struct sdcard_env *env, const struct sdcard_config *config,
	     __u32 uid, const struct extfuse_tag *tag, enum sdcard_need need)
{
	__u32 appid = uid % SDCARD_AID_USER_OFFSET;
	enum sdcard_zone zone = sdcard_zone_of(tag);
	__u32 covered;

	if (uid == 0 || uid == config->daemon_uid)
		return SDCARD_ALLOW_SYSTEM;
	covered = sdcard_covered(env, config, tag);
	if (covered == SDCARD_UNKNOWN)
		return SDCARD_DENY_NO_GRANT;
	if (covered && sdcard_is_shared(zone)) {
		if (need == SDCARD_NEED_SEE)
			return SDCARD_ALLOW_COVERED_NAME;
		if (appid > SDCARD_AID_APP_END)
			return SDCARD_DENY_NO_STORAGE;
		goto by_grant;
	}

	if (uid == SDCARD_AID_SYSTEM && !covered)
		return SDCARD_ALLOW_SYSTEM;
	if (zone == SDCARD_ZONE_ROOT && need == SDCARD_NEED_SEE)
		return SDCARD_ALLOW_ON_THE_WAY;
	if (zone <= SDCARD_ZONE_ROOT)
		return SDCARD_DENY_SYSTEM_ONLY;
	if (sdcard_user_of(tag) != uid / SDCARD_AID_USER_OFFSET &&
	    !(covered && appid < SDCARD_AID_APP_START))
		return SDCARD_DENY_OTHER_USER;
	if (zone == SDCARD_ZONE_USER && need >= SDCARD_NEED_MKDIR)
		return SDCARD_DENY_SYSTEM_ONLY;
	if (appid < SDCARD_AID_APP_START && !covered)
		return SDCARD_ALLOW_PLATFORM;
	/* Isolated processes and SDK sandboxes */
	if (appid > SDCARD_AID_APP_END)
		return SDCARD_DENY_NO_STORAGE;

	if (zone <= SDCARD_ZONE_MEDIA) {
		/* An app can always get to its own directories, or make them */
		if (need == SDCARD_NEED_SEE || need == SDCARD_NEED_MKDIR)
			return SDCARD_ALLOW_ON_THE_WAY;
		/* Moving these would carry every package's files along */
		if (need == SDCARD_NEED_RELINK && zone != SDCARD_ZONE_MEDIA)
			return SDCARD_DENY_FIXED_DIR;
	} else if (zone <= SDCARD_ZONE_OBB_MARKER) {
		if (need <= SDCARD_NEED_READ)
			return SDCARD_ALLOW_ON_THE_WAY;
	} else if (sdcard_is_package(zone) &&
		   sdcard_ask(env, SDCARD_OWNERS, tag->id, 0) == appid) {
		return SDCARD_ALLOW_OWNER;
	}
by_grant:
	return sdcard_judge_grant(env, config, uid, tag, need, covered);
}

/* Zero if @rule allows, else the positive errno for a request with @opcode */
static __sdcard_inline int sdcard_errno(enum sdcard_rule rule, __u32 opcode)
{
	if (rule >= SDCARD_ALLOW_SYSTEM)
		return 0;
	if (rule == SDCARD_DENY_OTHER_PACKAGE || rule == SDCARD_DENY_STOCK_PACKAGE)
		return ENOENT;
	/* As MediaProvider answers */
	if (rule == SDCARD_DENY_STOCK &&
	    (opcode == FUSE_CREATE || opcode == FUSE_MKNOD || opcode == FUSE_UNLINK))
		return EPERM;
	return EACCES;
}

#endif /* SDCARD_RULES_H */
