// SPDX-License-Identifier: Apache-2.0

#include "file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace android::obb_launch {

using base::ErrnoError;
using base::Error;
using base::Result;

Result<File> File::Open(const std::string& path) {
    base::unique_fd fd(TEMP_FAILURE_RETRY(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
    if (fd < 0) return ErrnoError() << "open " << path;
    struct stat64 st;
    if (fstat64(fd.get(), &st) != 0) return ErrnoError() << "fstat " << path;
    if (!S_ISREG(st.st_mode)) return Error() << path << " is not a regular file";
    return File{path, std::move(fd), static_cast<uint64_t>(st.st_size)};
}

Result<void> File::ReadAt(void* buffer, size_t length, uint64_t offset) const {
    for (size_t done = 0; done < length;) {
        const ssize_t count = TEMP_FAILURE_RETRY(
                pread64(fd.get(), static_cast<char*>(buffer) + done, length - done, offset + done));
        if (count < 0) return ErrnoError() << "pread " << path;
        if (count == 0) return Error() << "pread " << path << ": unexpected end of file";
        done += count;
    }
    return {};
}

}  // namespace android::obb_launch
