// SPDX-License-Identifier: Apache-2.0

// A file system that shows a lower tree, with hooks for what it does differently.

#pragma once

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <android-base/expected.h>
#include <android-base/result.h>
#include <android-base/unique_fd.h>
#include <extfuse/binding.h>

struct fuse_req;

namespace android::extfuse {

// The error is a positive errno.
template <typename T>
using Expected = base::expected<T, int>;

// Whoever made a request. Valid until the hook that was given it returns.
class Caller {
  public:
    explicit Caller(fuse_req* request);

    // Counts supplementary groups, which are slow to read.
    bool InGroup(gid_t group) const;

    // Runs `action` with the caller's rights in place of the server's, for a file that the kernel
    // has not checked the caller against. Root keeps all of its.
    int Attempt(const std::function<int()>& action) const;

    uid_t uid;
    gid_t gid;
    // The thread, or zero if that is outside the server's pid namespace.
    pid_t pid;

  private:
    const std::vector<gid_t>& Groups() const;

    fuse_req* request_;
    mutable std::optional<std::vector<gid_t>> groups_;
};

// A lower file. No later change to a name makes it another one, so it is safe to act on as root.
struct File {
    // O_PATH.
    base::unique_fd fd;
    // Which of Settings::sources it is in.
    size_t source = 0;

    Expected<struct stat> Stat() const;
    // Does not follow a symbolic link.
    Expected<File> Child(const char* name) const;
    // Leads to this very file, for the calls that take no O_PATH descriptor.
    std::string ProcPath() const;
    // Where it last was in its source, as "/a/b", for people to read. Empty if that is too long.
    std::string LastPath() const;
};

struct NewFile {
    // With the type.
    mode_t mode = 0;
    // Applies unless the directory has a default ACL.
    mode_t umask = 0;
    uid_t uid = 0;
    // A set-group-ID directory wins over this.
    gid_t gid = 0;
    dev_t rdev = 0;
    // Of a symbolic link.
    const char* target = nullptr;
};

// With nothing set, it is chown(-1, -1).
struct Changes {
    std::optional<uid_t> uid;
    std::optional<gid_t> gid;
    std::optional<mode_t> mode;
    std::optional<off_t> size;
    // As for utimensat().
    std::optional<std::array<timespec, 2>> times;
    // It is ftruncate(), and not a call on a path.
    bool by_descriptor = false;
};

struct DirEntry {
    std::string name;
    uint64_t ino;
    // DT_*.
    unsigned char type;
};

// A request that has reached the server.
struct Operation {
    // An enum fuse_opcode.
    uint32_t opcode;
    const Caller& caller;
    // With `name`, its directory.
    const File& file;
    const char* name = nullptr;
    // Where a rename or a link leads.
    const File* new_dir = nullptr;
    const char* new_name = nullptr;
    int error = 0;
};

// By itself, a mirror that changes nothing. Override the hooks, and call these versions from yours
// for the work in the lower tree. With several sources, a name is that of the first one to have it.
//
// Hooks run on many threads at once, as root, after the kernel has checked the caller against the
// owners and modes that are shown. An int result is zero or a positive errno. A hook does not see
// what the BPF programs have the kernel do, so those must leave such operations to the server.
class MirrorFs {
  public:
    MirrorFs() = default;
    MirrorFs(const MirrorFs&) = delete;
    MirrorFs& operator=(const MirrorFs&) = delete;
    virtual ~MirrorFs() = default;

    // Before the mount can be reached. Not called for plain FUSE.
    virtual base::Result<void> Bound(const Binding& /*binding*/) { return {}; }
    // Before the first request, in the process that stays; and after the last one.
    virtual void Start() {}
    virtual void Stop() {}
    // Sees each outcome before the caller does.
    virtual void Done(const Operation& /*operation*/) {}

    // May change the owner, group and permission bits. Needs Settings::own_permissions.
    virtual void Show(const Caller& /*caller*/, struct stat* /*st*/) const {}
    // May refuse the open of an existing file. `flags` are those of open().
    virtual int CheckOpen(const Caller& /*caller*/, const File& /*file*/, int /*flags*/) {
        return 0;
    }
    virtual Expected<std::vector<DirEntry>> List(const File& dir);
    virtual Expected<struct statvfs> Statfs(const File& file);

    // Gives EEXIST if the name is taken.
    virtual Expected<File> Make(const Caller& caller, const File& dir, const char* name,
                                NewFile file);
    virtual int Link(const Caller& caller, const File& file, const File& dir, const char* name);
    // `flags` are those of unlinkat(), and of renameat2().
    virtual int Remove(const Caller& caller, const File& dir, const char* name, int flags);
    virtual int Rename(const Caller& caller, const File& dir, const char* name, const File& new_dir,
                       const char* new_name, unsigned int flags);

    virtual int Change(const Caller& caller, const File& file, Changes changes);
    virtual int SetXattr(const Caller& caller, const File& file, const char* name,
                         std::string_view value, int flags);
    virtual int RemoveXattr(const Caller& caller, const File& file, const char* name);

    // The root of each source, from Bound() or Start() on.
    const std::vector<File>& roots() const { return roots_; }
    // Where a file is in its source now, as "/a/b". Gives ENOENT if it has lost that name.
    Expected<std::string> PathOf(const File& file) const;
    // Gives ENOENT if anything but a directory is on the way, such as a symbolic link.
    Expected<File> OpenIn(size_t source, const std::string& path) const;
    // The file itself, and what other sources have at its path, in their order. Those of a
    // directory are directories, and those of any other file are not.
    Expected<std::vector<File>> CopiesOf(const File& file) const;

  private:
    friend class Session;

    std::vector<File> roots_;
};

// As "getattr". Empty for an opcode that neither a mirror nor the kernel counts or logs.
std::string_view OpcodeName(uint32_t opcode);

}  // namespace android::extfuse
