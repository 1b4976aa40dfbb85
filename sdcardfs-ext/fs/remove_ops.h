// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "fs/name_changes.h"
#include "lower/inode_locks.h"
#include "tiers/access_checker.h"
#include "tiers/reply_cache.h"

namespace android::sdcardfs {

// FUSE_UNLINK and FUSE_RMDIR.
struct RemoveOps {
    ErrnoOr<void> Unlink(Request& request, NodeId parent, const char* name) const;
    ErrnoOr<void> RemoveDirectory(Request& request, NodeId parent, const char* name) const;

    const LowerTree& lower;
    const SharedObb& shared_obb;
    const NameChanges& changes;
    NodeTable& nodes;
    InodeLocks& inode_locks;
    AccessChecker& checker;
    NodeOpener& opener;
    ReplyCache& cache;

  private:
    // `flags` are for unlinkat().
    ErrnoOr<void> RemoveEntry(Request& request, uint32_t opcode, NodeId parent, const char* name,
                              int flags) const;
};

}  // namespace android::sdcardfs
