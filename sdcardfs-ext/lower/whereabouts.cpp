// SPDX-License-Identifier: Apache-2.0

#include "lower/whereabouts.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace android::sdcardfs {
namespace {

// A struct file_handle of the type FILEID_INO32_GEN.
struct Handle {
    static constexpr int kType = 1;

    uint32_t size = 2 * sizeof(uint32_t);
    int type = kType;
    uint32_t ino = 0;
    uint32_t generation = 0;
};

}  // namespace

ErrnoOr<uint64_t> HandleOfDirectory(const LowerTree& lower, const std::string& path, uint64_t ino) {
    Handle handle;
    int mount = 0;
    const auto named = CheckCall(
            syscall(__NR_name_to_handle_at, lower.root().get(), path.c_str(), &handle, &mount, 0));
    if (!named.ok() && named.error() == ENOENT) return Fail(ENOENT);
    if (!named.ok() || handle.type != Handle::kType) return Fail(EOPNOTSUPP);
    if (handle.ino != ino) return Fail(ENOENT);
    return uint64_t{handle.generation} << 32 | handle.ino;
}

ErrnoOr<unique_fd> OpenDirectoryByHandle(const LowerTree& lower, uint64_t handle) {
    const Handle unpacked = {.ino = static_cast<uint32_t>(handle),
                             .generation = static_cast<uint32_t>(handle >> 32)};
    // It does not take an O_PATH descriptor.
    const unique_fd root = TRY(OpenChild(lower.root(), "."));
    return CheckFd(syscall(__NR_open_by_handle_at, root.get(), &unpacked,
                           O_PATH | O_DIRECTORY | O_CLOEXEC));
}

bool IsAt(const LowerTree& lower, borrowed_fd file, const std::string& path) {
    const auto found = lower.OpenPath(path, O_PATH);
    if (!found.ok()) return false;
    const auto there = Stat(*found);
    const auto own = Stat(file);
    return there.ok() && own.ok() && there->st_ino == own->st_ino;
}

ErrnoOr<std::string> WhereIs(const LowerTree& lower, borrowed_fd file) {
    if (TRY(Stat(file)).st_nlink == 0) return Fail(ENOENT);
    std::string path = TRY(lower.PathOf(file));
    if (IsAt(lower, file, path)) return path;
    // It has another hard link.
    return Fail(path.ends_with(" (deleted)") ? ENOENT : ESTALE);
}

}  // namespace android::sdcardfs
