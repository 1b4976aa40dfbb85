// SPDX-License-Identifier: Apache-2.0

#include "util/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include <android-base/file.h>

#include "util/decimal.h"

namespace android::sdcardfs {
namespace {

// Frees no block of the file, and adds some room if the disk has it.
ErrnoOr<void> Overwrite(const std::string& path, std::string text) {
    constexpr size_t kRoom = 8192;
    const unique_fd fd =
            TRY(CheckFd(open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)));
    struct stat st = {};
    TRY(CheckCall(fstat(fd.get(), &st)));
    const size_t wanted = text.size() + kRoom;
    text.resize(std::max<size_t>(text.size(), st.st_size), '\n');
    if (!base::WriteStringToFd(text, fd)) return Fail(errno);
    if (text.size() < wanted) base::WriteStringToFd(std::string(wanted - text.size(), '\n'), fd);
    return CheckCall(fsync(fd.get()));
}

}  // namespace

Result<void> SyncDirectory(const std::string& path) {
    const unique_fd dir(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (dir < 0 || fsync(dir.get()) != 0) return ErrnoError() << "cannot sync " << path;
    return {};
}

Result<void> MakeDirectories(const std::string& path, mode_t mode) {
    if (struct stat st = {}; stat(path.c_str(), &st) == 0) return {};
    const std::string parent = base::Dirname(path);
    if (parent != path) TRY(MakeDirectories(parent, 0755));
    if (mkdir(path.c_str(), mode) == 0) return SyncDirectory(parent);
    if (errno == EEXIST) return {};
    return ErrnoError() << "cannot create " << path;
}

Result<void> ReplaceFile(const std::string& path, const std::string& text) {
    const std::string spare = path + ".new";
    if (const auto written = Overwrite(spare, text); !written.ok()) {
        return Error(written.error()) << "cannot write " << path;
    }
    // The C library of AOSP's host tools has no renameat2().
    if (syscall(__NR_renameat2, AT_FDCWD, spare.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) !=
                0 &&
        rename(spare.c_str(), path.c_str()) != 0) {
        return ErrnoError() << "cannot write " << path;
    }
    TRY(SyncDirectory(base::Dirname(path)));
    // Only now can no crash bring the old file back under its name.
    std::ignore = Overwrite(spare, text);
    return {};
}

Result<std::vector<int>> OpenDescriptors() {
    const std::unique_ptr<DIR, int (*)(DIR*)> dir(opendir("/proc/self/fd"), closedir);
    if (dir == nullptr) return ErrnoError() << "cannot list /proc/self/fd";
    std::vector<int> fds;
    while (const dirent* entry = readdir(dir.get())) {
        const auto fd = static_cast<int>(ParseDecimal(entry->d_name).value_or(-1));
        if (fd >= 0 && fd != dirfd(dir.get())) fds.push_back(fd);
    }
    return fds;
}

}  // namespace android::sdcardfs
