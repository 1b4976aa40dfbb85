// SPDX-License-Identifier: Apache-2.0

// Attributes, extended attributes and link targets.

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <vector>

#include "file_system.h"
#include "open_file.h"

namespace android::stackfs {
namespace {

timespec NewTime(int fields, int set, int now, const timespec& time) {
    if ((fields & now) != 0) return {0, UTIME_NOW};
    return (fields & set) != 0 ? time : timespec{0, UTIME_OMIT};
}

// In this order, since a new owner clears set-id bits and a new size changes the times.
int Change(const Node& node, const struct stat& st, int fields, const fuse_file_info* file) {
    const std::string path = PathOf(node.fd);

    // chown(-1, -1) arrives with no field set, and still changes ctime.
    if (fields == 0 || (fields & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)) != 0) {
        const uid_t uid = (fields & FUSE_SET_ATTR_UID) != 0 ? st.st_uid : -1;
        const gid_t gid = (fields & FUSE_SET_ATTR_GID) != 0 ? st.st_gid : -1;
        if (fchownat(node.fd.get(), "", uid, gid, AT_EMPTY_PATH) != 0) return errno;
    }
    if ((fields & FUSE_SET_ATTR_MODE) != 0 && chmod(path.c_str(), st.st_mode) != 0) return errno;
    if ((fields & FUSE_SET_ATTR_SIZE) != 0) {
        const OpenFile lower(node, file, O_WRONLY);
        if (lower.fd() < 0 || ftruncate(lower.fd(), st.st_size) != 0) return errno;
    }
    if ((fields & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)) != 0) {
        const timespec times[] = {
                NewTime(fields, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, st.st_atim),
                NewTime(fields, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, st.st_mtim),
        };
        if (utimensat(AT_FDCWD, path.c_str(), times, 0) != 0) return errno;
    }
    return 0;
}

bool IsRootOrInGroup(fuse_req_t req, gid_t gid) {
    const fuse_ctx* caller = fuse_req_ctx(req);
    if (caller->uid == 0 || caller->gid == gid) return true;
    std::vector<gid_t> groups(NGROUPS_MAX);
    groups.resize(std::max(fuse_req_getgroups(req, NGROUPS_MAX, groups.data()), 0));
    return std::ranges::find(groups, gid) != groups.end();
}

// An ACL from outside the file's group clears the set-gid bit. The kernel leaves that to the
// server, and the lower file system would spare a server with CAP_FSETID.
int ClearSetGidForAcl(fuse_req_t req, const Node& node) {
    struct stat st;
    if (fstat(node.fd.get(), &st) != 0) return errno;
    if ((st.st_mode & S_ISGID) == 0 || IsRootOrInGroup(req, st.st_gid)) return 0;
    return chmod(PathOf(node.fd).c_str(), st.st_mode & ~S_ISGID) == 0 ? 0 : errno;
}

}  // namespace

int FileSystem::ReplyAttributes(fuse_req_t req, const Node& node) const {
    struct stat st;
    if (fstat(node.fd.get(), &st) != 0) return errno;
    fuse_reply_attr(req, &st, attr_timeout_);
    return kReplied;
}

int FileSystem::Getattr(fuse_req_t req, Node& node, fuse_file_info* /*file*/) {
    // In MDOpt a request only gets here if another node has taken this one's slot in the map.
    cache_.UpdateAll(node);
    return ReplyAttributes(req, node);
}

int FileSystem::Setattr(fuse_req_t req, Node& node, struct stat* st, int fields,
                        fuse_file_info* file) {
    const int error = Change(node, *st, fields, file);
    // Even a failure may have changed some, and a new mode changes the ACL.
    cache_.UpdateAll(node);
    return error != 0 ? error : ReplyAttributes(req, node);
}

int FileSystem::Readlink(fuse_req_t req, Node& node) {
    char target[PATH_MAX + 1];
    const ssize_t size = readlinkat(node.fd.get(), "", target, PATH_MAX);
    if (size < 0) return errno;
    target[size] = '\0';
    cache_.UpdateAttributes(node);
    fuse_reply_readlink(req, target);
    return kReplied;
}

int FileSystem::Statfs(fuse_req_t req, Node& node) {
    struct statvfs st;
    if (fstatvfs(node.fd.get(), &st) != 0) return errno;
    fuse_reply_statfs(req, &st);
    return kReplied;
}

int FileSystem::Getxattr(fuse_req_t req, Node& node, const char* name, size_t size) {
    std::vector<char> value(size);
    const ssize_t length = getxattr(PathOf(node.fd).c_str(), name, value.data(), size);
    if (length < 0) return errno;
    if (size == 0) {
        fuse_reply_xattr(req, length);
    } else {
        fuse_reply_buf(req, value.data(), length);
    }
    return kReplied;
}

int FileSystem::Listxattr(fuse_req_t req, Node& node, size_t size) {
    char all[XATTR_LIST_MAX];
    const ssize_t length = listxattr(PathOf(node.fd).c_str(), all, sizeof(all));
    if (length < 0) return errno;

    std::string shown;
    for (const char* name = all; name < all + length; name += strlen(name) + 1) {
        if (fuse_req_ctx(req)->uid == 0 || !std::string_view(name).starts_with("trusted.")) {
            shown.append(name, strlen(name) + 1);
        }
    }
    if (size == 0) {
        fuse_reply_xattr(req, shown.size());
        return kReplied;
    }
    if (shown.size() > size) return ERANGE;
    fuse_reply_buf(req, shown.data(), shown.size());
    return kReplied;
}

int FileSystem::Setxattr(fuse_req_t req, Node& node, const char* name, const char* value,
                         size_t size, int flags) {
    if (setxattr(PathOf(node.fd).c_str(), name, value, size, flags) != 0) return errno;
    const bool is_acl = strcmp(name, "system.posix_acl_access") == 0;
    const int error = is_acl ? ClearSetGidForAcl(req, node) : 0;
    cache_.UpdateAll(node);
    return error;
}

int FileSystem::Removexattr(fuse_req_t /*req*/, Node& node, const char* name) {
    if (removexattr(PathOf(node.fd).c_str(), name) != 0) return errno;
    cache_.UpdateAll(node);
    return 0;
}

}  // namespace android::stackfs
