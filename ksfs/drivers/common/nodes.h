// SPDX-License-Identifier: GPL-2.0

// The nodes that the kernel knows, which stay usable until it forgets them.

#pragma once

#include <stdbool.h>
#include <stdint.h>

// Makes sure that the next nodes_remember() has memory, so that a node once made can be reported.
int nodes_reserve(void);
// Counts a lookup.
void nodes_remember(uint64_t id);
int nodes_forget(uint64_t id, uint64_t lookups);
bool nodes_known(uint64_t id);

// The node has lost its last name. Its space is freed as soon as the kernel does not know it.
int nodes_orphan(uint64_t id);
bool nodes_have_orphans(void);
int nodes_release_orphans(void);
