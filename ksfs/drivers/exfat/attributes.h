// SPDX-License-Identifier: GPL-2.0

#pragma once

#include "exfat.h"
#include "ksfs_abi.h"

static inline bool is_directory(const struct exfat_node* node) {
    return node->attrib & EXFAT_ATTRIB_DIR;
}

void describe(struct exfat_node* node, struct fuse_attr* attr);
