// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/errno_or.h"

namespace android::sdcardfs {

// Starts the source of each of our mounts, which is also the name of its control socket.
inline constexpr std::string_view kSourcePrefix = "sdcardfs-ext:";

struct MountInfo {
    std::string mount_point;
    std::string type;
    std::string source;

    bool IsOurs() const { return type == "fuse" && source.starts_with(kSourcePrefix); }
};

struct MountedPath {
    // Absolute, with no symbolic link in it.
    std::string path;
    MountInfo mount;
};

// Finds the mount that holds `path`. If that is a FUSE mount's root, its daemon is asked nothing.
Result<MountedPath> FindMount(const std::string& path);

// Finds a mount in the text of /proc/self/mountinfo.
std::optional<MountInfo> ParseMountInfo(const std::string& text, int mount_id);

std::string ProcFdPath(borrowed_fd fd);

}  // namespace android::sdcardfs
