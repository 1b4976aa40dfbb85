// SPDX-License-Identifier: Apache-2.0

#include "util/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <android-base/file.h>

#include "util/decimal.h"

namespace android::sdcardfs {
namespace {

Result<void> SyncDirectory(const std::string& path) {
    const unique_fd dir(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (dir < 0 || fsync(dir.get()) != 0) return ErrnoError() << "cannot sync " << path;
    return {};
}

}  // namespace

Result<void> MakeDirectories(const std::string& path, mode_t mode) {
    if (struct stat st = {}; stat(path.c_str(), &st) == 0) return {};
    const std::string parent = base::Dirname(path);
    if (parent != path) TRY(MakeDirectories(parent, 0755));
    if (mkdir(path.c_str(), mode) == 0) return SyncDirectory(parent);
    if (errno == EEXIST) return {};
    return ErrnoError() << "cannot create " << path;
}

Result<void> ReplaceFile(const std::string& path, const std::string& text) {
    const std::string temporary = path + ".new";
    const unique_fd fd(
            open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (fd < 0 || !base::WriteStringToFd(text, fd) || fsync(fd.get()) != 0 ||
        rename(temporary.c_str(), path.c_str()) != 0) {
        const int error = errno;
        unlink(temporary.c_str());
        return Error(error) << "cannot write " << path;
    }
    return SyncDirectory(base::Dirname(path));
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
