// SPDX-License-Identifier: GPL-2.0

// Sizes, clusters, and the data that has no extents: resident or compressed.

#include "device.h"
#include "driver.h"
#include "inodes.h"
#include "space.h"

static bool is_compressed(const ntfs_attr* data) {
    return data->data_flags & ATTR_COMPRESSION_MASK;
}

static bool has_extents(const ntfs_attr* data) {
    return NAttrNonResident(data) && !is_compressed(data);
}

static VCN clusters_for(s64 bytes) {
    return (bytes + volume->cluster_size - 1) >> volume->cluster_size_bits;
}

static s64 bytes_in(s64 clusters) {
    return clusters << volume->cluster_size_bits;
}

static int open_data(uint64_t id, ntfs_attr** data) {
    const int error = hold_data(id, data);
    if (error) return error;
    const ntfs_attr* opened = *data;
    if (opened->data_flags & ATTR_IS_ENCRYPTED) return -EACCES;
    // WOF, deduplication and cloud files keep their contents elsewhere, and zeros here.
    if (opened->ni->flags & FILE_ATTR_REPARSE_POINT) return -EOPNOTSUPP;
    if (opened->initialized_size < 0 || opened->initialized_size > opened->data_size) return -EIO;
    return 0;
}

// The run with this cluster. The following ones are known too.
static int find_run(ntfs_attr* data, VCN cluster, const runlist_element** run) {
    if (ntfs_attr_map_whole_runlist(data)) return failure();
    *run = ntfs_attr_find_vcn(data, cluster);
    return *run ? 0 : failure();
}

// libntfs-3g loses data in some patterns of writes to a compressed file, so we make none. Resident
// data is compressed in name only, and stops being so.
static int open_to_change(uint64_t id, ntfs_attr** data) {
    int error = open_data(id, data);
    if (error) return error;
    ntfs_inode* inode = (*data)->ni;
    if (!is_compressed(*data) && !(inode->flags & FILE_ATTR_COMPRESSED)) return 0;
    if (NAttrNonResident(*data)) return is_compressed(*data) ? -EOPNOTSUPP : 0;

    if (ntfs_attr_set_flags(inode, AT_DATA, AT_UNNAMED, 0, 0, ATTR_COMPRESSION_MASK)) return -EIO;
    inode->flags &= ~FILE_ATTR_COMPRESSED;
    NInoFileNameSetDirty(inode);
    ntfs_inode_mark_dirty(inode);
    error = put_held();
    return error ? error : open_data(id, data);
}

static int resize(ntfs_attr* data, s64 size) {
    return result_of(ntfs_attr_truncate(data, size));
}

int driver_resize(uint64_t id, uint64_t size) {
    ntfs_attr* data;
    int error = open_data(id, &data);
    if (error || (s64)size == data->data_size) return error;
    // Emptying a file makes it resident, so even a compressed one can be replaced.
    if (size) error = open_to_change(id, &data);
    if (!error && (s64)size > data->data_size) error = check_space(0);
    return error ? error : resize(data, size);
}

// Leaves a hole before the range, and gives clusters to what is new of it.
static int grow(ntfs_attr* data, const struct ksfs_map_in* range) {
    const s64 end = range->offset + range->length;
    if (NAttrNonResident(data) && ntfs_attr_map_whole_runlist(data)) return failure();

    const s64 start = bytes_in(range->offset >> volume->cluster_size_bits);
    const s64 allocated = NAttrNonResident(data) ? data->allocated_size : 0;
    int error = end > allocated ? check_space(clusters_for(end - max(start, allocated))) : 0;
    if (!error && start > bytes_in(clusters_for(data->data_size))) error = resize(data, start);
    if (!error) error = result_of(ntfs_attr_truncate_solid(data, end));
    // As ntfs_attr_truncate() does. The next change would misread these.
    NAttrClearDataAppending(data);
    NAttrClearBeingNonResident(data);
    return error;
}

static int zero_below(const runlist_element* runs, s64 valid) {
    int error = 0;
    for (const runlist_element* run = runs; !error && run->length; run++) {
        const s64 count = min(run->length, clusters_for(valid) - run->vcn);
        if (count > 0) error = device_zero(bytes_in(count), bytes_in(run->lcn));
    }
    return error;
}

// ntfs_attr_pwrite() would also zero from its own valid size on, where the kernel has put data.
static int fill_hole(ntfs_attr* data, const runlist_element* hole, VCN first, s64 count,
                     s64 valid) {
    int error = check_space(count);
    if (error) return error;
    const bool follows_data = hole != data->rl && hole[-1].lcn >= 0;
    const LCN near = follows_data ? hole[-1].lcn + first - hole[-1].vcn : -1;
    runlist* runs = ntfs_cluster_alloc(volume, first, count, near < volume->nr_clusters ? near : -1,
                                       DATA_ZONE);
    if (!runs) return failure();

    error = zero_below(runs, valid);
    runlist* merged = error ? NULL : ntfs_runlists_merge(data->rl, runs);
    if (!merged) {
        if (!error) error = failure();
        if (ntfs_cluster_free_from_rl(volume, runs)) error = -EIO;
        free(runs);
        return error;
    }
    data->rl = merged;
    NAttrSetRunlistDirty(data);
    // The clusters are taken by now, and the record may be half written.
    return ntfs_attr_update_mapping_pairs(data, 0) ? -EIO : 0;
}

static int fill_holes(ntfs_attr* data, const struct ksfs_map_in* range) {
    const VCN end = clusters_for(range->offset + range->length);
    const s64 valid = max((s64)range->valid, data->initialized_size);
    for (VCN at = range->offset >> volume->cluster_size_bits; at < end;) {
        const runlist_element* run;
        int error = find_run(data, at, &run);
        if (error) return error;
        const VCN next = min(end, run->vcn + run->length);
        if (next <= at) return -EIO;
        if (run->lcn == LCN_HOLE) error = fill_hole(data, run, at, next - at, valid);
        if (error) return error;
        at = next;
    }
    return 0;
}

int driver_allocate(uint64_t id, const struct ksfs_map_in* range) {
    ntfs_attr* data;
    int error = open_to_change(id, &data);
    if (error) return error;
    const s64 size = data->data_size;
    if ((s64)(range->offset + range->length) > size) error = grow(data, range);
    if (!error && has_extents(data)) error = fill_holes(data, range);
    if (error && data->data_size != size && resize(data, size)) return -EIO;
    return error;
}

int driver_map(uint64_t id, uint64_t offset, struct ksfs_map_out* out) {
    ntfs_attr* data;
    int error = open_data(id, &data);
    if (error) return error;
    if ((s64)offset >= data->data_size) return -EINVAL;
    out->blocks = ((uint64_t)data->ni->allocated_size + 511) / 512;
    if (!has_extents(data)) {
        out->valid = data->data_size;
        extents_add(out, (struct ksfs_extent){.type = KSFS_EXTENT_INDIRECT});
        return 0;
    }

    out->valid = data->initialized_size;
    const VCN end = clusters_for(data->data_size);
    VCN at = offset >> volume->cluster_size_bits;
    const runlist_element* run;
    error = find_run(data, at, &run);
    for (bool room = true; !error && room && at < end; run++) {
        const bool hole = run->lcn == LCN_HOLE;
        const bool inside = run->lcn >= 0 && run->lcn <= volume->nr_clusters - run->length;
        if (run->length <= 0 || !(hole || inside)) return out->count ? 0 : -EIO;
        const s64 count = min(end - at, run->length - (at - run->vcn));
        const struct ksfs_extent extent = {
                .offset = bytes_in(at),
                .length = bytes_in(count),
                .device_offset = hole ? 0 : bytes_in(run->lcn + at - run->vcn),
                .type = hole ? KSFS_EXTENT_HOLE : KSFS_EXTENT_DATA,
        };
        room = extents_add(out, extent);
        at += count;
    }
    return error;
}

int driver_set_valid(uint64_t id, uint64_t valid) {
    ntfs_attr* data;
    int error = open_data(id, &data);
    if (error) return error;
    const s64 size = min((s64)valid, data->data_size);
    if (!has_extents(data) || size <= data->initialized_size) return 0;

    ntfs_attr_search_ctx* search = ntfs_attr_get_search_ctx(data->ni, NULL);
    if (!search) return failure();
    error = result_of(ntfs_attr_lookup(AT_DATA, AT_UNNAMED, 0, CASE_SENSITIVE, 0, NULL, 0, search));
    if (!error) {
        search->attr->initialized_size = cpu_to_sle64(size);
        data->initialized_size = size;
        ntfs_inode_mark_dirty(search->ntfs_ino);
    }
    ntfs_attr_put_search_ctx(search);
    return error;
}

int driver_read(uint64_t id, uint64_t offset, void* bytes, uint32_t* length) {
    ntfs_attr* data;
    const int error = open_data(id, &data);
    if (error) return error;
    *length = max(0, min((s64)*length, data->data_size - (s64)offset));
    if (!*length) return 0;
    return ntfs_attr_pread(data, offset, *length, bytes) == *length ? 0 : -EIO;
}

int driver_write(uint64_t id, uint64_t offset, const void* bytes, uint32_t length) {
    ntfs_attr* data;
    const int error = open_to_change(id, &data);
    return error ? error : result_of(ntfs_attr_pwrite(data, offset, length, bytes) != length);
}
