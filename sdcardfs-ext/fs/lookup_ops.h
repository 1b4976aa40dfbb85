// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "fs/entries.h"
#include "lower/inode_locks.h"
#include "tiers/access_checker.h"

namespace android::sdcardfs {

// FUSE_LOOKUP.
struct LookupOps {
    ErrnoOr<void> Lookup(Request& request, NodeId parent, const char* name) const;

    const LowerTree& lower;
    const NodeTable& nodes;
    const Entries& entries;
    InodeLocks& inode_locks;
    AccessChecker& checker;
    NodeOpener& opener;
    ReplyCache& cache;
};

}  // namespace android::sdcardfs
