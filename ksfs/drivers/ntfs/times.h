// SPDX-License-Identifier: GPL-2.0

// NTFS counts ticks since 1601. libntfs-3g's conversion loses the fraction of times before 1970.

#pragma once

#include "library.h"

enum { NANOSECONDS_PER_TICK = 100, TICKS_PER_SECOND = 10000000 };

static inline int64_t seconds_of(uint64_t ticks) {
    return (int64_t)(ticks / TICKS_PER_SECOND) - NTFS_TIME_OFFSET / TICKS_PER_SECOND;
}

static inline uint32_t nanoseconds_of(uint64_t ticks) {
    return ticks % TICKS_PER_SECOND * NANOSECONDS_PER_TICK;
}

static inline uint64_t ticks_of(uint64_t seconds, uint32_t nanoseconds) {
    return seconds * TICKS_PER_SECOND + NTFS_TIME_OFFSET + nanoseconds / NANOSECONDS_PER_TICK;
}
