// SPDX-License-Identifier: Apache-2.0

// Reaching lower files, without following a symbolic link.

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include <extfuse/mirror.h>

namespace android::extfuse {

using base::unexpected;

Expected<struct stat> File::Stat() const {
    struct stat st;
    if (fstat(fd.get(), &st) != 0) return unexpected(errno);
    return st;
}

Expected<File> File::Child(const char* name) const {
    base::unique_fd child(openat(fd.get(), name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (child < 0) return unexpected(errno);
    return File{std::move(child), source};
}

std::string File::ProcPath() const {
    return "/proc/self/fd/" + std::to_string(fd.get());
}

// Each source is a mount that is attached nowhere, so paths start at its root.
std::string File::LastPath() const {
    // To find this directory is half the cost. After a fork it is another one.
    thread_local base::unique_fd descriptors;
    thread_local pid_t owner = 0;
    if (const pid_t self = getpid(); owner != self || descriptors < 0) {
        owner = self;
        descriptors.reset(open("/proc/self/fd", O_PATH | O_CLOEXEC));
    }

    char path[PATH_MAX];
    const ssize_t size =
            readlinkat(descriptors.get(), std::to_string(fd.get()).c_str(), path, sizeof(path));
    return size > 0 && size < PATH_MAX ? std::string(path, size) : "";
}

Expected<std::string> MirrorFs::PathOf(const File& file) const {
    std::string path = file.LastPath();
    if (path.empty()) return unexpected(ENAMETOOLONG);

    // A file that has left its source reads as "/", and anybody can call a file "x (deleted)".
    if (path != "/" && !path.ends_with(" (deleted)")) return path;
    const Expected<File> there = OpenIn(file.source, path);
    if (!there.ok()) return unexpected(there.error());
    const auto ours = file.Stat();
    const auto theirs = there->Stat();
    if (!ours.ok() || !theirs.ok()) return unexpected(ours.ok() ? theirs.error() : ours.error());
    if (ours->st_dev != theirs->st_dev || ours->st_ino != theirs->st_ino) return unexpected(ENOENT);
    return path;
}

Expected<File> MirrorFs::OpenIn(size_t source, const std::string& path) const {
    open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                    .mode = 0,
                    .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
    base::unique_fd fd(static_cast<int>(
            syscall(__NR_openat2, roots_[source].fd.get(), path.c_str(), &how, sizeof(how))));
    if (fd < 0) return unexpected(errno == ELOOP || errno == ENOTDIR ? ENOENT : errno);
    return File{std::move(fd), source};
}

Expected<std::vector<File>> MirrorFs::CopiesOf(const File& file) const {
    const auto st = file.Stat();
    if (!st.ok()) return unexpected(st.error());
    const Expected<std::string> path = PathOf(file);
    if (!path.ok() && path.error() != ENOENT) return unexpected(path.error());

    std::vector<File> copies;
    for (size_t source = 0; source < roots_.size(); source++) {
        if (source == file.source) {
            copies.push_back({base::unique_fd(fcntl(file.fd.get(), F_DUPFD_CLOEXEC, 0)), source});
            if (copies.back().fd < 0) return unexpected(errno);
            continue;
        }
        Expected<File> copy = path.ok() ? OpenIn(source, *path) : unexpected(ENOENT);
        if (!copy.ok() && copy.error() == ENOENT) continue;
        if (!copy.ok()) return unexpected(copy.error());
        const auto other = copy->Stat();
        if (!other.ok()) return unexpected(other.error());
        if (S_ISDIR(other->st_mode) == S_ISDIR(st->st_mode)) copies.push_back(std::move(*copy));
    }
    return copies;
}

}  // namespace android::extfuse
