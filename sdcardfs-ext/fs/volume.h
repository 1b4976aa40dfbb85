// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <shared_mutex>
#include <string>

#include "fs/file_locks.h"
#include "lower/lower_tree.h"
#include "lower/quota_assigner.h"
#include "lower/tagger.h"
#include "policy/policy.h"
#include "tiers/page_caches.h"

namespace android::sdcardfs {

// In the source, what every user's Android/obb shows if they share it.
inline constexpr char kSharedObbName[] = "obb";

// What all connections to one source share. Any thread may call.
class Volume {
  public:
    // The arguments must outlive this.
    Volume(const LowerTree& lower, const Tagger& tagger, const Policy& policy,
           const QuotaAssigner& quotas, FdRegistry* registry, bool shares_obb)
        : lower(lower),
          tagger(tagger),
          policy(policy),
          quotas(quotas),
          registry(*registry),
          locks(registry),
          shares_obb_(shares_obb) {}

    const LowerTree& lower;
    const Tagger& tagger;
    const Policy& policy;
    const QuotaAssigner& quotas;
    FdRegistry& registry;
    mutable FileLocks locks;
    mutable PageCaches page_caches;

    // Whether the directory with this tag shows the shared OBB directory in place of its own.
    bool IsGraft(const Tag& tag) const {
        return shares_obb_ && sdcard_zone_of(&tag) == SDCARD_ZONE_OBB;
    }
    // Where the file that a mount shows at `path` is stored.
    ErrnoOr<std::string> StoredPath(std::string path) const;
    // The attributes of what a mount shows for the lower file `st`, whose place is `tag`.
    ErrnoOr<struct stat> Shown(const struct stat& st, const Tag& tag) const;

    // Held shared to look a name up, and exclusively to change one. The kernel's own lock does not
    // cover revalidation, or the same directory under another spelling or in another view.
    std::shared_mutex& DirectoryLock(uint64_t lower_ino) const {
        return directory_locks_[lower_ino % directory_locks_.size()];
    }

    // Held while appending, so that the file's size says how much of one request is in it.
    std::mutex& AppendLock(uint64_t lower_ino) const {
        return append_locks_[lower_ino % append_locks_.size()];
    }

  private:
    const bool shares_obb_;
    mutable std::array<std::shared_mutex, 127> directory_locks_;
    mutable std::array<std::mutex, 127> append_locks_;
};

}  // namespace android::sdcardfs
