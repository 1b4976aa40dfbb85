// SPDX-License-Identifier: Apache-2.0

// Requests that find, make or remove a name, or concern its attributes.

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdio>
#include <span>

#include <android-base/strings.h>

#include "volume.h"

namespace android::mediaprovider_model {
namespace {

using DirectoryUse = MediaStore::DirectoryUse;

int ReplyWithEntry(fuse_req_t req, const Call& call, fuse_ino_t parent, const char* name) {
    fuse_entry_param entry;
    if (const int error = call.volume.MakeEntry(parent, name, call.Child(name), &entry)) {
        return error;
    }
    if (fuse_reply_entry(req, &entry) != 0) call.volume.Forget(entry.ino, 1);
    return kReplied;
}

int ReplyWithAttributes(fuse_req_t req, const Call& call, int fd = -1) {
    struct stat st = {};
    // The descriptor is for a file that has lost its name.
    if (lstat(call.Lower().c_str(), &st) != 0 && (fd < 0 || fstat(fd, &st) != 0)) return errno;
    fuse_reply_attr(req, &st, kForever);
    return kReplied;
}

int Lookup(fuse_req_t req, fuse_ino_t parent, const char* name) {
    const Call call(req, parent);
    if (parent != Nodes::kRoot && !call.IsVisible()) return ENOENT;
    if (call.volume.NamesAnImpossibleUser(call.Child(name))) return EACCES;
    return ReplyWithEntry(req, call, parent, name);
}

void Forget(fuse_req_t req, fuse_ino_t id, uint64_t lookups) {
    Volume::Of(req).Forget(id, lookups);
    fuse_reply_none(req);
}

void ForgetMany(fuse_req_t req, size_t count, fuse_forget_data* nodes) {
    for (const auto& node : std::span(nodes, count)) Volume::Of(req).Forget(node.ino, node.nlookup);
    fuse_reply_none(req);
}

int GetAttributes(fuse_req_t req, fuse_ino_t id, fuse_file_info* /*file*/) {
    const Call call(req, id);
    return call.IsVisible() ? ReplyWithAttributes(req, call) : ENOENT;
}

// For requests whose only refusals are EACCES, and EFAULT if Java threw.
int MayUseFile(const Call& call, bool for_write) {
    const int error = call.volume.store.MayOpen(call.uid, call.path, for_write);
    return error == 0 || error == EFAULT ? error : EACCES;
}

timespec TimeToSet(timespec time, int to_set, int set, int now) {
    if ((to_set & set) == 0) return {.tv_sec = 0, .tv_nsec = UTIME_OMIT};
    return (to_set & now) != 0 ? timespec{.tv_sec = 0, .tv_nsec = UTIME_NOW} : time;
}

// Changes of mode and owner succeed and do nothing.
int SetAttributes(fuse_req_t req, fuse_ino_t id, struct stat* st, int to_set,
                  fuse_file_info* file) {
    const Call call(req, id);
    if (!call.IsVisible()) return ENOENT;
    const int fd = file ? static_cast<int>(file->fh) : -1;
    if (const int error = file ? 0 : MayUseFile(call, true)) return error;

    if ((to_set & FUSE_SET_ATTR_SIZE) != 0 &&
        (file ? ftruncate(fd, st->st_size) : truncate(call.Lower().c_str(), st->st_size)) != 0) {
        return errno;
    }
    const timespec times[] = {
            TimeToSet(st->st_atim, to_set, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW),
            TimeToSet(st->st_mtim, to_set, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW),
    };
    if ((to_set & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)) != 0 &&
        (file ? futimens(fd, times) : utimensat(AT_FDCWD, call.Lower().c_str(), times, 0)) != 0) {
        return errno;
    }
    return ReplyWithAttributes(req, call, fd);
}

int Access(fuse_req_t req, fuse_ino_t id, int mask) {
    const Call call(req, id);
    const bool holds_the_users = call.volume.HoldsTheUsers(call.path);
    if (!holds_the_users && !call.IsVisible()) return ENOENT;
    struct stat st = {};
    if (lstat(call.Lower().c_str(), &st) != 0) return ENOENT;
    if (mask == F_OK || (holds_the_users && mask == X_OK)) return 0;

    const bool for_write = (mask & W_OK) != 0;
    if (!S_ISDIR(st.st_mode)) return (mask & X_OK) != 0 ? EACCES : MayUseFile(call, for_write);
    return call.volume.store.MayUseDirectory(
            call.uid, call.path, for_write ? DirectoryUse::kWrite : DirectoryUse::kRead);
}

// MediaProvider does not ask Java about this one.
int MakeNode(fuse_req_t req, fuse_ino_t parent, const char* name, mode_t mode, dev_t device) {
    const Call call(req, parent);
    if (!call.IsVisible()) return ENOENT;
    if (mknod(call.volume.Lower(call.Child(name)).c_str(), (mode & S_IFMT) | 0664, device) != 0) {
        return errno;
    }
    return ReplyWithEntry(req, call, parent, name);
}

int MakeDirectory(fuse_req_t req, fuse_ino_t parent, const char* name, mode_t /*mode*/) {
    const Call call(req, parent);
    if (!call.IsVisible()) return ENOENT;
    const std::string path = call.Child(name);
    const MediaStore& store = call.volume.store;
    if (const int error = store.MayUseDirectory(call.uid, path, DirectoryUse::kCreate))
        return error;
    if (mkdir(call.volume.Lower(path).c_str(), 0775) != 0) return errno;
    return ReplyWithEntry(req, call, parent, name);
}

int Unlink(fuse_req_t req, fuse_ino_t parent, const char* name) {
    const Call call(req, parent);
    if (!call.IsVisible()) return ENOENT;
    const std::string path = call.Child(name);
    if (const int error = call.volume.store.MayUnlink(call.uid, path)) return error;
    if (unlink(call.volume.Lower(path).c_str()) != 0) return errno;
    call.volume.store.Unlinked(path);
    call.volume.nodes.Remove(parent, name);
    return 0;
}

int RemoveDirectory(fuse_req_t req, fuse_ino_t parent, const char* name) {
    const Call call(req, parent);
    if (!call.IsVisible()) return ENOENT;
    const std::string path = call.Child(name);
    const MediaStore& store = call.volume.store;
    if (const int error = store.MayUseDirectory(call.uid, path, DirectoryUse::kDelete))
        return error;
    if (rmdir(call.volume.Lower(path).c_str()) != 0) return errno;
    call.volume.nodes.Remove(parent, name);
    return 0;
}

int Rename(fuse_req_t req, fuse_ino_t parent, const char* name, fuse_ino_t new_parent,
           const char* new_name, unsigned int flags) {
    if ((flags & ~RENAME_NOREPLACE) != 0) return EINVAL;
    const Call source(req, parent);
    const Call target(req, new_parent);
    if (!source.IsVisible() || !target.IsVisible()) return ENOENT;

    Volume& volume = source.volume;
    const std::string from = source.Child(name);
    const std::string to = target.Child(new_name);
    const bool is_directory = volume.nodes.IsDirectory(parent, name);
    if (const int error = volume.store.MayRename(source.uid, from, to, is_directory)) return error;
    if (rename(volume.Lower(from).c_str(), volume.Lower(to).c_str()) != 0) return errno;
    volume.store.Renamed(from, to);
    volume.nodes.Move(parent, name, new_parent, new_name);
    return 0;
}

int StatFs(fuse_req_t req, fuse_ino_t /*id*/) {
    struct statvfs st = {};
    if (statvfs(Volume::Of(req).options.source.c_str(), &st) != 0) return errno;
    fuse_reply_statfs(req, &st);
    return kReplied;
}

// The model's control interface. MediaProvider has no extended attributes.
int SetExtendedAttribute(fuse_req_t req, fuse_ino_t id, const char* name, const char* value,
                         size_t size, int /*flags*/) {
    std::string_view key = name;
    if (id != Nodes::kRoot || fuse_req_ctx(req)->uid != 0 ||
        !base::ConsumePrefix(&key, "user.model.")) {
        return EOPNOTSUPP;
    }
    return Volume::Of(req).store.Configure(key, std::string(value, size));
}

int CanonicalPath(fuse_req_t req, fuse_ino_t id) {
    const Call call(req, id);
    if (!call.IsVisible()) return ENOENT;
    const std::string path = call.Lower();
    fuse_reply_buf(req, path.c_str(), path.size() + 1);
    return kReplied;
}

}  // namespace

void AddNameOperations(fuse_lowlevel_ops* ops) {
    ops->lookup = Serve<Lookup>;
    ops->forget = Forget;
    ops->forget_multi = ForgetMany;
    ops->getattr = Serve<GetAttributes>;
    ops->setattr = Serve<SetAttributes>;
    ops->access = Serve<Access>;
    ops->mknod = Serve<MakeNode>;
    ops->mkdir = Serve<MakeDirectory>;
    ops->unlink = Serve<Unlink>;
    ops->rmdir = Serve<RemoveDirectory>;
    ops->rename = Serve<Rename>;
    ops->statfs = Serve<StatFs>;
    ops->setxattr = Serve<SetExtendedAttribute>;
    // See TranslateOpcode().
    ops->readlink = Serve<CanonicalPath>;
}

}  // namespace android::mediaprovider_model
