// SPDX-License-Identifier: GPL-2.0

#include "entries.h"

#include "attributes.h"
#include "inodes.h"

static bool same_place(const struct place* a, const struct place* b) {
    return a->directory == b->directory && a->name.length == b->name.length &&
           !memcmp(a->name.units, b->name.units, a->name.length * sizeof(ntfschar));
}

// The last name that was not found. The kernel looks each name up just before it makes it.
static struct place missing;

static int search_index(const struct place* place, IGNORE_CASE_BOOL match, uint64_t* reference) {
    ntfs_inode* directory;
    int error = open_inode(place->directory, &directory);
    if (error) return error;
    // Only for this: such a volume would also list all names in lower case.
    if (match == IGNORE_CASE) NVolClearCaseSensitive(volume);
    *reference = ntfs_inode_lookup_by_name(directory, place->name.units, place->name.length);
    NVolSetCaseSensitive(volume);
    if (*reference == (uint64_t)-1) error = errno == ENOENT ? -ENOENT : failure();
    return close_inode(directory, error);
}

// Gives `place` the spelling of the inode's name that matches it.
static bool respell(ntfs_inode* inode, struct place* place, IGNORE_CASE_BOOL match) {
    ntfs_attr_search_ctx* search = ntfs_attr_get_search_ctx(inode, NULL);
    if (!search) return false;
    struct name* wanted = &place->name;
    const FILE_NAME_ATTR* name;
    while ((name = next_name(search))) {
        const void* units = name->file_name;
        if (id_of(le64_to_cpu(name->parent_directory)) == place->directory &&
            ntfs_names_are_equal(units, name->file_name_length, wanted->units, wanted->length,
                                 match, volume->upcase, volume->upcase_len)) {
            memcpy(wanted->units, units, wanted->length * sizeof(ntfschar));
            break;
        }
    }
    ntfs_attr_put_search_ctx(search);
    return name;
}

// Returns -EAGAIN if the inode has no such name.
static int examine(uint64_t reference, IGNORE_CASE_BOOL match, struct entry* entry) {
    // $MFT and its kin are the driver's alone.
    if (MREF(reference) < FILE_first_user) return -ENOENT;
    ntfs_inode* inode;
    entry->id = id_of(reference);
    const int error = hold(entry->id, &inode);
    if (error) return error;
    if (!inode->mrec->link_count) return -EIO;
    return respell(inode, &entry->place, match) ? 0 : -EAGAIN;
}

int find_entry(const struct place* place, struct entry* entry) {
    entry->place = *place;
    uint64_t folded, exact;
    int error = search_index(place, IGNORE_CASE, &folded);
    if (error == -ENOENT) missing = *place;
    if (!error) error = examine(folded, CASE_SENSITIVE, entry);
    if (error != -EAGAIN) return error;

    error = search_index(place, CASE_SENSITIVE, &exact);
    if (!error) {
        error = examine(exact, CASE_SENSITIVE, entry);
    } else if (error == -ENOENT) {
        error = examine(folded, IGNORE_CASE, entry);
    }
    return error == -EAGAIN ? -EIO : error;
}

static int open_both(uint64_t id, uint64_t parent, ntfs_inode** inode, ntfs_inode** directory) {
    if (id == parent) return -EIO;
    int error = open_inode(id, inode);
    if (error) return error;
    error = open_inode(parent, directory);
    return error ? close_inode(*inode, error) : 0;
}

int add_entry(uint64_t id, const struct place* place) {
    missing.directory = 0;
    ntfs_inode *inode, *directory;
    int error = open_both(id, place->directory, &inode, &directory);
    if (error) return error;
    error = result_of(ntfs_link(inode, directory, place->name.units, place->name.length));
    if (!error) {
        ntfs_inode_update_times(inode, NTFS_UPDATE_CTIME);
        ntfs_inode_update_times(directory, NTFS_UPDATE_MCTIME);
    }
    return close_inode(inode, close_inode(directory, error));
}

static uint16_t change_link_count(ntfs_inode* inode, int change) {
    const uint16_t count = le16_to_cpu(inode->mrec->link_count) + change;
    inode->mrec->link_count = cpu_to_le16(count);
    ntfs_inode_mark_dirty(inode);
    return count;
}

int remove_entry(const struct entry* entry, uint64_t* orphan) {
    ntfs_inode *inode, *directory;
    int error = open_both(entry->id, entry->place.directory, &inode, &directory);
    if (error) return error;
    // One more link keeps ntfs_delete() from freeing the inode. It closes both, even if it fails.
    change_link_count(inode, 1);
    const struct name* name = &entry->place.name;
    const int removing =
            result_of(ntfs_delete(volume, NULL, inode, directory, name->units, name->length));

    error = hold(entry->id, &inode);
    if (error) return error;
    if (!change_link_count(inode, -1)) *orphan = entry->id;
    return removing;
}

int claim_name(const struct place* place) {
    const bool known = same_place(place, &missing);
    missing.directory = 0;
    if (known) return 0;
    uint64_t reference;
    const int error = search_index(place, IGNORE_CASE, &reference);
    if (error == -ENOENT) return 0;
    return error ? error : -EEXIST;
}
