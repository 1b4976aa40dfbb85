// SPDX-License-Identifier: GPL-2.0

// The requests about names.

#include "attributes.h"
#include "dirty_flag.h"
#include "driver.h"
#include "entries.h"
#include "inodes.h"
#include "space.h"
#include "symlinks.h"

enum {
    // That of Windows.
    MAX_LINKS = 1024,
    COOKIE_HASH_BITS = 28,
};

int driver_lookup(const struct place* place, struct fuse_attr* attr) {
    struct entry entry;
    int error = find_entry(place, &entry);
    if (!error) error = driver_getattr(entry.id, attr);
    return error || attr->nlink ? error : -EIO;
}

// A place in the index moves when other names go. The record's number does not, and gives the
// order in which inodes are cheapest to read. The hash tells hard links apart.
static uint64_t cookie_of(uint64_t record, const ntfschar* name, int length) {
    uint32_t hash = 0;
    for (int i = 0; i < length; i++) hash = (hash + name[i]) * 0x9e3779b1u;
    return (record & UINT32_MAX) << COOKIE_HASH_BITS | hash >> (32 - COOKIE_HASH_BITS);
}

static int list_one(void* listing, const ntfschar* name, const int length, const int name_type,
                    const s64 position, const MFT_REF reference, const unsigned type) {
    // The first two are "." and "..".
    if (position < 2 || name_type == FILE_NAME_DOS) return 0;
    const struct listed entry = {
            .cookie = cookie_of(MREF(reference), name, length),
            .id = id_of(reference),
            .type = type_of_listed(type),
    };
    const int error = listing_add(listing, entry, name, length);
    if (error) errno = -error;
    return error ? -1 : 0;
}

int driver_list(uint64_t id, struct listing* listing) {
    ntfs_inode* directory;
    const int error = open_inode(id, &directory);
    if (error) return error;
    s64 position = 0;
    return close_inode(directory, result_of(ntfs_readdir(directory, &position, listing, list_one)));
}

static int make(ntfs_inode* directory, const struct name* name, const struct new_node* new,
                ntfs_inode** inode) {
    // Without an id, each gets a descriptor that lets everyone do everything.
    const le32 security = 0;
    if (new->type == S_IFLNK) {
        static uint16_t target[SYMLINK_MAX_UNITS];
        const int units = to_utf16(new->target, target, SYMLINK_MAX_UNITS);
        if (units < 0) return units;
        *inode = ntfs_create_symlink(directory, security, name->units, name->length, target, units);
    } else if (new->type == S_IFBLK || new->type == S_IFCHR) {
        *inode = ntfs_create_device(directory, security, name->units, name->length, new->type,
                                    new->rdev);
    } else {
        *inode = ntfs_create(directory, security, name->units, name->length, new->type);
    }
    return *inode ? 0 : failure();
}

int driver_create(const struct place* place, const struct new_node* new, struct fuse_attr* attr) {
    ntfs_inode *directory, *inode;
    int error = claim_name(place);
    if (!error) error = check_space(0);
    if (!error) error = open_inode(place->directory, &directory);
    if (error) return error;
    error = make(directory, &place->name, new, &inode);
    if (error) return close_inode(directory, error);

    ntfs_inode_update_times(directory, NTFS_UPDATE_MCTIME);
    error = close_inode(directory, 0);
    hold_opened(inode);
    return error ? error : describe(inode, attr);
}

int driver_link(uint64_t id, const struct place* place, struct fuse_attr* attr) {
    ntfs_inode* inode;
    int error = claim_name(place);
    if (!error) error = check_space(0);
    if (!error) error = hold(id, &inode);
    if (error) return error;
    if (le16_to_cpu(inode->mrec->link_count) >= MAX_LINKS) return -EMLINK;
    error = add_entry(id, place);
    return error ? error : driver_getattr(id, attr);
}

// Whether the entry may go, to a caller that wants to remove a directory, or something else.
static int check_removable(const struct entry* entry, bool directory) {
    ntfs_inode* inode;
    const int error = hold(entry->id, &inode);
    if (error) return error;
    // To Linux, a junction is a symbolic link.
    const bool is_link = inode->flags & FILE_ATTR_REPARSE_POINT && ntfs_possible_symlink(inode);
    if (directory != (is_directory(inode) && !is_link)) return directory ? -ENOTDIR : -EISDIR;
    return result_of(ntfs_check_empty_dir(inode));
}

int driver_remove(const struct place* place, bool directory, uint64_t* orphan) {
    struct entry entry;
    int error = find_entry(place, &entry);
    if (!error) error = check_removable(&entry, directory);
    return error ? error : remove_entry(&entry, orphan);
}

// Gives the node `id` the name `to`, which is a spelling of `replaced`.
static int replace(const struct entry* replaced, uint64_t id, const struct place* to,
                   uint64_t* orphan) {
    int error = remove_entry(replaced, orphan);
    if (error) return error;
    error = add_entry(id, to);
    if (error && add_entry(replaced->id, &replaced->place)) {
        dirty_flag_keep();
        // Left for chkdsk to find, as the caller has not agreed to lose it.
        error = -EIO;
    }
    if (error) *orphan = 0;
    return error;
}

int driver_rename(const struct place* from, const struct place* to, uint64_t* orphan) {
    struct entry old, replaced;
    int error = find_entry(from, &old);
    if (error) return error;

    error = find_entry(to, &replaced);
    if (error == -ENOENT) {
        error = claim_name(to);
        if (!error) error = add_entry(old.id, to);
    } else if (!error && replaced.id == old.id) {
        return 0;
    } else if (!error) {
        struct fuse_attr attr;
        error = driver_getattr(old.id, &attr);
        if (!error) error = check_removable(&replaced, S_ISDIR(attr.mode));
        if (!error) error = replace(&replaced, old.id, to, orphan);
    }
    return error ? error : remove_entry(&old, orphan);
}
