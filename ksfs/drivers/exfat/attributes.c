// SPDX-License-Identifier: GPL-2.0

#include "attributes.h"

#include <errno.h>

#include "driver.h"
#include "volume.h"

void describe(struct exfat_node* node, struct fuse_attr* attr) {
    *attr = (struct fuse_attr){
            .ino = id_of(node),
            .size = node->size,
            .blocks = blocks_of(node),
            .atime = node->atime,
            .mtime = node->mtime,
            .ctime = node->mtime,
            .mode = is_directory(node) ? S_IFDIR : S_IFREG,
            .nlink = !node->is_unlinked,
    };
}

int driver_getattr(uint64_t id, struct fuse_attr* attr) {
    describe(node_of(id), attr);
    return 0;
}

int driver_set_times(uint64_t id, const struct fuse_setattr_in* in) {
    struct exfat_node* node = node_of(id);
    const struct timespec times[] = {
            {.tv_sec = in->valid & FATTR_ATIME ? (time_t)in->atime : node->atime},
            {.tv_sec = in->valid & FATTR_MTIME ? (time_t)in->mtime : node->mtime},
    };
    const int error = begin_update(node);
    if (!error) exfat_utimes(node, times);
    return error;
}

int driver_readlink(uint64_t, char*, uint32_t*) {
    return -EINVAL;
}
