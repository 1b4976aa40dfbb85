// SPDX-License-Identifier: GPL-2.0

// What each file system provides to dispatch.c. ksfs_abi.h has the contract of each request.
// Results are 0 or minus an errno. Ids are those that the driver has put into fuse_attr.ino.

#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "extents.h"
#include "ksfs_abi.h"
#include "listing.h"
#include "names.h"

// A name in a directory, whether or not it exists.
struct place {
    uint64_t directory;
    struct name name;
};

struct new_node {
    uint32_t type;  // S_IFREG and so on.
    uint32_t rdev;
    const char* target;  // Of a symbolic link.
};

// Fills `out` but for its version, and adds to the flags, which start as the request's.
int driver_mount(const struct ksfs_mount_in* in, struct ksfs_mount_out* out);
int driver_statfs(struct fuse_kstatfs* out);
// Writes all that is held back.
int driver_sync(void);
// Writes the flag that asks the next system to check the volume.
int driver_set_dirty(bool dirty);

int driver_getattr(uint64_t id, struct fuse_attr* attr);
int driver_set_times(uint64_t id, const struct fuse_setattr_in* in);
// `target` has KSFS_MAX_DATA bytes.
int driver_readlink(uint64_t id, char* target, uint32_t* length);
// The kernel no longer knows this node. If it is an orphan, which has no name, its space is freed.
int driver_release(uint64_t id, bool orphan);

int driver_lookup(const struct place* place, struct fuse_attr* attr);
int driver_list(uint64_t directory, struct listing* listing);
int driver_create(const struct place* place, const struct new_node* node, struct fuse_attr* attr);
int driver_link(uint64_t id, const struct place* place, struct fuse_attr* attr);
// These two set `orphan` to the node that lost its last name, if one did, even when they fail.
int driver_remove(const struct place* place, bool directory, uint64_t* orphan);
int driver_rename(const struct place* from, const struct place* to, uint64_t* orphan);

int driver_resize(uint64_t id, uint64_t size);
int driver_allocate(uint64_t id, const struct ksfs_map_in* range);
int driver_map(uint64_t id, uint64_t offset, struct ksfs_map_out* out);
int driver_set_valid(uint64_t id, uint64_t valid);
// `length` is lowered at the end of the file.
int driver_read(uint64_t id, uint64_t offset, void* data, uint32_t* length);
int driver_write(uint64_t id, uint64_t offset, const void* data, uint32_t length);
