// SPDX-License-Identifier: GPL-2.0

#pragma once

#include <stdbool.h>

#include "ksfs_abi.h"
#include "library.h"

static inline bool is_directory(const ntfs_inode* inode) {
    return inode->mrec->flags & MFT_RECORD_IS_DIRECTORY;
}

// The next of the inode's names, or NULL.
const FILE_NAME_ATTR* next_name(ntfs_attr_search_ctx* search);
// S_IFREG and so on, or 0, for one of NTFS_DT_*.
uint32_t type_of_listed(unsigned type);
int describe(ntfs_inode* inode, struct fuse_attr* attr);
