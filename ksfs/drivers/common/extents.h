// SPDX-License-Identifier: GPL-2.0

// Builds the reply to KSFS_MAP.

#pragma once

#include <stdbool.h>

#include "ksfs_abi.h"

// Returns whether there is room for another.
static inline bool extents_add(struct ksfs_map_out* out, struct ksfs_extent extent) {
    out->extents[out->count++] = extent;
    return out->count < KSFS_MAX_EXTENTS;
}
