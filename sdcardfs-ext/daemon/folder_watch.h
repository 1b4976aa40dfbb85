// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <set>
#include <string>
#include <vector>

#include "lower/lower_tree.h"

namespace android::sdcardfs {

// Notices when some lower folders, or their .nomedia, are made, moved or removed. It does not wake
// up for their other files. For one thread.
class FolderWatch {
  public:
    // `lower` must outlive the result.
    static Result<FolderWatch> Create(const LowerTree& lower, std::vector<std::string> folders);

    // Becomes readable when something may have changed since Renew().
    borrowed_fd fd() const { return inotify_; }
    // Call before looking at the folders. Returns false if it ran out of watches.
    bool Renew();

  private:
    FolderWatch(const LowerTree& lower, std::vector<std::string> folders, unique_fd inotify)
        : lower_(lower), folders_(std::move(folders)), inotify_(std::move(inotify)) {}

    const LowerTree& lower_;
    std::vector<std::string> folders_;
    unique_fd inotify_;
    std::set<int> watches_;
};

}  // namespace android::sdcardfs
