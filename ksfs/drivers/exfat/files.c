// SPDX-License-Identifier: GPL-2.0

// Sizes and clusters. Every file has extents, so its data never comes this way.

#include <errno.h>

#include "driver.h"
#include "runs.h"
#include "volume.h"

// libexfat would take every free cluster before it fails, and then give them all back. Counting
// them reads the whole bitmap, so it is only worth it for a large step.
static bool cannot_grow_to(const struct exfat_node* node, uint64_t size) {
    if (size <= node->size) return false;
    const uint32_t wanted = clusters_for(size) - clusters_for(node->size);
    return wanted > volume.cmap.size / 64 && wanted > exfat_count_free_clusters(&volume);
}

int driver_resize(uint64_t id, uint64_t size) {
    struct exfat_node* node = node_of(id);
    if (size > (uint64_t)volume.cmap.size << cluster_bits()) return -EFBIG;
    if (cannot_grow_to(node, size)) return -ENOSPC;
    int error = begin_update(node);
    if (error) return error;
    if (size < node->size) runs_drop(node);

    // The kernel keeps the times.
    const time_t modified = node->mtime;
    error = exfat_truncate(&volume, node, size, false);
    node->mtime = modified;
    return error;
}

int driver_allocate(uint64_t id, const struct ksfs_map_in* range) {
    const uint64_t end = range->offset + range->length;
    return end > node_of(id)->size ? driver_resize(id, end) : 0;
}

int driver_map(uint64_t id, uint64_t offset, struct ksfs_map_out* out) {
    struct exfat_node* node = node_of(id);
    if (offset >= node->size) return -EINVAL;
    out->valid = node->valid_size;
    out->blocks = blocks_of(node);
    return runs_map(node, offset >> cluster_bits(), out);
}

int driver_set_valid(uint64_t id, uint64_t valid) {
    struct exfat_node* node = node_of(id);
    const int error = begin_update(node);
    if (error) return error;
    node->valid_size = MAX(node->valid_size, MIN(valid, node->size));
    node->is_dirty = true;
    return 0;
}

int driver_release(uint64_t id, bool orphan) {
    if (!orphan) return 0;
    struct exfat_node* node = node_of(id);
    const int error = begin_update(NULL);
    if (error) return error;
    runs_drop(node);
    node->references = 0;
    return exfat_cleanup_node(&volume, node);
}

int driver_read(uint64_t, uint64_t, void*, uint32_t*) {
    return -EINVAL;
}

int driver_write(uint64_t, uint64_t, const void*, uint32_t) {
    return -EINVAL;
}
