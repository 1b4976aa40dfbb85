// SPDX-License-Identifier: Apache-2.0

// What the hooks do unless they are overridden.

#include <dirent.h>
#include <extfuse/mirror.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include <android-base/logging.h>

#include "thread_ids.h"

namespace android::extfuse {
namespace {

using base::unexpected;
using base::unique_fd;

int ErrnoOf(long result) {
    return result == 0 ? 0 : errno;
}

// An ACL from outside the file's group clears the set-gid bit. The kernel leaves that to the
// server, and the lower file system would spare a server with CAP_FSETID.
int ClearSetGidForAcl(const Caller& caller, const File& file) {
    const auto st = file.Stat();
    if (!st.ok()) return st.error();
    if ((st->st_mode & S_ISGID) == 0 || caller.uid == 0 || caller.InGroup(st->st_gid)) return 0;
    return ErrnoOf(chmod(file.ProcPath().c_str(), st->st_mode & ~S_ISGID));
}

}  // namespace

Expected<std::vector<DirEntry>> MirrorFs::List(const File& dir) {
    const unique_fd fd(openat(dir.fd.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (fd < 0) return unexpected(errno);

    std::vector<DirEntry> entries;
    alignas(dirent64) char buffer[32 * 1024];
    while (true) {
        const long length = syscall(__NR_getdents64, fd.get(), buffer, sizeof(buffer));
        if (length < 0) return unexpected(errno);
        if (length == 0) return entries;
        for (long position = 0; position < length;) {
            const auto* entry = reinterpret_cast<const dirent64*>(&buffer[position]);
            entries.push_back(
                    {entry->d_name, EXTFUSE_UNION_INO(dir.source, entry->d_ino), entry->d_type});
            position += entry->d_reclen;
        }
    }
}

Expected<struct statvfs> MirrorFs::Statfs(const File& file) {
    struct statvfs st;
    if (fstatvfs(file.fd.get(), &st) != 0) return unexpected(errno);
    return st;
}

// With the ids and umask of the new file, so that the lower file system picks its owner, group,
// mode and ACL in one step.
Expected<File> MirrorFs::Make(const Caller& /*caller*/, const File& dir, const char* name,
                              NewFile file) {
    thread_local const bool has_own_umask = unshare(CLONE_FS) == 0;
    CHECK(has_own_umask);
    umask(file.umask);
    const ThreadIds ids(file.uid, file.gid);

    const int at = dir.fd.get();
    if (S_ISREG(file.mode)) {
        // It may be opened for the caller with no further check, so the name is not used again.
        const File made = {unique_fd(openat(at, name, O_CREAT | O_EXCL | O_CLOEXEC, file.mode))};
        unique_fd fd(made.fd < 0 ? -1 : open(made.ProcPath().c_str(), O_PATH | O_CLOEXEC));
        if (fd < 0) return unexpected(errno);
        return File{std::move(fd), dir.source};
    }
    const int result = S_ISDIR(file.mode)   ? mkdirat(at, name, file.mode)
                       : S_ISLNK(file.mode) ? symlinkat(file.target, at, name)
                                            : mknodat(at, name, file.mode, file.rdev);
    if (result != 0) return unexpected(errno);
    return dir.Child(name);
}

// AT_EMPTY_PATH would need a capability, which Caller::Attempt() takes away.
int MirrorFs::Link(const Caller& /*caller*/, const File& file, const File& dir, const char* name) {
    return ErrnoOf(
            linkat(AT_FDCWD, file.ProcPath().c_str(), dir.fd.get(), name, AT_SYMLINK_FOLLOW));
}

int MirrorFs::Remove(const Caller& /*caller*/, const File& dir, const char* name, int flags) {
    return ErrnoOf(unlinkat(dir.fd.get(), name, flags));
}

int MirrorFs::Rename(const Caller& /*caller*/, const File& dir, const char* name,
                     const File& new_dir, const char* new_name, unsigned int flags) {
    return ErrnoOf(syscall(__NR_renameat2, dir.fd.get(), name, new_dir.fd.get(), new_name, flags));
}

// In this order, since a new owner clears set-id bits and a new size changes the times.
int MirrorFs::Change(const Caller& /*caller*/, const File& file, Changes changes) {
    const std::string path = file.ProcPath();
    const bool changes_more = changes.mode || changes.size || changes.times;
    if ((changes.uid || changes.gid || !changes_more) &&
        fchownat(file.fd.get(), "", changes.uid.value_or(-1), changes.gid.value_or(-1),
                 AT_EMPTY_PATH) != 0) {
        return errno;
    }
    if (changes.mode && chmod(path.c_str(), *changes.mode) != 0) return errno;
    if (changes.size && truncate(path.c_str(), *changes.size) != 0) return errno;
    return changes.times ? ErrnoOf(utimensat(AT_FDCWD, path.c_str(), changes.times->data(), 0)) : 0;
}

int MirrorFs::SetXattr(const Caller& caller, const File& file, const char* name,
                       std::string_view value, int flags) {
    if (setxattr(file.ProcPath().c_str(), name, value.data(), value.size(), flags) != 0) {
        return errno;
    }
    return strcmp(name, "system.posix_acl_access") == 0 ? ClearSetGidForAcl(caller, file) : 0;
}

int MirrorFs::RemoveXattr(const Caller& /*caller*/, const File& file, const char* name) {
    return ErrnoOf(removexattr(file.ProcPath().c_str(), name));
}

}  // namespace android::extfuse
