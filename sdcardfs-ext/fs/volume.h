// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <utility>
#include <vector>

#include "fs/file_locks.h"
#include "lower/covered_folders.h"
#include "lower/detour_log.h"
#include "lower/inode_locks.h"
#include "lower/quota_assigner.h"
#include "lower/shared_obb.h"
#include "policy/policy.h"
#include "tiers/cache_keeper.h"
#include "tiers/page_caches.h"

namespace android::sdcardfs {

// Owns what all connections to one source share. Only start-up and sdcardctl's commands see the
// whole of it; each operation is handed the members that it uses.
struct Volume {
    struct Settings {
        // The tag of the source's root, and the top-level folders that some grant or cover names.
        Tag root;
        std::vector<std::string> named_folders;
        QuotaAssigner::Settings quotas;
        bool shares_obb;
        // RLIMIT_NOFILE.
        size_t file_limit;
        std::string source;
        std::string state_dir;
    };

    // `rules` must outlive this.
    Volume(LowerTree tree, const Policy& rules, const Settings& settings)
        : policy(rules),
          lower(std::move(tree)),
          tagger(lower, settings.root, policy.key(), settings.named_folders),
          shared_obb(lower, tagger, settings.shares_obb),
          quotas(lower, tagger, policy, settings.quotas),
          detours(lower, settings.state_dir, settings.source),
          covered(lower),
          registry(settings.file_limit),
          file_locks(&registry),
          cache_keeper(lower) {}

    const Policy& policy;
    const LowerTree lower;
    const Tagger tagger;
    const SharedObb shared_obb;
    const QuotaAssigner quotas;
    const DetourLog detours;
    CoveredFolders covered;
    FdRegistry registry;
    FileLocks file_locks;
    InodeLocks inode_locks;
    PageCaches page_caches;
    CacheKeeper cache_keeper;
};

}  // namespace android::sdcardfs
