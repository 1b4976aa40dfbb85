// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "state/fd_registry.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// The lower files that are open through the daemon on one connection. They are found by node, so no
// request but the release needs a file handle. Any thread may call.
class OpenFiles {
  public:
    // The arguments must outlive this.
    OpenFiles(FdRegistry* registry, borrowed_fd fuse_fd)
        : registry_(*registry), fuse_fd_(fuse_fd) {}

    // Takes over what earlier processes had open, and returns it.
    std::vector<FdRegistry::Record> Resume(uint8_t view);

    // With `passthrough`, returns the id for the reply, or zero if the kernel refuses the file. All
    // opens of a node have the same: the kernel allows an inode only one at a time.
    ErrnoOr<int> Add(unique_fd fd, FdRegistry::Record open, bool passthrough);
    // Unset if there is no such open.
    std::optional<FdRegistry::Record> Release(NodeId id, uint64_t handle);

    std::vector<uint64_t> HandlesOf(NodeId id) const;
    // Null if the node is not open, or not open for writing as asked.
    SharedFd Get(NodeId id, bool writable) const;

  private:
    // By handle, with the writable ones last.
    using Opens = std::map<std::pair<bool, uint64_t>, FdRegistry::Held>;

    // The kernel numbers backing files in sequence, so these give away any that a killed process
    // had registered but not in the registry. It would keep its lower file until the unmount.
    struct BackingIds {
        std::atomic<int> newest;
        std::atomic<int> closing;
    };

    int OpenBacking(borrowed_fd fd) const;

    FdRegistry& registry_;
    const borrowed_fd fuse_fd_;
    Shared<BackingIds> backing_ids_;
    mutable Mutex mutex_;
    std::unordered_map<NodeId, Opens> files_ GUARDED_BY(mutex_);
};

}  // namespace android::sdcardfs
