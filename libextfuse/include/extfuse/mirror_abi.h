// SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0)

// What a mirror tells its programs: settings when it binds, and then the records of
// <extfuse/cache.h> as control messages.

#pragma once

#include <linux/fuse.h>
#include <linux/types.h>

// The timeout, in seconds, of what is valid until the server changes it.
#define EXTFUSE_FOREVER (365 * 24 * 60 * 60)

// The words of conn_data.
enum extfuse_mirror_word {
    // Whether the connection has backing inodes.
    EXTFUSE_MIRROR_BACKED,
    // If so, for how many seconds permission checks may reuse attributes.
    EXTFUSE_MIRROR_TIMEOUT,
    // The file system's own.
    EXTFUSE_MIRROR_DATA,
};

#define EXTFUSE_CACHED_MAX_XATTRS 2

enum extfuse_cache {
    EXTFUSE_CACHED_ATTRS,
    EXTFUSE_CACHED_XATTRS,
};

struct extfuse_cached_header {
    __u64 nodeid;
    __u32 cache;
    // Zero withdraws the node's record, so that the server is asked.
    __u32 known;
};

struct extfuse_cached_attrs {
    struct extfuse_cached_header header;
    struct fuse_attr attr;
};

struct extfuse_cached_xattr {
    // Padded with at least one NUL. Empty if the slot is unused.
    __u64 name[4];
    __u64 size;
    __u8 value[72];
};

// All that the node has, so any other name is absent.
struct extfuse_cached_xattrs {
    struct extfuse_cached_header header;
    struct extfuse_cached_xattr xattr[EXTFUSE_CACHED_MAX_XATTRS];
};
