// SPDX-License-Identifier: GPL-2.0

// Finding, adding and removing one name.

#pragma once

#include "driver.h"

struct entry {
    struct place place;  // In the spelling that is stored.
    uint64_t id;
};

// Ignores case, but prefers the exact spelling: ntfs-3g makes names that differ only in case.
int find_entry(const struct place* place, struct entry* entry);
// Call before making a name. -EEXIST if any spelling of it is taken.
int claim_name(const struct place* place);
int add_entry(uint64_t id, const struct place* place);
// Frees nothing. Sets `orphan` if that was the last name.
int remove_entry(const struct entry* entry, uint64_t* orphan);
