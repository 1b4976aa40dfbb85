// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>

#include <vector>

#include "daemon/options.h"

namespace android::sdcardfs {

// A directory that is free to mount on. While this exists it holds a shared flock on the directory,
// from which vold learns when the daemon has let go of a volume.
class MountPoint {
  public:
    // Clears away a mount whose daemon has died.
    static Result<MountPoint> Claim(const std::string& path, const std::string& source,
                                    sdcard_view view);

    // Unlocks the parent directory, once the mount is attached.
    void EndClaim() { claim_.reset(); }

    // Absolute.
    const std::string& path() const { return path_; }
    sdcard_view view() const { return view_; }

  private:
    MountPoint() = default;

    std::string path_;
    sdcard_view view_ = SDCARD_PER_UID;
    unique_fd claim_;
    unique_fd lock_;
};

// The per-uid mount's, or the views' in the order in which to mount them.
Result<std::vector<MountPoint>> ClaimMountPoints(const Options& options);

}  // namespace android::sdcardfs
