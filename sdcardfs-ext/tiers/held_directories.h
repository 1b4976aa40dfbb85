// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>

#include "state/fd_registry.h"
#include "tiers/cache_index.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// Keeps the lower directories that were last used open, to spare their requests a path walk. Any
// thread may call.
class HeldDirectories {
  public:
    // Take this before opening a directory for Hold().
    uint64_t version() const { return version_; }
    void Hold(uint64_t version, const CachedNode& dir, SharedFd fd);
    // Null if it is not held.
    SharedFd Find(const CachedNode& dir) const;
    // For when any directory may have moved.
    void Clear();

  private:
    std::atomic<uint64_t> version_ = 0;
    mutable Mutex mutex_;
    std::array<std::pair<CachedNode, SharedFd>, 8> held_ GUARDED_BY(mutex_);
    size_t next_ GUARDED_BY(mutex_) = 0;
};

}  // namespace android::sdcardfs
