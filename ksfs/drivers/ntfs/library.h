// SPDX-License-Identifier: GPL-2.0

// libntfs-3g, and its errors as results.

#pragma once

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"

#include <ntfs-3g/attrib.h>
#include <ntfs-3g/cache.h>
#include <ntfs-3g/dir.h>
#include <ntfs-3g/inode.h>
#include <ntfs-3g/lcnalloc.h>
#include <ntfs-3g/logging.h>
#include <ntfs-3g/mft.h>
#include <ntfs-3g/object_id.h>
#include <ntfs-3g/reparse.h>
#include <ntfs-3g/volume.h>

extern ntfs_volume* volume;
extern struct ntfs_device_operations device_operations;

// After a call has failed. Other numbers than these come from reading damaged metadata.
static inline int failure(void) {
    switch (errno) {
        case EACCES:
        case EEXIST:
        case EFBIG:
        case ENOMEM:
        case ENOSPC:
        case ENOTEMPTY:
        case EOPNOTSUPP:
        case EROFS:
            return -errno;
        default:
            return -EIO;
    }
}

// For the calls that return 0 on success.
static inline int result_of(int status) {
    return status ? failure() : 0;
}
