/* SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0) */
/*
 * What stackfs tells its programs: settings when it binds, and then the records
 * of their caches as control messages.
 */
#ifndef STACKFS_H
#define STACKFS_H

#include <linux/fuse.h>
#include <linux/types.h>

/* The timeout, in seconds, of what is valid until stackfs changes it */
#define STACKFS_FOREVER		(365 * 24 * 60 * 60)

#define STACKFS_MAX_XATTRS	2

/* The words of conn_data */
enum stackfs_setting {
	/* Whether the connection has backing inodes */
	STACKFS_BACKED,
	/* If so, for how many seconds permission checks may reuse attributes */
	STACKFS_TIMEOUT,
};

enum stackfs_cache {
	STACKFS_ATTRS,
	STACKFS_XATTRS,
};

struct stackfs_header {
	__u64 nodeid;
	__u32 cache;
	/* Zero withdraws the node's record, so that the server is asked */
	__u32 known;
};

struct stackfs_attrs {
	struct stackfs_header header;
	struct fuse_attr attr;
};

struct stackfs_xattr {
	/* Padded with at least one NUL.  Empty if the slot is unused. */
	__u64 name[4];
	__u64 size;
	__u8 value[72];
};

/* All that the node has, so any other name is absent */
struct stackfs_xattrs {
	struct stackfs_header header;
	struct stackfs_xattr xattr[STACKFS_MAX_XATTRS];
};

#endif /* STACKFS_H */
