// SPDX-License-Identifier: GPL-2.0

#include "inodes.h"

#include "dirty_flag.h"
#include "driver.h"

static ntfs_inode* held;
static ntfs_attr* held_data;

uint64_t id_of(uint64_t reference) {
    return MREF(reference) == FILE_root ? FUSE_ROOT_ID : MREF(reference);
}

int close_inode(ntfs_inode* inode, int error) {
    if (!ntfs_inode_close(inode)) return error;
    // What was changed is lost, perhaps in a request that changes nothing.
    dirty_flag_keep();
    return error ? error : -EIO;
}

int put_held(void) {
    ntfs_inode* inode = held;
    if (held_data) ntfs_attr_close(held_data);
    held = NULL;
    held_data = NULL;
    return inode ? close_inode(inode, 0) : 0;
}

int open_inode(uint64_t id, ntfs_inode** inode) {
    const int error = put_held();
    if (error) return error;
    *inode = ntfs_inode_open(volume, id == FUSE_ROOT_ID ? FILE_root : id);
    return *inode ? 0 : failure();
}

void hold_opened(ntfs_inode* inode) {
    held = inode;
}

int hold(uint64_t id, ntfs_inode** inode) {
    if (held && id_of(held->mft_no) == id) {
        *inode = held;
        return 0;
    }
    const int error = open_inode(id, inode);
    if (!error) held = *inode;
    return error;
}

int hold_data(uint64_t id, ntfs_attr** data) {
    ntfs_inode* inode;
    const int error = hold(id, &inode);
    if (error) return error;
    if (!held_data) held_data = ntfs_attr_open(inode, AT_DATA, AT_UNNAMED, 0);
    *data = held_data;
    return held_data ? 0 : failure();
}

static int free_clusters(ntfs_inode* inode) {
    ntfs_attr_search_ctx* search = ntfs_attr_get_search_ctx(inode, NULL);
    if (!search) return failure();
    int error = 0;
    while (!error && !ntfs_attrs_walk(search)) {
        if (!search->attr->non_resident) continue;
        runlist* runs = ntfs_mapping_pairs_decompress(volume, search->attr, NULL);
        error = result_of(!runs || ntfs_cluster_free_from_rl(volume, runs));
        free(runs);
    }
    if (!error && errno != ENOENT) error = failure();
    ntfs_attr_put_search_ctx(search);
    return error;
}

// ntfs_delete() frees an inode only along with its last name, which an orphan has lost already.
int driver_release(uint64_t id, bool orphan) {
    if (!orphan) return 0;
    ntfs_inode* inode;
    int error = open_inode(id, &inode);
    if (error) return error;
    error = result_of(ntfs_delete_reparse_index(inode) || ntfs_delete_object_id_index(inode));
    if (!error) error = free_clusters(inode);
    // Freeing a record closes it.
    while (!error && inode->nr_extents > 0) {
        error = result_of(ntfs_mft_record_free(volume, inode->extent_nis[0]));
    }
    if (!error) error = result_of(ntfs_mft_record_free(volume, inode));
    return error ? close_inode(inode, error) : 0;
}
