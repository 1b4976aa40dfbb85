// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "fs/node_table.h"

namespace android::sdcardfs {

// Stays open for its holder even if the file is released meanwhile.
using SharedFd = std::shared_ptr<const unique_fd>;

// The lower files that are open through the daemon. They are kept by node and not by file handle,
// so no request needs a handle, and a file costs two descriptors at most however often it is open.
// Any thread may call.
class OpenFiles {
  public:
    // Counts an open, for which `fd` was opened. On the first, `open_backing` gives the passthrough
    // id or zero. Returns that id: the kernel allows an inode only one at a time.
    int Add(NodeId id, unique_fd fd, bool writable, const std::function<int(int)>& open_backing);

    // Returns the passthrough id if this was the last open, else zero.
    int Release(NodeId id);

    // Null if the node is not open, or not open for writing as asked.
    SharedFd Get(NodeId id, bool writable) const;

  private:
    struct File {
        size_t opens = 0;
        int backing_id = 0;
        SharedFd reader;
        SharedFd writer;
    };

    mutable std::mutex mutex_;
    std::unordered_map<NodeId, File> files_;
};

}  // namespace android::sdcardfs
