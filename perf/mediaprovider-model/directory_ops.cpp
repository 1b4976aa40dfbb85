// SPDX-License-Identifier: Apache-2.0

// Requests that open a directory or use an open one.

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "volume.h"

namespace android::mediaprovider_model {
namespace {

constexpr size_t kLargestReply = 32 << 10;

struct Listing {
    std::unique_ptr<DIR, int (*)(DIR*)> directory;
    // Read once for each open. An offset is an index.
    std::vector<std::string> names;
};

Listing* ListingOf(const fuse_file_info* file) {
    return reinterpret_cast<Listing*>(file->fh);  // NOLINT(performance-no-int-to-ptr)
}

int MayList(const Call& call) {
    return call.volume.store.MayUseDirectory(call.uid, call.path, MediaStore::DirectoryUse::kRead);
}

int OpenDirectory(fuse_req_t req, fuse_ino_t id, fuse_file_info* file) {
    const Call call(req, id);
    if (!call.IsVisible()) return ENOENT;
    if (const int error = MayList(call)) return error;
    DIR* directory = opendir(call.Lower().c_str());
    if (!directory) return errno;
    file->fh = reinterpret_cast<uintptr_t>(new Listing{{directory, closedir}, {}});
    if (fuse_reply_open(req, file) != 0) delete ListingOf(file);
    return kReplied;
}

std::vector<std::string> VisibleNames(const Call& call, DIR* directory) {
    const MediaStore& store = call.volume.store;
    const bool every_file = store.ListsEveryFile(call.uid, call.path);
    std::vector<std::string> names;
    rewinddir(directory);
    while (const dirent* entry = readdir(directory)) {
        std::string name = entry->d_name;
        if (name == "." || name == "..") continue;
        if (every_file || entry->d_type == DT_DIR || store.Owns(call.uid, call.Child(name))) {
            names.push_back(std::move(name));
        }
    }
    return names;
}

int List(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, fuse_file_info* file) {
    const Call call(req, id);
    if (!call.IsVisible()) return ENOENT;
    Listing& listing = *ListingOf(file);
    if (offset == 0) {
        if (const int error = MayList(call)) return error == EFAULT ? EFAULT : EPERM;
        listing.names = VisibleNames(call, listing.directory.get());
    }

    char reply[kLargestReply];
    size = std::min(size, sizeof(reply));
    size_t used = 0;
    while (std::cmp_less(offset, listing.names.size())) {
        const std::string& name = listing.names[offset++];
        if (used + fuse_add_direntry_plus(req, nullptr, 0, name.c_str(), nullptr, 0) > size) break;
        fuse_entry_param entry;
        const std::string path = call.volume.nodes.Path(id) + "/" + name;
        if (call.volume.MakeEntry(id, name, path, &entry) != 0) continue;
        used += fuse_add_direntry_plus(req, reply + used, size - used, name.c_str(), &entry,
                                       offset);
    }
    fuse_reply_buf(req, reply, used);
    return kReplied;
}

int SyncDirectory(fuse_req_t /*req*/, fuse_ino_t /*id*/, int only_data, fuse_file_info* file) {
    const int fd = dirfd(ListingOf(file)->directory.get());
    return ErrnoOf(only_data ? fdatasync(fd) : fsync(fd));
}

void ReleaseDirectory(fuse_req_t req, fuse_ino_t /*id*/, fuse_file_info* file) {
    delete ListingOf(file);
    fuse_reply_err(req, 0);
}

}  // namespace

void AddDirectoryOperations(fuse_lowlevel_ops* ops) {
    ops->opendir = Serve<OpenDirectory>;
    ops->readdirplus = Serve<List>;
    ops->fsyncdir = Serve<SyncDirectory>;
    ops->releasedir = ReleaseDirectory;
}

}  // namespace android::mediaprovider_model
