// SPDX-License-Identifier: Apache-2.0

#include "support/calls.h"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <android-base/strings.h>
#include <gtest/gtest.h>

namespace android::sdcardfs::vts {
namespace {

std::string ErrnoName(int error) {
    switch (error) {
#define NAME(error) \
    case error:     \
        return #error
        NAME(EACCES);
        NAME(EAGAIN);
        NAME(EBADF);
        NAME(EBUSY);
        NAME(ECONNABORTED);
        NAME(EDQUOT);
        NAME(EEXIST);
        NAME(EFAULT);
        NAME(EINTR);
        NAME(EINVAL);
        NAME(EIO);
        NAME(EISDIR);
        NAME(ELOOP);
        NAME(EMFILE);
        NAME(ENAMETOOLONG);
        NAME(ENODATA);
        NAME(ENODEV);
        NAME(ENOENT);
        NAME(ENOMEM);
        NAME(ENOSPC);
        NAME(ENOSYS);
        NAME(ENOTCONN);
        NAME(ENOTDIR);
        NAME(ENOTEMPTY);
        NAME(EOPNOTSUPP);
        NAME(EPERM);
        NAME(ESTALE);
        NAME(EXDEV);
#undef NAME
        default:
            return "E(" + std::string(strerror(error)) + ")";
    }
}

std::string WriteWith(const std::string& path, int flags, const std::string& data) {
    const unique_fd fd = OpenFd(path, O_WRONLY | flags);
    if (fd < 0) return Outcome(-1);
    const ssize_t count = write(fd.get(), data.data(), data.size());
    return count < 0 || static_cast<size_t>(count) == data.size() ? Outcome(count) : "short write";
}

}  // namespace

std::string Outcome(long long result) {
    return result < 0 ? ErrnoName(errno) : "ok";
}

unique_fd OpenFd(const std::string& path, int flags) {
    return unique_fd(open(path.c_str(), flags | O_CLOEXEC, 0664));
}

std::string Stat(const std::string& path) {
    struct stat st = {};
    return Outcome(lstat(path.c_str(), &st));
}

std::string Access(const std::string& path, int mode) {
    return Outcome(access(path.c_str(), mode));
}

std::string Open(const std::string& path, int flags) {
    return Outcome(OpenFd(path, flags).get());
}

std::string Mkdir(const std::string& path) {
    return Outcome(mkdir(path.c_str(), 0775));
}

std::string Rmdir(const std::string& path) {
    return Outcome(rmdir(path.c_str()));
}

std::string Unlink(const std::string& path) {
    return Outcome(unlink(path.c_str()));
}

std::string Rename(const std::string& from, const std::string& to, unsigned int flags) {
    return Outcome(syscall(__NR_renameat2, AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags));
}

std::string Truncate(const std::string& path, off_t size) {
    return Outcome(truncate(path.c_str(), size));
}

std::string SetTimes(const std::string& path, timespec time) {
    const timespec times[] = {time, time};
    return Outcome(utimensat(AT_FDCWD, path.c_str(), times, 0));
}

std::string Write(const std::string& path, const std::string& data) {
    return WriteWith(path, O_CREAT | O_TRUNC, data);
}

std::string Append(const std::string& path, const std::string& data) {
    return WriteWith(path, O_APPEND, data);
}

std::string WriteAt(int fd, const std::string& data, off_t offset) {
    const ssize_t count = pwrite(fd, data.data(), data.size(), offset);
    return count < 0 || static_cast<size_t>(count) == data.size() ? Outcome(count) : "short write";
}

std::string Read(const std::string& path) {
    return ReadAt(AT_FDCWD, path);
}

std::string ReadAt(int dir, const std::string& path) {
    const unique_fd fd(openat(dir, path.c_str(), O_RDONLY | O_CLOEXEC));
    return fd < 0 ? Outcome(-1) : Read(fd.get());
}

std::string Read(int fd) {
    std::string data;
    char buffer[64 * 1024];
    while (true) {
        const ssize_t count = pread(fd, buffer, sizeof(buffer), static_cast<off_t>(data.size()));
        if (count <= 0) return count == 0 ? data : Outcome(count);
        data.append(buffer, count);
    }
}

std::string List(const std::string& path) {
    const unique_fd fd = OpenFd(path, O_RDONLY | O_DIRECTORY);
    return fd < 0 ? Outcome(-1) : List(fd.get());
}

std::string List(int fd) {
    if (lseek(fd, 0, SEEK_SET) != 0) return Outcome(-1);
    std::vector<std::string> names;
    alignas(dirent64) char buffer[32 * 1024];
    while (const long size = syscall(__NR_getdents64, fd, buffer, sizeof(buffer))) {
        if (size < 0) return Outcome(size);
        for (long offset = 0; offset < size;) {
            const auto* entry = reinterpret_cast<const dirent64*>(&buffer[offset]);
            const std::string name = entry->d_name;
            if (name != "." && name != "..") names.push_back(name);
            offset += entry->d_reclen;
        }
    }
    std::sort(names.begin(), names.end());
    return base::Join(names, ' ');
}

struct stat StatOf(const std::string& path) {
    struct stat st = {};
    EXPECT_EQ(Outcome(lstat(path.c_str(), &st)), "ok") << path;
    return st;
}

struct stat StatOf(int fd) {
    struct stat st = {};
    EXPECT_EQ(Outcome(fstat(fd, &st)), "ok");
    return st;
}

std::string Pattern(size_t size, unsigned int seed) {
    std::string data(size, '\0');
    char* const bytes = data.data();
    for (size_t i = 0; i < size; i++) {
        seed = seed * 1664525 + 1013904223;
        bytes[i] = static_cast<char>(seed >> 24);
    }
    return data;
}

bool Contains(const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
}

Mapping::Mapping(int fd, size_t size, int protection, int flags) : size_(size) {
    void* const address = mmap(nullptr, size, protection, flags, fd, 0);
    outcome_ = Outcome(address == MAP_FAILED ? -1 : 0);
    if (address != MAP_FAILED) data_ = static_cast<char*>(address);
}

Mapping::~Mapping() {
    if (data_ != nullptr) munmap(data_, size_);
}

}  // namespace android::sdcardfs::vts
