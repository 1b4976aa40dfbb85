// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>

#include <vector>

#include "daemon/options.h"

namespace android::sdcardfs {

// A directory that is free to mount on, and that no other daemon can claim while this exists.
class MountPoint {
  public:
    // Clears away a mount whose daemon has died.
    static Result<MountPoint> Claim(const std::string& path, const std::string& source,
                                    sdcard_view view);

    // Absolute.
    const std::string& path() const { return path_; }
    sdcard_view view() const { return view_; }

  private:
    MountPoint(std::string path, sdcard_view view, unique_fd lock)
        : path_(std::move(path)), view_(view), lock_(std::move(lock)) {}

    std::string path_;
    sdcard_view view_;
    unique_fd lock_;
};

// The per-uid mount's, or the views' in the order in which to mount them.
Result<std::vector<MountPoint>> ClaimMountPoints(const Options& options);

}  // namespace android::sdcardfs
