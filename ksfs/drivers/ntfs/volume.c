// SPDX-License-Identifier: GPL-2.0

// Mounting, and the state of the volume.

#include "driver.h"
#include "inodes.h"
#include "library.h"
#include "log.h"
#include "times.h"

ntfs_volume* volume;

int driver_mount(const struct ksfs_mount_in*, struct ksfs_mount_out* out) {
    struct ntfs_device* device = ntfs_device_alloc("device", 0, &device_operations, NULL);
    if (!device) return -ENOMEM;
    // Falls back to read-only if Windows is hibernated, or has left work in the journal.
    const bool read_only = out->flags & KSFS_MOUNT_READ_ONLY;
    volume = ntfs_device_mount(device, read_only ? NTFS_MNT_RDONLY : NTFS_MNT_MAY_RDONLY);
    if (!volume) return errno == ENOMEM ? -ENOMEM : -EINVAL;
    ntfs_create_lru_caches(volume);

    if (!NVolReadOnly(volume) && volume->flags & VOLUME_IS_DIRTY) {
        log_line("the volume is marked as dirty, mounting read-only: run chkdsk");
        NVolSetReadOnly(volume);
    }
    NVolClearShowSysFiles(volume);
    NVolSetShowHidFiles(volume);
    // New files get extents, even in a compressed directory.
    NVolClearCompression(volume);

    out->flags |= KSFS_MOUNT_FOLDS_CASE | (NVolReadOnly(volume) ? KSFS_MOUNT_READ_ONLY : 0);
    out->block_size = volume->cluster_size;
    out->time_step_ns = NANOSECONDS_PER_TICK;
    // Windows counts a file's clusters in 32 bits.
    out->max_file_size = (uint64_t)UINT32_MAX << volume->cluster_size_bits;
    out->min_time = seconds_of(0);
    out->max_time = seconds_of(INT64_MAX) - 1;
    return 0;
}

int driver_sync(void) {
    int error = put_held();
    // These stay open, so nothing else writes their records.
    ntfs_inode* const inodes[] = {volume->lcnbmp_ni, volume->mft_ni, volume->mftmirr_ni};
    for (size_t i = 0; !error && i < sizeof(inodes) / sizeof(*inodes); i++) {
        if (NInoDirty(inodes[i])) error = result_of(ntfs_inode_sync(inodes[i]));
    }
    return error;
}

int driver_set_dirty(bool dirty) {
    const le16 others = volume->flags & ~VOLUME_IS_DIRTY;
    return result_of(ntfs_volume_write_flags(volume, dirty ? others | VOLUME_IS_DIRTY : others));
}
