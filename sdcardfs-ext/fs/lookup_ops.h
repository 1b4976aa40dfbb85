// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "fs/entries.h"
#include "fs/lost_nodes.h"
#include "lower/inode_locks.h"
#include "tiers/access_checker.h"

namespace android::sdcardfs {

// FUSE_LOOKUP.
struct LookupOps {
    ErrnoOr<void> Lookup(Request& request, NodeId parent, const char* name) const;
    // Gives the kernel a node for a file that it knows by an id of its own.
    ErrnoOr<void> Introduce(Request& request, NodeId id) const;

    const LowerTree& lower;
    NodeTable& nodes;
    const Entries& entries;
    LostNodes& lost;
    InodeLocks& inode_locks;
    AccessChecker& checker;
    NodeOpener& opener;
    ReplyCache& cache;
};

}  // namespace android::sdcardfs
