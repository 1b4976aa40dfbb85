/* SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0) */
/*
 * A lower file's account is the owner, group, mode and project id that it should
 * have.  Android reads its storage statistics from the quotas on those.  The BPF
 * programs and the daemon both make files, and both compile this.
 */
#ifndef SDCARD_ACCOUNT_H
#define SDCARD_ACCOUNT_H

#include "sdcard_policy.h"

/* From android_filesystem_config.h and android_projectid_config.h */
#define SDCARD_AID_MEDIA_RW	1023
#define SDCARD_AID_MEDIA_OBB	1059
#define SDCARD_OTHER_PROJECT	1000
/* Each has those of audio, video and images after it */
#define SDCARD_MEDIA_GROUPS	1054
#define SDCARD_MEDIA_PROJECTS	SDCARD_OTHER_PROJECT
/* Ranges for apps */
#define SDCARD_DATA_GROUPS	30000
#define SDCARD_CACHE_GROUPS	40000
#define SDCARD_DATA_PROJECTS	20000
#define SDCARD_CACHE_PROJECTS	30000
#define SDCARD_OBB_PROJECTS	40000

/* What the sdcard daemon has always created, where the account gives no mode */
#define SDCARD_FILE_MODE		0664
#define SDCARD_DIR_MODE			0775
#define SDCARD_PRIVATE_FILE_MODE	0660
#define SDCARD_PRIVATE_DIR_MODE		02770
#define SDCARD_ANDROID_DIR_MODE		02771

/* From <linux/posix_acl.h> and <linux/posix_acl_xattr.h> */
#define SDCARD_ACL_VERSION	2
#define SDCARD_ACL_USER_OBJ	0x01
#define SDCARD_ACL_GROUP_OBJ	0x04
#define SDCARD_ACL_GROUP	0x08
#define SDCARD_ACL_MASK		0x10
#define SDCARD_ACL_OTHER	0x20
#define SDCARD_ACL_NO_ID	0xffffffffU

/* In a package's directory, this one and what is below it are charged apart */
#define SDCARD_CACHE_NAME	"cache"

enum sdcard_media {
	SDCARD_NO_MEDIA,
	SDCARD_AUDIO,
	SDCARD_VIDEO,
	SDCARD_IMAGE,
};

struct sdcard_occupant {
	/* The last eight bytes of its name, or all of it followed by zeroes */
	__u64 tail;
	/* Of the package whose directory it is in, or zero if that is not installed */
	__u32 appid;
	/* MediaProvider's uid in a covered shared folder, or else zero */
	__u32 stock_owner;
	/* Who makes it, if callers see lower owners, or else zero */
	__u32 maker;
	bool is_dir;
	bool in_cache;
};

/* A file or tree can move between places with equal ledgers and keep its account */
struct sdcard_ledger {
	__u64 id;
	__u32 kind;
	__u32 in_cache;
};

static __sdcard_inline struct sdcard_ledger
sdcard_ledger_of(const struct extfuse_tag *tag, bool in_cache)
{
	struct sdcard_ledger ledger = { tag->id, tag->kind, in_cache };

	if (sdcard_is_shared(sdcard_zone_of(tag))) {
		ledger.id = 0;
		ledger.kind = sdcard_tag(SDCARD_ZONE_SHARED, sdcard_user_of(tag), 0).kind;
	}
	return ledger;
}

/* Unrolled, so that the programs compare with constants and need no table */
static __sdcard_inline bool sdcard_listed(__u64 word, const char (*list)[8],
					  __u32 count)
{
	bool found = false;
	__u32 i;

#pragma GCC unroll 64
	for (i = 0; i < count; i++) {
		__u64 listed;

		__builtin_memcpy(&listed, list[i], sizeof(listed));
		if (word == listed)
			found = true;
	}
	return found;
}

static __sdcard_inline enum sdcard_media
sdcard_media_of(const struct sdcard_occupant *file)
{
	static const char audio[][8] = {
		"3ga", "aac", "adts", "aif", "aifc", "aiff", "amr", "awb", "flac",
		"gsm", "imy", "kar", "m3u", "m4a", "m4b", "m4p", "m4r", "mid",
		"midi", "mka", "mp2", "mp3", "mpega", "mpga", "mxmf", "oga", "ogg",
		"opus", "ota", "pls", "ra", "ram", "rtttl", "rtx", "sd2", "sid",
		"smf", "snd", "wav", "wax", "wma", "xmf",
	};
	static const char video[][8] = {
		"3g2", "3gp", "3gpp", "3gpp2", "asf", "asx", "avi", "dif", "dl",
		"dv", "fli", "flv", "lsf", "lsx", "m2ts", "m4v", "mkv", "mng",
		"mov", "movie", "mp4", "mpe", "mpeg", "mpg", "mts", "mxu", "ogv",
		"qt", "ts", "vob", "webm", "wm", "wmv", "wmx", "wrf", "wvx",
	};
	static const char image[][8] = {
		"art", "arw", "avif", "bmp", "cdr", "cdt", "cpt", "cr2", "cur",
		"djv", "djvu", "dng", "gif", "heic", "heif", "ico", "ief", "jng",
		"jpe", "jpeg", "jpg", "nef", "nrw", "orf", "pat", "pbm", "pcx",
		"pef", "pgm", "png", "pnm", "ppm", "psd", "raf", "ras", "rgb",
		"rw2", "srw", "svg", "svgz", "tif", "tiff", "wbmp", "webp", "xbm",
		"xpm", "xwd",
	};
	__u64 rest = sdcard_fold(file->tail), extension = 0;
	__u32 i;

	if (file->is_dir)
		return SDCARD_NO_MEDIA;

	for (i = 0; i < sizeof(rest); i++, rest >>= 8) {
		if ((rest & 0xff) == '.')
			extension = rest >> 8;
	}
	if (sdcard_listed(extension, audio, sizeof(audio) / sizeof(*audio)))
		return SDCARD_AUDIO;
	if (sdcard_listed(extension, video, sizeof(video) / sizeof(*video)))
		return SDCARD_VIDEO;
	if (sdcard_listed(extension, image, sizeof(image) / sizeof(*image)))
		return SDCARD_IMAGE;
	return SDCARD_NO_MEDIA;
}

static __sdcard_inline __u32 sdcard_of_user(const struct extfuse_tag *tag, __u32 id)
{
	return sdcard_user_of(tag) * SDCARD_AID_USER_OFFSET + id;
}

static __sdcard_inline __u32 sdcard_in_range(const struct extfuse_tag *tag,
					     __u32 range, __u32 appid)
{
	return sdcard_of_user(tag, range + appid - SDCARD_AID_APP_START);
}

/*
 * Any app with write access may create Android/media/<package>.  The owner of
 * what it makes there must not reveal whether that package is installed.
 */
static __sdcard_inline __u32 sdcard_shown_appid(const struct extfuse_tag *tag,
						const struct sdcard_occupant *file)
{
	__u32 maker = file->maker % SDCARD_AID_USER_OFFSET;

	return sdcard_zone_of(tag) == SDCARD_ZONE_MEDIA_PACKAGE &&
	       maker >= SDCARD_AID_APP_START && maker <= SDCARD_AID_APP_END &&
	       maker != file->appid ? 0 : file->appid;
}

static __sdcard_inline void sdcard_set_uid(struct extfuse_new *account, __u32 uid)
{
	account->valid |= EXTFUSE_NEW_UID;
	account->uid = uid;
}

static __sdcard_inline void sdcard_set_gid(struct extfuse_new *account, __u32 gid)
{
	account->valid |= EXTFUSE_NEW_GID | EXTFUSE_NEW_EXACT_GID;
	account->gid = gid;
}

static __sdcard_inline void sdcard_set_mode(struct extfuse_new *account, __u32 mode)
{
	account->valid |= EXTFUSE_NEW_MODE | EXTFUSE_NEW_EXACT_MODE;
	account->mode = mode;
}

static __sdcard_inline void sdcard_set_project(struct extfuse_new *account, __u32 id)
{
	account->valid |= EXTFUSE_NEW_PROJECT;
	account->project = id;
}

static __sdcard_inline void sdcard_set_acl_entry(struct extfuse_new *account,
						 __u32 index, __u32 tag,
						 __u32 bits, __u32 id)
{
	account->default_acl[1 + 2 * index] = (bits & 7) << 16 | tag;
	account->default_acl[2 + 2 * index] = id;
	account->acl_size = (3 + 2 * index) * sizeof(__u32);
}

/* The same rights as its mode gives, and the group's for @extra_group if nonzero */
static __sdcard_inline void sdcard_set_default_acl(struct extfuse_new *account,
						   __u32 extra_group)
{
	__u32 mode = account->mode;

	account->default_acl[0] = SDCARD_ACL_VERSION;
	sdcard_set_acl_entry(account, 0, SDCARD_ACL_USER_OBJ, mode >> 6, SDCARD_ACL_NO_ID);
	sdcard_set_acl_entry(account, 1, SDCARD_ACL_GROUP_OBJ, mode >> 3, SDCARD_ACL_NO_ID);
	if (!extra_group) {
		sdcard_set_acl_entry(account, 2, SDCARD_ACL_OTHER, mode, SDCARD_ACL_NO_ID);
		return;
	}
	sdcard_set_acl_entry(account, 2, SDCARD_ACL_GROUP, mode >> 3, extra_group);
	sdcard_set_acl_entry(account, 3, SDCARD_ACL_MASK, mode >> 3, SDCARD_ACL_NO_ID);
	sdcard_set_acl_entry(account, 4, SDCARD_ACL_OTHER, mode, SDCARD_ACL_NO_ID);
}

static __sdcard_inline void sdcard_by_group(const struct extfuse_tag *tag,
					    const struct sdcard_occupant *file,
					    enum sdcard_media media,
					    struct extfuse_new *account)
{
	__u32 range = file->in_cache ? SDCARD_CACHE_GROUPS : SDCARD_DATA_GROUPS;
	__u32 appid = sdcard_shown_appid(tag, file);
	enum sdcard_zone zone = sdcard_zone_of(tag);

	if (zone == SDCARD_ZONE_OBB || zone == SDCARD_ZONE_OBB_MARKER ||
	    zone == SDCARD_ZONE_OBB_PACKAGE) {
		sdcard_set_uid(account, SDCARD_AID_MEDIA_OBB);
		sdcard_set_gid(account, SDCARD_AID_MEDIA_OBB);
		return;
	}

	sdcard_set_uid(account, sdcard_of_user(tag, SDCARD_AID_MEDIA_RW));
	if (appid >= SDCARD_AID_APP_START)
		sdcard_set_gid(account, sdcard_in_range(tag, range, appid));
	else if (media)
		sdcard_set_gid(account, sdcard_of_user(tag, SDCARD_MEDIA_GROUPS + media));
	else
		sdcard_set_gid(account, account->uid);
}

static __sdcard_inline void sdcard_set_zone_group(struct extfuse_new *account,
						  enum sdcard_zone zone)
{
	if (zone == SDCARD_ZONE_DATA || zone == SDCARD_ZONE_DATA_PACKAGE)
		sdcard_set_gid(account, SDCARD_AID_EXT_DATA_RW);
	else if (zone == SDCARD_ZONE_OBB || zone == SDCARD_ZONE_OBB_PACKAGE)
		sdcard_set_gid(account, SDCARD_AID_EXT_OBB_RW);
}

static __sdcard_inline void sdcard_in_package(const struct extfuse_tag *tag,
					      const struct sdcard_occupant *file,
					      struct extfuse_new *account)
{
	__u32 appid = sdcard_shown_appid(tag, file);
	enum sdcard_zone zone = sdcard_zone_of(tag);
	__u32 range = SDCARD_DATA_PROJECTS;

	sdcard_set_zone_group(account, zone);
	sdcard_set_mode(account, file->is_dir ? SDCARD_PRIVATE_DIR_MODE :
						SDCARD_PRIVATE_FILE_MODE);
	if (appid)
		sdcard_set_uid(account, sdcard_of_user(tag, appid));
	/* The app is not in the directory's group, and must reach what others put there */
	if (file->is_dir)
		sdcard_set_default_acl(account, account->gid ? account->uid : 0);
	if (file->appid < SDCARD_AID_APP_START)
		return;

	if (zone == SDCARD_ZONE_OBB_PACKAGE)
		range = SDCARD_OBB_PROJECTS;
	else if (zone == SDCARD_ZONE_DATA_PACKAGE && file->in_cache)
		range = SDCARD_CACHE_PROJECTS;
	sdcard_set_project(account, sdcard_in_range(tag, range, file->appid));
	if (file->is_dir)
		account->valid |= EXTFUSE_NEW_PROJINHERIT;
}

static __sdcard_inline void sdcard_by_project(const struct extfuse_tag *tag,
					      const struct sdcard_occupant *file,
					      enum sdcard_media media,
					      struct extfuse_new *account)
{
	enum sdcard_zone zone = sdcard_zone_of(tag);

	if (sdcard_is_package(zone)) {
		sdcard_in_package(tag, file, account);
	} else if (sdcard_is_shared(zone)) {
		if (!file->is_dir)
			sdcard_set_project(account,
					   sdcard_of_user(tag, SDCARD_MEDIA_PROJECTS + media));
		/* It can set times only on its own files, and serves these if we are off */
		if (file->stock_owner)
			sdcard_set_uid(account, file->stock_owner);
	} else if (file->is_dir && zone >= SDCARD_ZONE_ANDROID && zone <= SDCARD_ZONE_MEDIA) {
		sdcard_set_zone_group(account, zone);
		sdcard_set_mode(account, SDCARD_ANDROID_DIR_MODE);
		if (zone == SDCARD_ZONE_OBB)
			sdcard_set_default_acl(account, 0);
	}
}

/*
 * Fill in a zeroed @account.  What it leaves out stays as the lower file system
 * makes it.  @layout is SDCARD_BY_GROUP, SDCARD_BY_PROJECT or zero.
 */
static __sdcard_inline void sdcard_account(__u32 layout, const struct extfuse_tag *tag,
					   const struct sdcard_occupant *file,
					   struct extfuse_new *account)
{
	enum sdcard_media media = SDCARD_NO_MEDIA;
	enum sdcard_zone zone = sdcard_zone_of(tag);

	if (!layout || zone < SDCARD_ZONE_USER)
		return;

	if (!sdcard_is_package(zone))
		media = sdcard_media_of(file);
	if (layout == SDCARD_BY_GROUP)
		sdcard_by_group(tag, file, media, account);
	else
		sdcard_by_project(tag, file, media, account);
}

#endif /* SDCARD_ACCOUNT_H */
