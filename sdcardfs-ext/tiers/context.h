// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "lower/shared_obb.h"
#include "policy/policy.h"
#include "state/open_files.h"

namespace android::sdcardfs {

class CacheKeeper;
class InodeLocks;
class PageCaches;

// What a tier builds its parts from. Everything that it refers to outlives those parts.
struct TierContext {
    // Shared by all connections to the source.
    const LowerTree& lower;
    const Tagger& tagger;
    const SharedObb& shared_obb;
    const Policy& policy;
    FdRegistry& registry;
    InodeLocks& inode_locks;
    PageCaches& page_caches;
    CacheKeeper& cache_keeper;

    // This connection's own.
    sdcard_config config;
    // Whether it covers folders of shared storage for MediaProvider.
    bool covers_folders;
    NodeTable& nodes;
    OpenFiles& open_files;

    bool is_view() const { return config.view != SDCARD_PER_UID; }
};

}  // namespace android::sdcardfs
