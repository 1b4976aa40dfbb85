// SPDX-License-Identifier: Apache-2.0

// Attributes, extended attributes and link targets.

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstring>
#include <string_view>
#include <vector>

#include "server.h"

namespace android::extfuse {
namespace {

timespec NewTime(int fields, int set, int now, const timespec& time) {
    if ((fields & now) != 0) return {0, UTIME_NOW};
    return (fields & set) != 0 ? time : timespec{0, UTIME_OMIT};
}

Changes ChangesOf(const struct stat& st, int fields) {
    Changes changes;
    if ((fields & FUSE_SET_ATTR_UID) != 0) changes.uid = st.st_uid;
    if ((fields & FUSE_SET_ATTR_GID) != 0) changes.gid = st.st_gid;
    if ((fields & FUSE_SET_ATTR_MODE) != 0) changes.mode = st.st_mode & ~S_IFMT;
    if ((fields & FUSE_SET_ATTR_SIZE) != 0) changes.size = st.st_size;
    if ((fields & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)) != 0) {
        changes.times = {
                NewTime(fields, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, st.st_atim),
                NewTime(fields, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, st.st_mtim),
        };
    }
    return changes;
}

}  // namespace

// On the file whose attributes a node shows. For a directory of a union that is the first copy,
// which may have been made since the node was.
int Server::WithFront(const Node& node, const std::function<int(const File&)>& action) const {
    if (!node.is_dir || node.file.source == 0) return action(node.file);
    const auto copies = hooks_.CopiesOf(node.file);
    return copies.ok() ? action(copies->front()) : copies.error();
}

Expected<struct stat> Server::Shown(const Caller& caller, const Node& node) const {
    struct stat st;
    const int error = WithFront(
            node, [&](const File& file) { return fstat(file.fd.get(), &st) == 0 ? 0 : errno; });
    if (error != 0) return base::unexpected(error);
    st.st_ino = EXTFUSE_UNION_INO(node.file.source, node.ino);
    hooks_.Show(caller, &st);
    return st;
}

int Server::ReplyAttributes(Request& r) const {
    const auto st = Shown(r.caller, r.node);
    if (!st.ok()) return st.error();
    fuse_reply_attr(r.Finish(), &*st, attr_timeout_);
    return 0;
}

int Server::Getattr(Request& r, fuse_file_info* /*file*/) {
    // With caches, a request only gets here if another node has taken this one's slot.
    cache_.UpdateAll(r.node);
    return ReplyAttributes(r);
}

int Server::Setattr(Request& r, struct stat* st, int fields, fuse_file_info* file) {
    Changes changes = ChangesOf(*st, fields);
    changes.by_descriptor = file != nullptr && changes.size;
    const int error = WithFront(
            r.node, [&](const File& front) { return hooks_.Change(r.caller, front, changes); });
    // Even a failure may have changed some, and a new mode changes the ACL.
    cache_.UpdateAll(r.node);
    return error != 0 ? error : ReplyAttributes(r);
}

int Server::Readlink(Request& r) {
    char target[PATH_MAX + 1];
    const ssize_t size = readlinkat(r.node.file.fd.get(), "", target, PATH_MAX);
    if (size < 0) return errno;
    target[size] = '\0';
    cache_.UpdateAttributes(r.node);
    fuse_reply_readlink(r.Finish(), target);
    return 0;
}

int Server::Statfs(Request& r) {
    const auto st = hooks_.Statfs(r.node.file);
    if (!st.ok()) return st.error();
    fuse_reply_statfs(r.Finish(), &*st);
    return 0;
}

int Server::Getxattr(Request& r, const char* name, size_t size) {
    return WithFront(r.node, [&](const File& file) {
        std::vector<char> value(size);
        const ssize_t length = getxattr(file.ProcPath().c_str(), name, value.data(), size);
        if (length < 0) return errno;
        if (size == 0) {
            fuse_reply_xattr(r.Finish(), length);
        } else {
            fuse_reply_buf(r.Finish(), value.data(), length);
        }
        return 0;
    });
}

int Server::Listxattr(Request& r, size_t size) {
    std::string shown;
    const int error = WithFront(r.node, [&](const File& file) {
        char all[XATTR_LIST_MAX];
        const ssize_t length = listxattr(file.ProcPath().c_str(), all, sizeof(all));
        if (length < 0) return errno;
        for (const char* name = all; name < all + length; name += strlen(name) + 1) {
            if (r.caller.uid == 0 || !std::string_view(name).starts_with("trusted.")) {
                shown.append(name, strlen(name) + 1);
            }
        }
        return 0;
    });
    if (error != 0) return error;

    if (size == 0) {
        fuse_reply_xattr(r.Finish(), shown.size());
        return 0;
    }
    if (shown.size() > size) return ERANGE;
    fuse_reply_buf(r.Finish(), shown.data(), shown.size());
    return 0;
}

// The VFS leaves this namespace to the file system, but for POSIX ACLs on some kernels.
int Server::CheckXattrChange(const Request& r, std::string_view name) const {
    if (r.caller.uid == 0 || !name.starts_with("system.")) return 0;
    const auto st = Shown(r.caller, r.node);
    if (!st.ok()) return st.error();
    return st->st_uid == r.caller.uid ? 0 : EPERM;
}

int Server::Setxattr(Request& r, const char* name, const char* value, size_t size, int flags) {
    if (const int error = CheckXattrChange(r, name); error != 0) return error;
    const int error = WithFront(r.node, [&](const File& file) {
        return hooks_.SetXattr(r.caller, file, name, {value, size}, flags);
    });
    cache_.UpdateAll(r.node);
    return error;
}

int Server::Removexattr(Request& r, const char* name) {
    if (const int error = CheckXattrChange(r, name); error != 0) return error;
    const int error = WithFront(
            r.node, [&](const File& file) { return hooks_.RemoveXattr(r.caller, file, name); });
    cache_.UpdateAll(r.node);
    return error;
}

}  // namespace android::extfuse
