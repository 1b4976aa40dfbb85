// SPDX-License-Identifier: GPL-2.0

// FUSE_READDIR. Neither library can resume a listing after a change, so a directory is listed
// whole when a reader starts, and the following requests are served from that copy.

#pragma once

#include <stdint.h>

struct listing;

struct listed {
    // Orders the entries. Not 0, and the same for as long as the entry keeps its name.
    uint64_t cookie;
    uint64_t id;
    uint32_t type;  // S_IFREG and so on, or 0.
};

// For driver_list(). Leaves out names that Linux cannot have.
int listing_add(struct listing* listing, struct listed entry, const uint16_t* name, uint32_t units);

// Writes the fuse_dirents after `cookie`. `length` is the room in `reply`, and then what was used.
int listing_read(uint64_t directory, uint64_t cookie, uint8_t* reply, uint32_t* length);
