// SPDX-License-Identifier: GPL-2.0

// Mounting, and what is held back from the device.

#include "volume.h"

#include <errno.h>
#include <string.h>

#include "driver.h"
#include "log.h"

enum {
    // libexfat's offsets in the FAT have 32 bits here.
    MAX_CLUSTERS = 1 << 29,
    BITMAP_PIECE = 512,
    PERCENT_UNKNOWN = 0xff,
};
// From 1980 to 2099: libexfat takes 2100 for a leap year.
static const int64_t min_time = 315532800;
static const int64_t max_time = 4102444799;

struct exfat volume;
static struct exfat_node* updated;
static uint8_t* written_bitmap;

uint64_t id_of(struct exfat_node* node) {
    return node == volume.root ? FUSE_ROOT_ID : (uintptr_t)node;
}

struct exfat_node* node_of(uint64_t id) {
    struct exfat_node* node = id == FUSE_ROOT_ID ? volume.root : (void*)(uintptr_t)id;
    // libexfat refuses to change a node that nobody holds.
    return node->references ? node : exfat_get_node(node);
}

int begin_update(struct exfat_node* node) {
    if (updated && updated != node && exfat_flush_node(&volume, updated)) return -EIO;
    updated = node;
    return 0;
}

// libexfat would write the whole bitmap after each entry. write_bitmap() does that job.
int __wrap_exfat_flush(struct exfat*) {
    return 0;
}

static uint32_t bitmap_size(void) {
    return BMAP_SIZE(volume.cmap.size);
}

static int write_bitmap(void) {
    if (!volume.cmap.dirty) return 0;
    const uint8_t* bitmap = (const uint8_t*)volume.cmap.chunk;
    const off_t start = exfat_c2o(&volume, volume.cmap.start_cluster);
    for (uint32_t at = 0; at < bitmap_size(); at += BITMAP_PIECE) {
        const uint32_t length = MIN(BITMAP_PIECE, bitmap_size() - at);
        if (!memcmp(bitmap + at, written_bitmap + at, length)) continue;
        if (exfat_pwrite(volume.dev, bitmap + at, length, start + at) < 0) return -EIO;
        memcpy(written_bitmap + at, bitmap + at, length);
    }
    volume.cmap.dirty = false;
    return 0;
}

int driver_sync(void) {
    const int error = begin_update(NULL);
    return error ? error : write_bitmap();
}

static uint32_t used_clusters(void) {
    const uint32_t words = BMAP_BLOCK(volume.cmap.size);
    uint32_t used = 0;
    for (uint32_t i = 0; i < words; i++) used += __builtin_popcountl(volume.cmap.chunk[i]);
    // The last word's other bits stand for no cluster.
    const bitmap_t rest = BMAP_MASK(volume.cmap.size) - 1;
    return rest ? used + __builtin_popcountl(volume.cmap.chunk[words] & rest) : used;
}

int driver_set_dirty(bool dirty) {
    struct exfat_super_block* boot = volume.sb;
    const uint16_t state = le16_to_cpu(boot->volume_state) & ~EXFAT_STATE_MOUNTED;
    boot->volume_state = cpu_to_le16(dirty ? state | EXFAT_STATE_MOUNTED : state);
    if (!dirty && boot->allocated_percent != PERCENT_UNKNOWN) {
        boot->allocated_percent = (uint64_t)used_clusters() * 100 / volume.cmap.size;
    }
    return exfat_pwrite(volume.dev, boot, sizeof(*boot), 0) < 0 ? -EIO : 0;
}

int driver_statfs(struct fuse_kstatfs* out) {
    out->bsize = out->frsize = 1u << cluster_bits();
    out->blocks = volume.cmap.size;
    out->bfree = out->bavail = volume.cmap.size - used_clusters();
    return 0;
}

int driver_mount(const struct ksfs_mount_in*, struct ksfs_mount_out* out) {
    const char* options = out->flags & KSFS_MOUNT_READ_ONLY ? "noatime,ro" : "noatime";
    const int error = exfat_mount(&volume, "device", options);
    if (error) return error == -ENOMEM ? error : -EINVAL;
    if (volume.cmap.size > MAX_CLUSTERS) {
        log_line("too many clusters: %u", volume.cmap.size);
        return -EINVAL;
    }
    if (!volume.ro && le16_to_cpu(volume.sb->volume_state) & EXFAT_STATE_MOUNTED) {
        log_line("mounting read-only: run fsck.exfat");
        out->flags |= KSFS_MOUNT_READ_ONLY;
    }
    if (!(out->flags & KSFS_MOUNT_READ_ONLY)) {
        written_bitmap = malloc(bitmap_size());
        if (!written_bitmap) return -ENOMEM;
        memcpy(written_bitmap, volume.cmap.chunk, bitmap_size());
    }

    const uint64_t steps = exfat_c2o(&volume, EXFAT_FIRST_DATA_CLUSTER) | 1u << cluster_bits();
    out->flags |= KSFS_MOUNT_FOLDS_CASE;
    out->block_size = steps & -steps;
    out->time_step_ns = 1000000000;
    out->max_file_size = (uint64_t)volume.cmap.size << cluster_bits();
    out->min_time = min_time;
    out->max_time = max_time;
    return 0;
}
