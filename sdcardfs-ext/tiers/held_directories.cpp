// SPDX-License-Identifier: Apache-2.0

#include "tiers/held_directories.h"

namespace android::sdcardfs {

void HeldDirectories::Hold(uint64_t version, const CachedNode& dir, SharedFd fd) {
    const MutexLock lock(mutex_);
    if (version == version_) held_[next_++ % held_.size()] = {dir, std::move(fd)};
}

SharedFd HeldDirectories::Find(const CachedNode& dir) const {
    const MutexLock lock(mutex_);
    for (const auto& [node, fd] : held_) {
        if (node == dir) return fd;
    }
    return nullptr;
}

void HeldDirectories::Clear() {
    const MutexLock lock(mutex_);
    version_++;
    held_ = {};
}

}  // namespace android::sdcardfs
