// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>

#include "util/errno_or.h"

namespace android::sdcardfs {

// Notices when a file is written or replaced. The file need not exist yet, but its directory must.
class FileWatch {
  public:
    static Result<FileWatch> Create(const std::string& path);

    // Becomes readable when there is something for TakeChange().
    borrowed_fd fd() const { return inotify_; }

    // Whether the file has changed since the last call. Does not block.
    bool TakeChange();

  private:
    FileWatch(unique_fd inotify, std::string name)
        : inotify_(std::move(inotify)), name_(std::move(name)) {}

    unique_fd inotify_;
    std::string name_;
};

}  // namespace android::sdcardfs
