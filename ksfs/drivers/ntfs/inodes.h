// SPDX-License-Identifier: GPL-2.0

// Opening inodes. libntfs-3g must never have one open twice, and closing a changed one opens its
// directories. So an inode is either held, as the only one open, or opened within one request,
// which closes a directory before what is in it.

#pragma once

#include <stdint.h>

#include "library.h"

// A node's id is the number of its record, but for the root's.
uint64_t id_of(uint64_t reference);

// Keeps the inode open until another is needed, so that a file's requests in a row write its record
// once. The caller closes neither it nor its data.
int hold(uint64_t id, ntfs_inode** inode);
int hold_data(uint64_t id, ntfs_attr** data);
// The same for an inode that the caller has open, as the only one.
void hold_opened(ntfs_inode* inode);
int put_held(void);

int open_inode(uint64_t id, ntfs_inode** inode);
// Returns `error`, or else that of closing.
int close_inode(ntfs_inode* inode, int error);
