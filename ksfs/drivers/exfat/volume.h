// SPDX-License-Identifier: GPL-2.0

#pragma once

#include <stdint.h>

#include "exfat.h"

extern struct exfat volume;

static inline uint32_t cluster_bits(void) {
    return volume.sb->sector_bits + volume.sb->spc_bits;
}

static inline uint32_t clusters_for(uint64_t bytes) {
    return (bytes + (1u << cluster_bits()) - 1) >> cluster_bits();
}

static inline uint64_t blocks_of(const struct exfat_node* node) {
    return (uint64_t)clusters_for(node->size) << (cluster_bits() - 9);
}

// libexfat keeps a node from when it reads its directory until it is deleted. So its address is an
// id that lasts as long as the mount, which no place on the volume would be.
uint64_t id_of(struct exfat_node* node);
struct exfat_node* node_of(uint64_t id);

// Call before changing a node. Its entry is written when another's turn comes, or at a sync.
int begin_update(struct exfat_node* node);
