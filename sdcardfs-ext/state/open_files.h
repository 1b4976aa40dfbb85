// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "state/fd_registry.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// The lower files that are open through the daemon on one connection. They are found by node, so
// only FUSE_RELEASE needs a file handle. Any thread may call.
class OpenFiles {
  public:
    // `registry` must outlive this.
    explicit OpenFiles(FdRegistry* registry) : registry_(*registry) {}

    // Takes over what earlier serving processes had open, and returns it.
    std::vector<FdRegistry::Record> Resume(uint8_t view);

    ErrnoOr<void> Add(unique_fd fd, const FdRegistry::Record& open);
    // Unset if there is no such open. Destroying the result closes the file, which can take long
    // if it was deleted, so hold no lock then.
    std::optional<FdRegistry::Held> Remove(NodeId id, uint64_t handle);

    // Any one open of the node.
    std::optional<FdRegistry::Record> AnyOf(NodeId id) const;
    std::vector<uint64_t> HandlesOf(NodeId id) const;
    // Null if the node is not open, or not open for writing as asked.
    SharedFd Get(NodeId id, bool writable) const;

  private:
    // By handle, with the writable ones last.
    using Opens = std::map<std::pair<bool, uint64_t>, FdRegistry::Held>;

    FdRegistry& registry_;
    mutable Mutex mutex_;
    std::unordered_map<NodeId, Opens> files_ GUARDED_BY(mutex_);
};

}  // namespace android::sdcardfs
