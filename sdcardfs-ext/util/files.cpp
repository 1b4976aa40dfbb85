// SPDX-License-Identifier: Apache-2.0

#include "util/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <android-base/file.h>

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

}  // namespace android::sdcardfs
