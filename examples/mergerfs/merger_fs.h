// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <mutex>

#include <extfuse/mirror.h>

namespace android::mergerfs {

using extfuse::Caller;
using extfuse::Expected;
using extfuse::File;

enum class Policy : uint8_t { kFirstFound, kMostFreeSpace, kExistingPathMostFreeSpace };

// One that is RO is mounted read-only, so it needs no member here.
struct Branch {
    bool no_create = false;
    uint64_t min_free_space = 0;
};

// A union. The kernel has checked the caller against the copy of a file that is shown, so anything
// that is done to another copy is done with the caller's rights.
class MergerFs : public extfuse::MirrorFs {
  public:
    Expected<std::vector<extfuse::DirEntry>> List(const File& dir) override;
    Expected<struct statvfs> Statfs(const File& file) override;
    Expected<File> Make(const Caller& caller, const File& dir, const char* name,
                        extfuse::NewFile file) override;
    int Link(const Caller& caller, const File& file, const File& dir, const char* name) override;
    int Remove(const Caller& caller, const File& dir, const char* name, int flags) override;
    int Rename(const Caller& caller, const File& dir, const char* name, const File& new_dir,
               const char* new_name, unsigned int flags) override;
    int Change(const Caller& caller, const File& file, extfuse::Changes changes) override;
    int SetXattr(const Caller& caller, const File& file, const char* name, std::string_view value,
                 int flags) override;
    int RemoveXattr(const Caller& caller, const File& file, const char* name) override;

    // In the order of the sources.
    std::vector<Branch> branches;
    Policy create_policy = Policy::kExistingPathMostFreeSpace;

  private:
    bool IsReadOnly(const File& file);
    int AsCaller(const Caller& caller, const File& copy, const std::function<int()>& action) const;
    Expected<std::vector<File>> HiddenCopiesOf(const File& file) const;
    Expected<std::vector<File>> DirsWith(const File& dir, const char* name) const;
    Expected<std::vector<File>> DirsWithItsKind(const File& dir, const char* name) const;
    int CheckWritable(const Caller& caller, const File& dir, const char* name) const;
    int CheckEmpty(const File& dir, const char* name);
    Expected<size_t> ChooseBranch(const std::vector<File>& dirs);
    Expected<File> CopyOn(size_t branch, const Caller& caller, const File& dir);
    Expected<File> CloneDirectory(const Caller& caller, const File& parent,
                                  const std::string& path);
    int ActOnAll(const Caller& caller, const File& file,
                 const std::function<int(const File&)>& action);

    std::mutex clone_lock_;
};

}  // namespace android::mergerfs
