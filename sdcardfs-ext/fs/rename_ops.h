// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "fs/name_changes.h"
#include "lower/detour_log.h"
#include "lower/inode_locks.h"
#include "lower/quota_assigner.h"
#include "tiers/access_checker.h"
#include "tiers/reply_cache.h"

namespace android::sdcardfs {

// FUSE_RENAME and FUSE_RENAME2.
struct RenameOps {
    ErrnoOr<void> Rename(Request& request, NodeId parent, const char* name, NodeId new_parent,
                         const char* new_name, unsigned int flags) const;

    // For Recovery. Returns whether a journalled rename was made, and if so completes it.
    bool Settle(const Intent& intent) const;

    const LowerTree& lower;
    const SharedObb& shared_obb;
    const CoveredFolders& covered;
    const QuotaAssigner& quotas;
    const DetourLog& detours;
    const NameChanges& changes;
    NodeTable& nodes;
    InodeLocks& inode_locks;
    AccessChecker& checker;
    NodeOpener& opener;
    ReplyCache& cache;

  private:
    struct Move;

    ErrnoOr<Intent> PlanRename(const Move& move) const;
    ErrnoOr<void> Respell(const Intent& intent) const;
    bool FinishRespelling(const Intent& intent) const;
    ErrnoOr<void> RenameLower(Move* move) const;
    ErrnoOr<void> Perform(Move* move, bool done, bool retags) const;
    void FollowRename(const Intent& intent) const;
};

}  // namespace android::sdcardfs
