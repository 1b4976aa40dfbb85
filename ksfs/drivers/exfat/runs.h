// SPDX-License-Identifier: GPL-2.0

// Where a file's clusters are. Following a chain in the FAT takes a step for each cluster, so what
// has been followed is kept, for the last few files.

#pragma once

#include "exfat.h"
#include "ksfs_abi.h"

// Adds the extents from the file's cluster `index` on.
int runs_map(struct exfat_node* node, uint32_t index, struct ksfs_map_out* out);
// Call when the file loses clusters.
void runs_drop(const struct exfat_node* node);
