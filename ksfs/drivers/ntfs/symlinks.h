// SPDX-License-Identifier: GPL-2.0

// Symbolic links: those of Interix, which we make, and Windows' links and junctions.

#pragma once

#include <stdint.h>

#include "library.h"
#include "names.h"

enum { SYMLINK_MAX_UNITS = 4095, SYMLINK_MAX_BYTES = SYMLINK_MAX_UNITS * UTF8_BYTES_PER_UNIT };

// `target` has SYMLINK_MAX_BYTES, and gets no NUL.
int read_symlink(ntfs_inode* inode, char* target, uint32_t* length);
