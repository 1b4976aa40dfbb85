// SPDX-License-Identifier: GPL-2.0
// The volume of faulty_driver.c.
#pragma once

#include <stdint.h>

#define VOLUME_MEMORY_MIB 4
#define VOLUME_BLOCK 512

// "file" has its first bytes in one place and the rest in another. A page spans the two.
#define VOLUME_SPLIT 1536
#define VOLUME_FIRST 4096
#define VOLUME_SECOND 16384
#define VOLUME_LAP 65536
// Where some faults begin: past the end of "file" as it is formatted, and inside a page.
#define VOLUME_TROUBLE 20992

// At the start of the device.
struct Volume {
    char fault[32];
    // Of "file".
    uint64_t size;
    uint64_t valid;
    // The content of "small", which has no extents.
    char small[8];
};
