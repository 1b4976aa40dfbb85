// SPDX-License-Identifier: Apache-2.0

// Finding, making and removing names.

#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "open_file.h"
#include "server.h"

namespace android::extfuse {
namespace {

using base::unexpected;
using base::unique_fd;

// Zero if it cannot be had.
uint64_t MountOf(base::borrowed_fd fd) {
    struct statx st = {};
    syscall(__NR_statx, fd.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &st);
    return st.stx_mnt_id;
}

}  // namespace

// In a union this is the kernel's rule too: the first source that has the name, but a directory
// stays the one that is in use when an earlier source gains a copy.
Expected<File> Server::Find(const Node& dir, const char* name) const {
    if (!is_union()) return dir.file.Child(name);

    const auto parents = hooks_.CopiesOf(dir.file);
    if (!parents.ok()) return unexpected(parents.error());
    Expected<File> first = unexpected(ENOENT);
    for (const File& parent : *parents) {
        Expected<File> child = parent.Child(name);
        if (!child.ok() && child.error() == ENOENT) continue;
        if (!child.ok()) return child;
        const auto st = child->Stat();
        if (!st.ok()) return unexpected(st.error());
        if (S_ISDIR(st->st_mode) ? nodes_.Find(child->source, *st) != nullptr : !first.ok()) {
            return child;
        }
        if (!first.ok()) first = std::move(child);
    }
    return first;
}

// As in the kernel's union: the caller has been checked against the first copy of each directory,
// which must not open up a file whose own source keeps the caller out.
int Server::CheckReach(const Caller& caller, const File& file, bool* is_personal) const {
    if (file.source == 0 || binding_) return 0;
    const auto st = file.Stat();
    if (!st.ok() || S_ISDIR(st->st_mode)) return st.ok() ? 0 : st.error();
    const auto path = hooks_.PathOf(file);
    if (!path.ok()) return path.error();

    for (size_t end = 0; end != std::string::npos; end = path->find('/', end + 1)) {
        const auto dir = hooks_.OpenIn(file.source, path->substr(0, end + 1));
        const auto dir_stat = dir.ok() ? dir->Stat() : unexpected(dir.error());
        if (!dir_stat.ok()) return dir_stat.error();
        if ((dir_stat->st_mode & 0111) == 0111 &&
            getxattr(dir->ProcPath().c_str(), "system.posix_acl_access", nullptr, 0) < 0) {
            continue;
        }

        *is_personal = true;
        const int error = caller.Attempt([&] {
            const auto inside = dir->Child(".");
            return inside.ok() ? 0 : inside.error();
        });
        if (error != 0) return error;
    }
    return 0;
}

// Counts a lookup, which the caller takes back if the kernel does not get the reply.
Expected<fuse_entry_param> Server::Remember(const Caller& caller, Expected<File> file) {
    if (!file.ok()) return unexpected(file.error());
    const auto lower = file->Stat();
    if (!lower.ok()) return unexpected(lower.error());
    bool is_personal = false;
    if (const int error = CheckReach(caller, *file, &is_personal)) return unexpected(error);
    const std::shared_ptr<Node> node = nodes_.Remember(std::move(*file), *lower);
    cache_.UpdateAll(*node);

    fuse_entry_param entry = {};
    entry.ino = node->id;
    entry.attr = *lower;
    entry.entry_timeout = is_personal ? 0 : entry_timeout_;
    entry.attr_timeout = attr_timeout_;
    if (node->file.source == 0) {
        hooks_.Show(caller, &entry.attr);
    } else if (const auto shown = Shown(caller, *node); shown.ok()) {
        entry.attr = *shown;
    } else {
        nodes_.Forget(node->id, 1);
        return unexpected(shown.error());
    }
    return entry;
}

int Server::ReplyEntry(Request& r, Expected<File> file) {
    const auto entry = Remember(r.caller, std::move(file));
    if (!entry.ok()) return entry.error();
    if (fuse_reply_entry(r.Finish(), &*entry) != 0) nodes_.Forget(entry->ino, 1);
    return 0;
}

int Server::Lookup(Request& r, const char* name) {
    r.operation.name = name;
    const int error = ReplyEntry(r, Find(r.node, name));
    if (error != ENOENT || settings_.acceleration == Acceleration::kNone) return error;

    // Node 0 is a miss that the kernel may cache.
    fuse_entry_param miss = {};
    miss.entry_timeout = entry_timeout_;
    fuse_reply_entry(r.Finish(ENOENT), &miss);
    return 0;
}

// The kernel has found or made this file by itself, and now has a request for it.
int Server::Introduce(fuse_req_t req, fuse_ino_t id) {
    requests_[FUSE_LOOKUP]++;
    if (!binding_) return ESTALE;
    auto fd = binding_->Open(id, O_PATH);
    if (!fd.ok()) return fd.error();

    File file = {std::move(*fd)};
    if (is_union()) {
        const auto& roots = hooks_.roots();
        const auto root = std::ranges::find(roots, MountOf(file.fd),
                                            [](const File& each) { return MountOf(each.fd); });
        if (root == roots.end()) return ESTALE;
        file.source = root->source;
    }
    const auto entry = Remember(Caller(req), std::move(file));
    if (!entry.ok()) return entry.error();
    if (fuse_reply_entry(req, &*entry) != 0) nodes_.Forget(entry->ino, 1);
    return 0;
}

Expected<File> Server::Make(Request& r, const char* name, NewFile file) {
    r.operation.name = name;
    file.uid = r.caller.uid;
    file.gid = r.caller.gid;
    file.umask = fuse_req_ctx(r.get())->umask;
    Expected<File> made = hooks_.Make(r.caller, r.node.file, name, file);
    if (made.ok()) cache_.UpdateAttributes(r.node);
    return made;
}

int Server::Mknod(Request& r, const char* name, mode_t mode, dev_t rdev) {
    return ReplyEntry(r, Make(r, name, {.mode = mode, .rdev = rdev}));
}

int Server::Mkdir(Request& r, const char* name, mode_t mode) {
    return ReplyEntry(r, Make(r, name, {.mode = mode | S_IFDIR}));
}

int Server::Symlink(Request& r, const char* name, const char* target) {
    return ReplyEntry(r, Make(r, name, {.mode = S_IFLNK | 0777, .target = target}));
}

int Server::Create(Request& r, const char* name, mode_t mode, fuse_file_info* file) {
    Expected<File> made = Make(r, name, {.mode = mode | S_IFREG});
    // The kernel has not checked the caller against a file that has appeared in the lower tree.
    // ESTALE makes it look the name up again.
    if (!made.ok()) {
        return made.error() == EEXIST && (file->flags & O_EXCL) == 0 ? ESTALE : made.error();
    }
    unique_fd fd(open(made->ProcPath().c_str(), LowerFlags(file->flags & ~O_TRUNC)));
    if (fd < 0) return errno;
    const auto entry = Remember(r.caller, std::move(made));
    if (!entry.ok()) return entry.error();

    file->fh = OpenFile::Handle(fd.get());
    if (fuse_reply_create(r.Finish(), &*entry, file) == 0) {
        (void)fd.release();
    } else {
        nodes_.Forget(entry->ino, 1);
    }
    return 0;
}

int Server::Link(Request& r, fuse_ino_t dir_id, const char* name) {
    const std::shared_ptr<Node> dir = nodes_.Find(dir_id);
    if (!dir) return ESTALE;
    r.operation.new_dir = &dir->file;
    r.operation.new_name = name;

    int error = hooks_.Link(r.caller, r.node.file, dir->file, name);
    if (error == 0) {
        cache_.UpdateAttributes(*dir);
        error = ReplyEntry(r, Find(*dir, name));
    }
    // While `dir` is held.
    if (error != 0) fuse_reply_err(r.Finish(error), error);
    return 0;
}

// The node of a name, if the kernel's cache may have its link count and change time.
std::shared_ptr<Node> Server::CachedChild(const Node& dir, const char* name) const {
    struct stat st;
    if (!cache_.enabled() || fstatat(dir.file.fd.get(), name, &st, AT_SYMLINK_NOFOLLOW) != 0) {
        return {};
    }
    return nodes_.Find(dir.file.source, st);
}

int Server::Remove(Request& r, const char* name, int flags) {
    r.operation.name = name;
    const std::shared_ptr<Node> victim = CachedChild(r.node, name);
    const int error = hooks_.Remove(r.caller, r.node.file, name, flags);
    cache_.UpdateAttributes(r.node);
    if (victim) cache_.UpdateAttributes(*victim);
    return error;
}

int Server::Unlink(Request& r, const char* name) {
    return Remove(r, name, 0);
}

int Server::Rmdir(Request& r, const char* name) {
    return Remove(r, name, AT_REMOVEDIR);
}

int Server::Rename(Request& r, const char* name, fuse_ino_t new_dir_id, const char* new_name,
                   unsigned int flags) {
    const std::shared_ptr<Node> new_dir = nodes_.Find(new_dir_id);
    if (!new_dir) return ESTALE;
    r.operation.name = name;
    r.operation.new_dir = &new_dir->file;
    r.operation.new_name = new_name;

    const std::shared_ptr<Node> source = CachedChild(r.node, name);
    const std::shared_ptr<Node> target = CachedChild(*new_dir, new_name);
    const int error = hooks_.Rename(r.caller, r.node.file, name, new_dir->file, new_name, flags);
    for (Node* changed : {&r.node, new_dir.get(), source.get(), target.get()}) {
        if (changed != nullptr) cache_.UpdateAttributes(*changed);
    }
    // While `new_dir` is held.
    fuse_reply_err(r.Finish(error), error);
    return 0;
}

}  // namespace android::extfuse
