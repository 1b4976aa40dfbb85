// SPDX-License-Identifier: GPL-2.0

#include "attributes.h"

#include "driver.h"
#include "inodes.h"
#include "symlinks.h"
#include "times.h"

const FILE_NAME_ATTR* next_name(ntfs_attr_search_ctx* search) {
    if (ntfs_attr_lookup(AT_FILE_NAME, AT_UNNAMED, 0, CASE_SENSITIVE, 0, NULL, 0, search)) {
        return NULL;
    }
    return (const void*)((const u8*)search->attr + le16_to_cpu(search->attr->value_offset));
}

uint32_t type_of_listed(unsigned type) {
    return type == NTFS_DT_REPARSE ? 0 : type << 12;
}

// Special files are in the format of Interix, as ntfs-3g makes them.
static uint32_t type_of(ntfs_inode* inode) {
    if (inode->flags & FILE_ATTR_REPARSE_POINT && ntfs_possible_symlink(inode)) return S_IFLNK;
    if (is_directory(inode)) return S_IFDIR;
    if (inode->flags & FILE_ATTR_REPARSE_POINT || !(inode->flags & FILE_ATTR_SYSTEM)) {
        return S_IFREG;
    }
    const uint32_t type = type_of_listed(ntfs_interix_types(inode));
    return type ? type : S_IFREG;
}

// The record also counts DOS names.
static int count_links(ntfs_inode* inode, uint32_t* links) {
    *links = le16_to_cpu(inode->mrec->link_count);
    if (*links <= 1) return 0;
    ntfs_attr_search_ctx* search = ntfs_attr_get_search_ctx(inode, NULL);
    if (!search) return failure();
    *links = 0;
    for (const FILE_NAME_ATTR* name; (name = next_name(search));) {
        *links += name->file_name_type != FILE_NAME_DOS;
    }
    ntfs_attr_put_search_ctx(search);
    if (is_directory(inode) && *links) *links = 1;
    return 0;
}

static int read_device_number(ntfs_inode* inode, uint32_t* number) {
    INTX_FILE file;
    const int size = offsetof(INTX_FILE, device_end);
    if (ntfs_attr_data_read(inode, AT_UNNAMED, 0, (char*)&file, size, 0) != size) return -EIO;
    *number = makedev(le64_to_cpu(file.major), le64_to_cpu(file.minor));
    return 0;
}

int describe(ntfs_inode* inode, struct fuse_attr* attr) {
    *attr = (struct fuse_attr){
            .ino = id_of(inode->mft_no),
            .mode = type_of(inode),
            .atime = seconds_of(inode->last_access_time),
            .mtime = seconds_of(inode->last_data_change_time),
            .ctime = seconds_of(inode->last_mft_change_time),
            .atimensec = nanoseconds_of(inode->last_access_time),
            .mtimensec = nanoseconds_of(inode->last_data_change_time),
            .ctimensec = nanoseconds_of(inode->last_mft_change_time),
    };
    int error = 0;
    switch (attr->mode) {
        case S_IFREG:
            if (inode->data_size < 0 || inode->allocated_size < 0) return -EIO;
            attr->size = inode->data_size;
            attr->blocks = ((uint64_t)inode->allocated_size + 511) / 512;
            break;
        case S_IFDIR:
            attr->size = volume->indx_record_size;
            break;
        case S_IFLNK: {
            static char target[SYMLINK_MAX_BYTES];
            uint32_t length = 0;
            // One that cannot be read can still be removed.
            if (!read_symlink(inode, target, &length)) attr->size = length;
            break;
        }
        case S_IFBLK:
        case S_IFCHR:
            error = read_device_number(inode, &attr->rdev);
            break;
    }
    return error ? error : count_links(inode, &attr->nlink);
}

int driver_getattr(uint64_t id, struct fuse_attr* attr) {
    ntfs_inode* inode;
    const int error = hold(id, &inode);
    return error ? error : describe(inode, attr);
}

int driver_set_times(uint64_t id, const struct fuse_setattr_in* in) {
    ntfs_inode* inode;
    const int error = hold(id, &inode);
    if (error) return error;
    if (in->valid & FATTR_ATIME) inode->last_access_time = ticks_of(in->atime, in->atimensec);
    if (in->valid & FATTR_MTIME) inode->last_data_change_time = ticks_of(in->mtime, in->mtimensec);
    if (in->valid & FATTR_CTIME) inode->last_mft_change_time = ticks_of(in->ctime, in->ctimensec);
    NInoFileNameSetDirty(inode);
    ntfs_inode_mark_dirty(inode);
    return 0;
}
