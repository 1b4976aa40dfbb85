// SPDX-License-Identifier: Apache-2.0

// System calls whose result is a string, "ok" or the errno's name, so that a failure reads well
// and outcomes can be put in tables.

#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <string>
#include <vector>

#include <android-base/unique_fd.h>

namespace android::sdcardfs::vts {

using base::unique_fd;

// Of a call that has just returned `result`, negative on failure.
std::string Outcome(long long result);

unique_fd OpenFd(const std::string& path, int flags);

std::string Stat(const std::string& path);
std::string Access(const std::string& path, int mode);
std::string Open(const std::string& path, int flags);
std::string Mkdir(const std::string& path);
std::string Rmdir(const std::string& path);
std::string Unlink(const std::string& path);
std::string Rename(const std::string& from, const std::string& to, unsigned int flags = 0);
std::string Truncate(const std::string& path, off_t size);
std::string SetTimes(const std::string& path, timespec time);

// Creates or replaces the file's contents.
std::string Write(const std::string& path, const std::string& data);
std::string Append(const std::string& path, const std::string& data);
std::string WriteAt(int fd, const std::string& data, off_t offset);

// The whole contents, or the errno's name.
std::string Read(const std::string& path);
std::string Read(int fd);

// Below an open directory, or AT_FDCWD.
std::string ReadAt(int dir, const std::string& path);

// The sorted names but for "." and "..", with spaces between them, or the errno's name.
std::string List(const std::string& path);
// The same from the start of an open directory.
std::string List(int fd);

// These fail the test if the call fails.
struct stat StatOf(const std::string& path);
struct stat StatOf(int fd);

// Bytes that differ by position and by seed.
std::string Pattern(size_t size, unsigned int seed = 1);

bool Contains(const std::string& text, const std::string& part);

// A mapping of the start of a file.
class Mapping {
  public:
    Mapping(int fd, size_t size, int protection, int flags);
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping();

    const std::string& outcome() const { return outcome_; }
    char* data() const { return data_; }
    std::string Read() const { return data_ == nullptr ? outcome_ : std::string(data_, size_); }

  private:
    char* data_ = nullptr;
    size_t size_;
    std::string outcome_;
};

}  // namespace android::sdcardfs::vts
