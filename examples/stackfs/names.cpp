// SPDX-License-Identifier: Apache-2.0

// Finding, making and removing names.

#include <fcntl.h>
#include <linux/fuse.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <android-base/logging.h>

#include "file_system.h"
#include "open_file.h"

namespace android::stackfs {
namespace {

using base::unique_fd;

// Gives this thread the caller's ids and umask, so that the lower file system picks a new file's
// owner, group, mode and ACL in one step. The thread keeps its capabilities: see main.cpp.
class AsCaller {
  public:
    explicit AsCaller(fuse_req_t req) {
        thread_local const bool has_own_umask = unshare(CLONE_FS) == 0;
        CHECK(has_own_umask);
        const fuse_ctx* caller = fuse_req_ctx(req);
        umask(caller->umask);
        gid_ = setfsgid(caller->gid);
        uid_ = setfsuid(caller->uid);
    }
    AsCaller(const AsCaller&) = delete;
    AsCaller& operator=(const AsCaller&) = delete;
    ~AsCaller() {
        setfsuid(uid_);
        setfsgid(gid_);
    }

  private:
    uid_t uid_;
    gid_t gid_;
};

unique_fd OpenChild(const Node& dir, const char* name) {
    return unique_fd(openat(dir.fd.get(), name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

}  // namespace

// `fd` is O_PATH, or negative with errno set. `file` is for FUSE_CREATE.
int FileSystem::ReplyEntry(fuse_req_t req, unique_fd fd, fuse_file_info* file) {
    fuse_entry_param entry = {};
    if (fd < 0 || fstat(fd.get(), &entry.attr) != 0) return errno;
    const std::shared_ptr<Node> node = nodes_.Remember(std::move(fd), entry.attr);
    cache_.UpdateAll(*node);

    entry.ino = node->id;
    entry.entry_timeout = entry_timeout_;
    entry.attr_timeout = attr_timeout_;
    if ((file ? fuse_reply_create(req, &entry, file) : fuse_reply_entry(req, &entry)) != 0) {
        // The kernel did not take the reply, so it will send no FUSE_FORGET and no FUSE_RELEASE.
        nodes_.Forget(node->id, 1);
        if (file != nullptr) close(OpenFile::Descriptor(file->fh));
    }
    return kReplied;
}

int FileSystem::ReplyNewEntry(fuse_req_t req, Node& dir, const char* name) {
    cache_.UpdateAttributes(dir);
    return ReplyEntry(req, OpenChild(dir, name));
}

int FileSystem::Lookup(fuse_req_t req, Node& dir, const char* name) {
    const int error = ReplyEntry(req, OpenChild(dir, name));
    if (error != ENOENT || config_ < Config::kMdOpt) return error;

    // Node 0 is a miss that the kernel may cache.
    fuse_entry_param miss = {};
    miss.entry_timeout = entry_timeout_;
    fuse_reply_entry(req, &miss);
    return kReplied;
}

// The kernel has found or made this file by itself, and now has a request for it.
int FileSystem::Introduce(fuse_req_t req, fuse_ino_t id) {
    requests_[FUSE_LOOKUP]++;
    if (!binding_) return ESTALE;
    auto fd = binding_->Open(id, O_PATH);
    return fd.ok() ? ReplyEntry(req, std::move(*fd)) : fd.error();
}

int FileSystem::Mknod(fuse_req_t req, Node& dir, const char* name, mode_t mode, dev_t rdev) {
    if (const AsCaller caller(req); mknodat(dir.fd.get(), name, mode, rdev) != 0) return errno;
    return ReplyNewEntry(req, dir, name);
}

int FileSystem::Mkdir(fuse_req_t req, Node& dir, const char* name, mode_t mode) {
    if (const AsCaller caller(req); mkdirat(dir.fd.get(), name, mode) != 0) return errno;
    return ReplyNewEntry(req, dir, name);
}

int FileSystem::Symlink(fuse_req_t req, Node& dir, const char* name, const char* target) {
    if (const AsCaller caller(req); symlinkat(target, dir.fd.get(), name) != 0) return errno;
    return ReplyNewEntry(req, dir, name);
}

int FileSystem::Create(fuse_req_t req, Node& dir, const char* name, mode_t mode,
                       fuse_file_info* file) {
    unique_fd fd;
    {
        // Always exclusive, because the kernel has not checked the caller against a file that has
        // appeared in the lower tree. ESTALE makes it look the name up again.
        const AsCaller caller(req);
        fd.reset(openat(dir.fd.get(), name, LowerFlags(file->flags) | O_CREAT | O_EXCL, mode));
        if (fd < 0) return errno == EEXIST && (file->flags & O_EXCL) == 0 ? ESTALE : errno;
    }
    cache_.UpdateAttributes(dir);

    file->fh = OpenFile::Handle(fd.get());
    const int error =
            ReplyEntry(req, unique_fd(open(PathOf(fd).c_str(), O_PATH | O_CLOEXEC)), file);
    if (error == kReplied) (void)fd.release();
    return error;
}

int FileSystem::Link(fuse_req_t req, Node& node, fuse_ino_t dir_id, const char* name) {
    const std::shared_ptr<Node> dir = nodes_.Find(dir_id);
    if (!dir) return ESTALE;
    if (linkat(node.fd.get(), "", dir->fd.get(), name, AT_EMPTY_PATH) != 0) return errno;
    return ReplyNewEntry(req, *dir, name);
}

// The node of a name, if the kernel's cache may have its link count and change time.
std::shared_ptr<Node> FileSystem::CachedChild(const Node& dir, const char* name) const {
    struct stat st;
    if (!cache_.enabled() || fstatat(dir.fd.get(), name, &st, AT_SYMLINK_NOFOLLOW) != 0) return {};
    return nodes_.Find(st);
}

int FileSystem::Remove(Node& dir, const char* name, int flags) {
    const std::shared_ptr<Node> victim = CachedChild(dir, name);
    if (unlinkat(dir.fd.get(), name, flags) != 0) return errno;
    cache_.UpdateAttributes(dir);
    if (victim) cache_.UpdateAttributes(*victim);
    return 0;
}

int FileSystem::Unlink(fuse_req_t /*req*/, Node& dir, const char* name) {
    return Remove(dir, name, 0);
}

int FileSystem::Rmdir(fuse_req_t /*req*/, Node& dir, const char* name) {
    return Remove(dir, name, AT_REMOVEDIR);
}

int FileSystem::Rename(fuse_req_t /*req*/, Node& dir, const char* name, fuse_ino_t new_dir_id,
                       const char* new_name, unsigned int flags) {
    const std::shared_ptr<Node> new_dir = nodes_.Find(new_dir_id);
    if (!new_dir) return ESTALE;
    const std::shared_ptr<Node> source = CachedChild(dir, name);
    const std::shared_ptr<Node> target = CachedChild(*new_dir, new_name);
    if (syscall(__NR_renameat2, dir.fd.get(), name, new_dir->fd.get(), new_name, flags) != 0) {
        return errno;
    }
    for (Node* changed : {&dir, new_dir.get(), source.get(), target.get()}) {
        if (changed != nullptr) cache_.UpdateAttributes(*changed);
    }
    return 0;
}

}  // namespace android::stackfs
