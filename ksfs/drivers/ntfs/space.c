// SPDX-License-Identifier: GPL-2.0

#include "space.h"

#include "driver.h"

// Enough for the MFT, an index and their bitmaps to grow in one request.
enum { RESERVED_BYTES = 256 << 10, MIN_RESERVED_CLUSTERS = 8 };

static int count_available(s64* clusters) {
    // Reads the whole bitmap, so the mount does not wait for it.
    if (!NVolFreeSpaceKnown(volume) && ntfs_volume_get_free_space(volume)) return failure();
    const s64 reserved = max(RESERVED_BYTES >> volume->cluster_size_bits, MIN_RESERVED_CLUSTERS);
    *clusters = volume->free_clusters - reserved;
    return 0;
}

int check_space(s64 clusters) {
    s64 available;
    const int error = count_available(&available);
    return error || available >= clusters ? error : -ENOSPC;
}

int driver_statfs(struct fuse_kstatfs* out) {
    s64 available;
    const int error = count_available(&available);
    if (error) return error;
    out->bsize = out->frsize = volume->cluster_size;
    out->blocks = volume->nr_clusters;
    out->bfree = max(volume->free_clusters, 0);
    out->bavail = max(available, 0);
    return 0;
}
