/* SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0) */
/*
 * A view is one of sdcard's mounts in /mnt/runtime: default, read, write or
 * full.  The owners and modes that it shows, worked out here, decide access.
 */
#ifndef SDCARD_VIEW_H
#define SDCARD_VIEW_H

#include "sdcard_env.h"

/* Not even root may use these */
static __sdcard_inline bool sdcard_view_refuses(const struct extfuse_tag *tag)
{
	return sdcard_zone_of(tag) == SDCARD_ZONE_RESERVED;
}

static __sdcard_inline __u32 sdcard_view_umask(const struct sdcard_config *config)
{
	if (config->view == SDCARD_VIEW_DEFAULT)
		return 0006;
	if (config->view == SDCARD_VIEW_FULL ||
	    (config->view == SDCARD_VIEW_WRITE &&
	     config->view_flags & SDCARD_FULL_WRITE))
		return 0007;
	/* Anyone may read a removable volume that is not the primary one */
	return config->view_flags & (SDCARD_MULTI_USER | SDCARD_FULL_WRITE) ?
		0027 : 0022;
}

/* The group gets no bit that the owner lacks, nor others one the group lacks */
static __sdcard_inline struct sdcard_owner
sdcard_view_owner(struct sdcard_env *env, const struct sdcard_config *config,
		  const struct extfuse_tag *tag, __u32 lower_mode)
{
	__u32 base = sdcard_user_of(tag) * SDCARD_AID_USER_OFFSET;
	bool is_default = config->view == SDCARD_VIEW_DEFAULT;
	enum sdcard_zone zone = sdcard_zone_of(tag);
	struct sdcard_owner owner = {
		.uid = 0,
		.gid = base + SDCARD_AID_EVERYBODY,
		.mode = 0775 & ~sdcard_view_umask(config),
	};

	if (is_default)
		owner.gid = SDCARD_AID_SDCARD_RW +
			    (config->view_flags & SDCARD_DEFAULT_NORMAL ? base : 0);

	if (zone == SDCARD_ZONE_ROOT)
		owner.mode = 0711;
	else if (zone >= SDCARD_ZONE_ANDROID && zone <= SDCARD_ZONE_ANDROID_SHARED)
		owner.mode &= is_default ? ~0006U : ~0007U;
	owner.mode &= (lower_mode >> 6 & 7) * 0111;

	if (sdcard_is_package(zone)) {
		__u32 appid = sdcard_ask(env, SDCARD_OWNERS, tag->id, 0);

		if (appid && appid != SDCARD_UNKNOWN)
			owner.uid = base + appid;
	}
	return owner;
}

#endif /* SDCARD_VIEW_H */
