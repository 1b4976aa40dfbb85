// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "util/errno_or.h"

namespace android::sdcardfs {

// Starts the source of each of our mounts, which is also the name of its control socket.
inline constexpr std::string_view kSourcePrefix = "sdcardfs-ext:";

struct MountInfo {
    int id = 0;
    // What is mounted, as a path in its file system.
    std::string root;
    std::string mount_point;
    std::string type;
    std::string source;

    bool IsFuse() const { return type == "fuse" || type.starts_with("fuse."); }
    bool IsOurs() const { return type == "fuse" && source.starts_with(kSourcePrefix); }
};

struct MountedPath {
    // Absolute, with no symbolic link in it.
    std::string path;
    MountInfo mount;
};

// Finds the mount that holds `path`. If that is a FUSE mount's root, its daemon is asked nothing.
Result<MountedPath> FindMount(const std::string& path);

Result<std::vector<MountInfo>> ReadMounts();
std::vector<MountInfo> ParseMountInfo(const std::string& text);

// Whether the mount that holds `path` has this source.
bool IsMountOf(const std::string& path, const std::string& source);

// Whether `path` is `dir` or below it, by the text alone.
bool IsWithin(const std::string& path, const std::string& dir);

// Without empty ones.
std::vector<std::string> NamesIn(const std::string& path);
// Either may be empty.
std::string JoinPath(const std::string& dir, const std::string& below);

std::string ProcFdPath(borrowed_fd fd);

}  // namespace android::sdcardfs
