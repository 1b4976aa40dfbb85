// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include "state/shared.h"
#include "util/mount_info.h"

namespace android::sdcardfs {

// One folder a line, relative to a user's storage, or "." for all of it. Any mistake is an error
// that names its line.
Result<std::vector<std::string>> ParseCovers(std::string_view text);

// A cover is a bind mount of a folder of our mount over the same folder of MediaProvider's. The
// kernel detaches it whenever MediaProvider invalidates the dentry under it.
class Covers {
  public:
    struct Spec {
        std::vector<std::string> folders;
        // Our mount, its source name, and the user's storage in it.
        std::string mount_point;
        std::string source;
        std::string from;
        // The user's storage in the mount to be covered.
        std::string onto;
    };

    explicit Covers(Spec spec) : spec_(std::move(spec)) {}

    // Finds the mount to be covered.
    Result<void> Prepare();
    // May block on MediaProvider.
    Result<void> PlaceAll() const;
    // Starts a thread that puts detached covers back, and removes all of them when our own mount
    // goes. It needs this object until the process ends.
    Result<void> Keep();
    void Remove();

    size_t placed() const;
    uint64_t restored() const { return state_->restored; }

  private:
    struct State {
        std::atomic<bool> removed;
        std::atomic<uint64_t> restored;
    };

    std::string Target(const std::string& folder) const;
    bool IsMounted(const std::vector<MountInfo>& mounts, const std::string& path) const;
    Result<void> Place(const std::string& folder) const;
    // Returns whether any is still missing.
    bool Restore();
    void Watch();

    Spec spec_;
    int covered_mount_id_ = 0;
    unique_fd mount_table_;
    Shared<State> state_;
};

}  // namespace android::sdcardfs
