/* SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0) */
/*
 * The places of a storage volume, for the BPF programs and the daemon alike.
 *
 * A tag says where a file is: its zone, its Android user, and the hash of its
 * package's or top-level folder's name.  It never says who may use the file, so
 * no tag changes when a package is installed or a grant is given.
 */
#ifndef SDCARD_TAG_H
#define SDCARD_TAG_H

#include <linux/extfuse.h>

#include "sdcard_name.h"

enum sdcard_zone {
	SDCARD_ZONE_SYSTEM,		/* whatever belongs to no Android user */
	SDCARD_ZONE_ROOT,		/* holds a directory for each user */
	SDCARD_ZONE_USER,		/* <user> */
	SDCARD_ZONE_ANDROID,		/* <user>/Android */
	SDCARD_ZONE_DATA,		/* <user>/Android/data */
	SDCARD_ZONE_OBB,		/* <user>/Android/obb */
	SDCARD_ZONE_MEDIA,		/* <user>/Android/media */
	SDCARD_ZONE_DATA_MARKER,	/* <user>/Android/data/.nomedia */
	SDCARD_ZONE_OBB_MARKER,		/* <user>/Android/obb/.nomedia */
	SDCARD_ZONE_DATA_PACKAGE,	/* <user>/Android/data/<package>/... */
	SDCARD_ZONE_OBB_PACKAGE,	/* <user>/Android/obb/<package>/... */
	SDCARD_ZONE_MEDIA_PACKAGE,	/* <user>/Android/media/<package>/... */
	SDCARD_ZONE_ANDROID_SHARED,	/* the rest of <user>/Android */
	SDCARD_ZONE_RESERVED,		/* <user>/autorun.inf and the like */
	SDCARD_ZONE_SHARED,		/* the rest of <user> */
};

static __sdcard_inline enum sdcard_zone
sdcard_zone_of(const struct extfuse_tag *tag)
{
	return (enum sdcard_zone)(tag->kind & 0xff);
}

static __sdcard_inline __u32 sdcard_user_of(const struct extfuse_tag *tag)
{
	return tag->kind >> 8;
}

static __sdcard_inline bool sdcard_is_package(enum sdcard_zone zone)
{
	return zone >= SDCARD_ZONE_DATA_PACKAGE &&
	       zone <= SDCARD_ZONE_MEDIA_PACKAGE;
}

static __sdcard_inline struct extfuse_tag sdcard_tag(enum sdcard_zone zone,
						     __u32 user, __u64 id)
{
	bool inherit = zone == SDCARD_ZONE_SYSTEM ||
		       zone >= SDCARD_ZONE_DATA_PACKAGE;
	struct extfuse_tag tag = {
		.id = id,
		.kind = user << 8 | zone,
		.flags = inherit ? EXTFUSE_TAG_INHERIT : 0,
	};

	return tag;
}

static __sdcard_inline enum sdcard_zone
sdcard_child_zone(enum sdcard_zone parent, const struct sdcard_name *name)
{
	switch (parent) {
	case SDCARD_ZONE_USER:
		if (sdcard_name_is(name, "autorun.inf") ||
		    sdcard_name_is(name, ".android_secure") ||
		    sdcard_name_is(name, "android_secure"))
			return SDCARD_ZONE_RESERVED;
		return sdcard_name_is(name, "android") ? SDCARD_ZONE_ANDROID :
							 SDCARD_ZONE_SHARED;
	case SDCARD_ZONE_ANDROID:
		if (sdcard_name_is(name, "data"))
			return SDCARD_ZONE_DATA;
		if (sdcard_name_is(name, "obb"))
			return SDCARD_ZONE_OBB;
		return sdcard_name_is(name, "media") ?
			SDCARD_ZONE_MEDIA : SDCARD_ZONE_ANDROID_SHARED;
	case SDCARD_ZONE_DATA:
		return sdcard_name_is(name, ".nomedia") ?
			SDCARD_ZONE_DATA_MARKER : SDCARD_ZONE_DATA_PACKAGE;
	case SDCARD_ZONE_OBB:
		return sdcard_name_is(name, ".nomedia") ?
			SDCARD_ZONE_OBB_MARKER : SDCARD_ZONE_OBB_PACKAGE;
	case SDCARD_ZONE_MEDIA:
		return SDCARD_ZONE_MEDIA_PACKAGE;
	default:
		return SDCARD_ZONE_SYSTEM;
	}
}

/*
 * The tag of @name in a directory.  This looks only at the text, so a name that
 * fails sdcard_name_is_plain() must first be replaced by the file's real name.
 */
static __sdcard_inline struct extfuse_tag
sdcard_child_tag(const struct extfuse_tag *parent,
		 const struct sdcard_name *name, const __u64 *key)
{
	enum sdcard_zone zone = sdcard_zone_of(parent);
	__u64 id = 0;

	if (parent->flags & EXTFUSE_TAG_INHERIT)
		return *parent;

	if (zone == SDCARD_ZONE_ROOT) {
		int user = sdcard_name_number(name);

		return user < 0 ? sdcard_tag(SDCARD_ZONE_SYSTEM, 0, 0) :
				  sdcard_tag(SDCARD_ZONE_USER, user, 0);
	}

	zone = sdcard_child_zone(zone, name);
	if (sdcard_is_package(zone) || zone == SDCARD_ZONE_SHARED)
		id = sdcard_name_hash(name, key, true);
	return sdcard_tag(zone, sdcard_user_of(parent), id);
}

static __sdcard_inline bool sdcard_is_shared(enum sdcard_zone zone)
{
	return zone >= SDCARD_ZONE_ANDROID_SHARED;
}

/*
 * A subject is a part of a user's storage for all of which MediaProvider gives
 * a uid the same verdict: a top-level folder, Android/data, Android/obb, or the
 * rest of Android.  Zero for places that cannot be covered on their own.
 */
static __sdcard_inline __u64 sdcard_subject_of(const struct extfuse_tag *tag)
{
	enum sdcard_zone zone = sdcard_zone_of(tag);

	if (zone == SDCARD_ZONE_SHARED)
		return tag->id;
	if (zone == SDCARD_ZONE_DATA || zone == SDCARD_ZONE_DATA_MARKER ||
	    zone == SDCARD_ZONE_DATA_PACKAGE)
		return SDCARD_ZONE_DATA;
	if (zone == SDCARD_ZONE_OBB || zone == SDCARD_ZONE_OBB_MARKER ||
	    zone == SDCARD_ZONE_OBB_PACKAGE)
		return SDCARD_ZONE_OBB;
	return sdcard_is_shared(zone) ? zone : 0;
}

/* The link count of these would give away how many packages have a directory */
static __sdcard_inline bool sdcard_hides_links(const struct extfuse_tag *tag)
{
	return sdcard_zone_of(tag) >= SDCARD_ZONE_DATA &&
	       sdcard_zone_of(tag) <= SDCARD_ZONE_MEDIA;
}

#endif /* SDCARD_TAG_H */
