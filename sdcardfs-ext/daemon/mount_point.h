// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>

#include "common/errno_or.h"

namespace android::sdcardfs {

// A directory that is free to mount on, and that no other daemon can claim while this exists.
class MountPoint {
  public:
    // Clears away a mount whose daemon has died.
    static Result<MountPoint> Claim(const std::string& path, const std::string& source);

    // Absolute.
    const std::string& path() const { return path_; }

  private:
    MountPoint(std::string path, unique_fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}

    std::string path_;
    unique_fd lock_;
};

}  // namespace android::sdcardfs
