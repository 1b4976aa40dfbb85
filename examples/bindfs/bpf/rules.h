/* SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0) */
/*
 * What the options of extfuse-bindfs mean.  The programs and the server both
 * compile this, each with its own copy of the rules.
 */
#ifndef BINDFS_RULES_H
#define BINDFS_RULES_H

#include <linux/extfuse.h>

enum bindfs_kind {
	/* By the id in the source, and by the id that is shown */
	BINDFS_SHOWN_UID,
	BINDFS_SHOWN_GID,
	BINDFS_STORED_UID,
	BINDFS_STORED_GID,
	/* By the caller's uid */
	BINDFS_MIRRORED,
	/* By the permission bits, with BINDFS_DIRECTORY */
	BINDFS_SHOWN_MODE,
	/* These have one rule at most, with an id of zero */
	BINDFS_FORCED_UID,
	BINDFS_FORCED_GID,
	BINDFS_NEW_UID,
	BINDFS_NEW_GID,
};

#define BINDFS_DIRECTORY	01000
#define BINDFS_NO_ID		0xffffffffU

/* A control message.  The first two members are the key. */
struct bindfs_rule {
	__u32 kind;
	__u32 id;
	__u32 value;
};

/* The value of a rule, or @otherwise.  Whoever includes this file defines it. */
static __u32 bindfs_rule(__u32 kind, __u32 id, __u32 otherwise);

/* Turn what a file of @type has in the source into what @caller sees */
static inline void bindfs_show(__u32 caller, __u32 type, struct extfuse_attr *attr)
{
	__u32 bits = attr->mode & 0777;

	attr->uid = bindfs_rule(BINDFS_SHOWN_UID, attr->uid, attr->uid);
	attr->uid = bindfs_rule(BINDFS_FORCED_UID, 0, attr->uid);
	attr->uid = bindfs_rule(BINDFS_MIRRORED, caller, attr->uid);
	attr->gid = bindfs_rule(BINDFS_SHOWN_GID, attr->gid, attr->gid);
	attr->gid = bindfs_rule(BINDFS_FORCED_GID, 0, attr->gid);
	if (!S_ISLNK(type))
		bits = bindfs_rule(BINDFS_SHOWN_MODE,
				   bits | (S_ISDIR(type) ? BINDFS_DIRECTORY : 0), bits);
	attr->mode = (attr->mode & 07000) | bits;
}

/*
 * Whether the file is a program that runs as somebody else.  A store to a mapping
 * would change it and keep it so, where a write() clears the set-id bits.
 */
static inline int bindfs_runs_as_another(__u32 uid, __u32 gid, const struct extfuse_attr *stored)
{
	return uid && ((stored->mode & 04000 && stored->uid != uid) ||
		       ((stored->mode & 02010) == 02010 && stored->gid != gid));
}

/* The owner and the group, in the source, of a file that this caller makes */
static inline __u32 bindfs_new_uid(__u32 uid)
{
	return bindfs_rule(BINDFS_NEW_UID, 0, bindfs_rule(BINDFS_STORED_UID, uid, uid));
}

static inline __u32 bindfs_new_gid(__u32 gid)
{
	return bindfs_rule(BINDFS_NEW_GID, 0, bindfs_rule(BINDFS_STORED_GID, gid, gid));
}

/* Whether that group holds in a set-group-ID directory too */
static inline int bindfs_new_gid_is_exact(void)
{
	return bindfs_rule(BINDFS_NEW_GID, 0, BINDFS_NO_ID) != BINDFS_NO_ID;
}

#endif /* BINDFS_RULES_H */
