// SPDX-License-Identifier: Apache-2.0

#include "worker.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace android::fs_workload {

using base::ErrnoError;
using base::Error;

namespace {

constexpr size_t kDigits = 8;
// "/f" and the digits.
constexpr size_t kComponent = kDigits + 2;

void PutDigits(char* end, uint64_t number) {
    for (size_t i = 0; i < kDigits; i++, number /= 10)
        *--end = static_cast<char>('0' + number % 10);
}

}  // namespace

Worker::Worker(const Params& params, uint64_t index, obb_launch::Renamer renamer)
    : params_(params),
      index_(index),
      random_(index),
      renamer_(std::move(renamer)),
      buffer_(params.io_size, 'x') {}

Result<void> Worker::ReadAt(int fd, const std::string& path, uint64_t size, uint64_t offset) {
    const ssize_t count = pread64(fd, buffer_.data(), size, offset);
    if (count < 0) return ErrnoError() << "pread " << path;
    if (static_cast<uint64_t>(count) != size) return Error() << path << " ends too soon";
    bytes_ += size;
    return {};
}

Result<void> Worker::WriteAt(int fd, const std::string& path, uint64_t size, uint64_t offset) {
    // After a short write, the next one gives the reason.
    for (uint64_t done = 0; done < size;) {
        const ssize_t count = pwrite64(fd, buffer_.data(), size - done, offset + done);
        if (count < 0) return ErrnoError() << "pwrite " << path;
        done += count;
    }
    bytes_ += size;
    return {};
}

Result<void> Worker::ReadToEnd(int fd, const std::string& path) {
    while (true) {
        const ssize_t count = read(fd, buffer_.data(), buffer_.size());
        if (count < 0) return ErrnoError() << "read " << path;
        if (count == 0) return {};
        bytes_ += count;
    }
}

Result<void> Worker::Write(int fd, const std::string& path, uint64_t size) {
    for (uint64_t left = size; left > 0;) {
        const ssize_t count = write(fd, buffer_.data(), std::min<uint64_t>(left, buffer_.size()));
        if (count < 0) return ErrnoError() << "write " << path;
        left -= count;
    }
    bytes_ += size;
    return {};
}

Result<void> Worker::ReadFile(const std::string& path) {
    auto fd = Open(path, O_RDONLY);
    if (!fd.ok()) return fd.error();
    return ReadToEnd(fd->get(), path);
}

Result<void> Worker::CreateFile(const std::string& path, uint64_t size) {
    auto fd = Open(path, O_WRONLY | O_CREAT | O_EXCL);
    if (!fd.ok()) return fd.error();
    if (auto r = Write(fd->get(), path, size); !r.ok()) return r;
    return Close(std::move(*fd), path);
}

Tree::Tree(const Params& params)
    : files_per_dir_(params.files_per_dir),
      path_(params.dir + "/d" + std::string(kDigits, '0') + "/f" + std::string(kDigits, '0')) {}

const std::string& Tree::File(uint64_t number) {
    char* end = path_.data() + path_.size();
    PutDigits(end - kComponent, number / files_per_dir_);
    PutDigits(end, number);
    return path_;
}

std::string Tree::DirectoryOf(uint64_t number) {
    return File(number).substr(0, path_.size() - kComponent);
}

Result<base::unique_fd> Open(const std::string& path, int flags) {
    base::unique_fd fd(open(path.c_str(), flags | O_CLOEXEC, 0666));
    if (fd < 0) return ErrnoError() << "open " << path;
    return fd;
}

Result<void> Close(base::unique_fd fd, const std::string& path) {
    if (close(fd.release()) != 0) return ErrnoError() << "close " << path;
    return {};
}

Result<void> Sync(int fd, const std::string& path) {
    if (fsync(fd) != 0) return ErrnoError() << "fsync " << path;
    return {};
}

Result<void> Stat(const std::string& path) {
    struct stat64 st;
    if (stat64(path.c_str(), &st) != 0) return ErrnoError() << "stat " << path;
    return {};
}

Result<void> MakeDirectory(const std::string& path) {
    if (mkdir(path.c_str(), 0777) != 0) return ErrnoError() << "mkdir " << path;
    return {};
}

Result<void> Unlink(const std::string& path) {
    if (unlink(path.c_str()) != 0) return ErrnoError() << "unlink " << path;
    return {};
}

}  // namespace android::fs_workload
