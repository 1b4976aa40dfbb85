// SPDX-License-Identifier: GPL-2.0

#include "symlinks.h"

#include "driver.h"
#include "inodes.h"

enum { MAX_DEPTH = 256, LINUX_MAX_BYTES = 4095 };

static int read_interix(ntfs_inode* inode, char* target, uint32_t* length) {
    static uint16_t units[SYMLINK_MAX_UNITS];
    const int start = offsetof(INTX_FILE, target);
    const s64 size = inode->data_size - start;
    if (size <= 0 || size > (s64)sizeof(units) || size % 2) return -EIO;
    if (ntfs_attr_data_read(inode, AT_UNNAMED, 0, (char*)units, size, start) != size) return -EIO;
    *length = to_utf8(units, size / 2, target);
    return 0;
}

// The driver does not know where it is mounted, so it names the root as "./../..".
static int path_to_root(ntfs_inode* inode, char* path) {
    strcpy(path, ".");
    ntfs_inode* directory = ntfs_dir_parent_inode(inode);
    for (int depth = 0; directory; depth++) {
        if (directory->mft_no == FILE_root) return close_inode(directory, 0);
        if (depth == MAX_DEPTH) return close_inode(directory, -ENAMETOOLONG);
        strcat(path, "/..");
        ntfs_inode* parent = ntfs_dir_parent_inode(directory);
        close_inode(directory, 0);
        directory = parent;
    }
    return -EIO;
}

static int read_reparse_point(ntfs_inode* inode, char* target, uint32_t* length) {
    char root[sizeof(".") + MAX_DEPTH * (sizeof("/..") - 1)];
    const int error = path_to_root(inode, root);
    if (error) return error;
    char* text = ntfs_make_symlink(inode, root);
    if (!text) return failure();
    *length = strnlen(text, SYMLINK_MAX_BYTES);
    memcpy(target, text, *length);
    free(text);
    return 0;
}

int read_symlink(ntfs_inode* inode, char* target, uint32_t* length) {
    const int error = inode->flags & FILE_ATTR_REPARSE_POINT
                              ? read_reparse_point(inode, target, length)
                              : read_interix(inode, target, length);
    if (error) return error;
    if (*length > LINUX_MAX_BYTES) return -ENAMETOOLONG;
    return !*length || memchr(target, '\0', *length) ? -EIO : 0;
}

int driver_readlink(uint64_t id, char* target, uint32_t* length) {
    _Static_assert(SYMLINK_MAX_BYTES <= KSFS_MAX_DATA);
    ntfs_inode* inode;
    const int error = open_inode(id, &inode);
    return error ? error : close_inode(inode, read_symlink(inode, target, length));
}
