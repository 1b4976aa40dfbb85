// SPDX-License-Identifier: Apache-2.0

#include "util/mount_info.h"

#include <fcntl.h>

#include <algorithm>
#include <charconv>

#include <android-base/file.h>
#include <android-base/parseint.h>
#include <android-base/strings.h>

namespace android::sdcardfs {
namespace {

constexpr size_t kRootField = 3;
constexpr size_t kMountPointField = 4;

// The kernel writes white space and backslashes as three octal digits.
std::string Unescape(std::string_view field) {
    std::string text;
    while (!field.empty()) {
        unsigned char byte = field[0];
        const bool escaped = byte == '\\' && field.size() >= 4 &&
                             std::from_chars(&field[1], &field[3] + 1, byte, 8).ec == std::errc();
        text += static_cast<char>(byte);
        field.remove_prefix(escaped ? 4 : 1);
    }
    return text;
}

Result<int> MountIdOf(borrowed_fd fd) {
    const std::string path = "/proc/self/fdinfo/" + std::to_string(fd.get());
    std::string text;
    if (!base::ReadFileToString(path, &text)) return ErrnoError() << "cannot read " << path;
    for (const std::string& line : base::Split(text, "\n")) {
        std::string_view value = line;
        int id = 0;
        if (base::ConsumePrefix(&value, "mnt_id:\t") && base::ParseInt(std::string(value), &id)) {
            return id;
        }
    }
    return Error() << path << " names no mount";
}

}  // namespace

std::string ProcFdPath(borrowed_fd fd) {
    return "/proc/self/fd/" + std::to_string(fd.get());
}

std::vector<std::string> NamesIn(const std::string& path) {
    std::vector<std::string> names = base::Split(path, "/");
    std::erase(names, "");
    return names;
}

std::string JoinPath(const std::string& dir, const std::string& below) {
    return dir.empty() || below.empty() ? dir + below : dir + "/" + below;
}

bool IsWithin(const std::string& path, const std::string& dir) {
    return (path + "/").starts_with(dir.ends_with('/') ? dir : dir + "/");
}

std::vector<MountInfo> ParseMountInfo(const std::string& text) {
    std::vector<MountInfo> mounts;
    for (const std::string& line : base::Split(text, "\n")) {
        const std::vector<std::string> fields = base::Split(line, " ");
        int id = 0;
        if (fields.size() <= kMountPointField || !base::ParseInt(fields[0], &id)) continue;

        const auto dash = std::find(fields.begin() + kMountPointField + 1, fields.end(), "-");
        if (fields.end() - dash < 3) continue;
        mounts.push_back({.id = id,
                          .root = Unescape(fields[kRootField]),
                          .mount_point = Unescape(fields[kMountPointField]),
                          .type = dash[1],
                          .source = Unescape(dash[2])});
    }
    return mounts;
}

Result<std::vector<MountInfo>> ReadMounts() {
    std::string text;
    if (!base::ReadFileToString("/proc/self/mountinfo", &text)) {
        return ErrnoError() << "cannot read /proc/self/mountinfo";
    }
    return ParseMountInfo(text);
}

bool IsMountOf(const std::string& path, const std::string& source) {
    const auto found = FindMount(path);
    return found.ok() && found->mount.source == source;
}

Result<MountedPath> FindMount(const std::string& path) {
    const unique_fd fd(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (fd < 0) return ErrnoError() << path;

    MountedPath found;
    if (!base::Readlink(ProcFdPath(fd), &found.path)) {
        return ErrnoError() << "cannot resolve " << path << " through /proc";
    }
    // In a chroot, the mount that holds the root is not listed.
    const std::vector<MountInfo> mounts = TRY(ReadMounts());
    const auto mount = std::ranges::find(mounts, TRY(MountIdOf(fd)), &MountInfo::id);
    if (mount != mounts.end()) found.mount = *mount;
    return found;
}

}  // namespace android::sdcardfs
