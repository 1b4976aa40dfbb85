/* SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0) */
/*
 * The terms that the access rules are written in, and the messages by which the
 * daemon gives the BPF programs their facts.
 */
#ifndef SDCARD_POLICY_H
#define SDCARD_POLICY_H

#include "sdcard_tag.h"

/* From android_filesystem_config.h */
#define SDCARD_AID_SYSTEM	1000
#define SDCARD_AID_SDCARD_RW	1015
#define SDCARD_AID_EXT_DATA_RW	1078
#define SDCARD_AID_EXT_OBB_RW	1079
#define SDCARD_AID_EVERYBODY	9997
#define SDCARD_AID_NOBODY	9999
#define SDCARD_AID_APP_START	10000
#define SDCARD_AID_APP_END	19999
#define SDCARD_AID_USER_OFFSET	100000

/* The group that opens this place, or zero */
static __sdcard_inline __u32 sdcard_group_of(const struct extfuse_tag *tag)
{
	__u64 subject = sdcard_subject_of(tag);

	if (subject == SDCARD_ZONE_DATA)
		return SDCARD_AID_EXT_DATA_RW;
	return subject == SDCARD_ZONE_OBB ? SDCARD_AID_EXT_OBB_RW : 0;
}

/* Each level includes those before it */
enum sdcard_grant {
	SDCARD_GRANT_UNSET,
	SDCARD_GRANT_NONE,
	SDCARD_GRANT_READ,
	SDCARD_GRANT_WRITE,
	SDCARD_GRANT_INSTALLER,
	SDCARD_GRANT_FULL,
};

enum sdcard_table {
	SDCARD_OWNERS = 1,	/* package name -> app id */
	SDCARD_UID_GRANTS,	/* uid -> grant; overrides all others */
	SDCARD_APP_GRANTS,	/* app id -> grant; overrides the default */
	SDCARD_FOLDER_GRANTS,	/* folder name and app id -> further grant */
	SDCARD_COVERS,		/* subject and user -> 1, if MediaProvider decides */
	/* If one of these is missing the daemon is asked, so they need not fit */
	SDCARD_STOCK_GRANTS,	/* subject and uid -> what MediaProvider allows */
	SDCARD_STOCK_OWNER,	/* no key -> MediaProvider's uid */
};

/*
 * A fact is one entry in those tables, such as "com.example.game has app id
 * 10057".  This is its key.  Fields that the table does not use are 0.
 */
struct sdcard_fact {
	__u64 name;
	__u32 uid;
	__u32 table;
};

/* A fact that may have been lost from a full map; it never grants access */
#define SDCARD_UNKNOWN		0xffffffffU

enum sdcard_view {
	SDCARD_PER_UID,
	SDCARD_VIEW_DEFAULT,
	SDCARD_VIEW_READ,
	SDCARD_VIEW_WRITE,
	SDCARD_VIEW_FULL,
};

/* sdcard's -m, -w and -i */
#define SDCARD_MULTI_USER	(1U << 0)
#define SDCARD_FULL_WRITE	(1U << 1)
#define SDCARD_DEFAULT_NORMAL	(1U << 2)
/* There are SDCARD_COVERS facts */
#define SDCARD_ASKS_STOCK	(1U << 3)
/* How lower files are charged, if at all; see sdcard_account.h */
#define SDCARD_BY_GROUP		(1U << 4)
#define SDCARD_BY_PROJECT	(1U << 5)
/* SOURCE/obb is shown in place of each user's Android/obb */
#define SDCARD_SHARES_OBB	(1U << 6)

/* The fixed settings of a mount */
struct sdcard_config {
	__u64 hash_key[2];
	__u32 daemon_uid;
	__u8 default_grant;
	/* Set when a fact does not fit in the map; SDCARD_ALL_SENT clears it */
	__u8 facts_lost;
	__u8 view;
	__u8 view_flags;
};

/* What a view shows for a file */
struct sdcard_owner {
	__u32 uid;
	__u32 gid;
	__u32 mode;
};

/* The control message.  A value of zero withdraws the fact. */
struct sdcard_update {
	struct sdcard_fact fact;
	__u32 value;
	__u32 padding;
};

/* In place of a message's table: every fact has been sent, and has fitted */
#define SDCARD_ALL_SENT		0xffffffffU

/* Raise the number whenever a type in these headers changes */
#define SDCARD_OPS_NAME		"sdcardfs_ext_4"

enum sdcard_need {
	SDCARD_NEED_SEE,	/* look up, stat, enter */
	SDCARD_NEED_READ,	/* read or list */
	SDCARD_NEED_WRITE,	/* change the data or attributes */
	SDCARD_NEED_MKDIR,	/* make a directory of this name */
	SDCARD_NEED_RELINK,	/* create, remove or rename anything of this name */
};

/* The rule that decided */
enum sdcard_rule {
	SDCARD_DENY_SYSTEM_ONLY,
	SDCARD_DENY_OTHER_USER,
	SDCARD_DENY_NO_STORAGE,
	SDCARD_DENY_FIXED_DIR,
	SDCARD_DENY_OTHER_PACKAGE,
	SDCARD_DENY_NO_GRANT,
	SDCARD_DENY_STOCK,
	SDCARD_DENY_STOCK_PACKAGE,
	SDCARD_ALLOW_SYSTEM,
	SDCARD_ALLOW_PLATFORM,
	SDCARD_ALLOW_ON_THE_WAY,
	SDCARD_ALLOW_OWNER,
	SDCARD_ALLOW_GRANT,
	SDCARD_ALLOW_GROUP,
	SDCARD_ALLOW_COVERED_NAME,
	SDCARD_ALLOW_STOCK,
};

#endif /* SDCARD_POLICY_H */
