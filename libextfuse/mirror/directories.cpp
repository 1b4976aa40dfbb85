// SPDX-License-Identifier: Apache-2.0

// Open directories. They have no handles, so those that the kernel opens are served the same way.

#include <fcntl.h>
#include <unistd.h>

#include <vector>

#include "server.h"

namespace android::extfuse {
namespace {

void Close(Node& dir) {
    const std::lock_guard lock(dir.lock);
    if (--dir.open_dirs == 0) dir.listing.reset();
}

int Sync(const File& dir, bool data_only) {
    const base::unique_fd fd(open(dir.ProcPath().c_str(), O_RDONLY | O_CLOEXEC));
    return fd >= 0 && (data_only ? fdatasync(fd.get()) : fsync(fd.get())) == 0 ? 0 : errno;
}

}  // namespace

int Server::Opendir(Request& r, fuse_file_info* file) {
    {
        const std::lock_guard lock(r.node.lock);
        r.node.open_dirs++;
    }
    if (fuse_reply_open(r.Finish(), file) != 0) Close(r.node);
    return 0;
}

int Server::Readdir(Request& r, size_t size, off_t offset, fuse_file_info* /*file*/) {
    r.quiet = offset != 0;
    std::unique_lock lock(r.node.lock);
    if (offset == 0 || !r.node.listing) {
        auto entries = hooks_.List(r.node.file);
        if (!entries.ok()) return entries.error();
        if (!r.node.listing) r.node.listing = std::make_unique<Listing>();
        r.node.listing->Update(std::move(*entries));
    }

    std::vector<char> reply(size);
    size_t used = 0;
    struct stat st = {};
    for (const Listing::Entry& entry : r.node.listing->After(offset)) {
        st.st_ino = entry.ino;
        st.st_mode = entry.type << 12;  // Bionic has no DTTOIF.
        const size_t needed = fuse_add_direntry(r.get(), reply.data() + used, size - used,
                                                entry.name.c_str(), &st, entry.position);
        if (needed > size - used) break;
        used += needed;
    }
    lock.unlock();
    fuse_reply_buf(r.Finish(), reply.data(), used);
    return 0;
}

int Server::Fsyncdir(Request& r, int data_only, fuse_file_info* /*file*/) {
    if (!is_union()) return Sync(r.node.file, data_only != 0);

    const auto copies = hooks_.CopiesOf(r.node.file);
    if (!copies.ok()) return copies.error();
    for (const File& copy : *copies) {
        // Some read-only file systems have no fsync.
        if (settings_.sources[copy.source].read_only) continue;
        if (const int error = Sync(copy, data_only != 0); error != 0) return error;
    }
    return 0;
}

int Server::Releasedir(Request& r, fuse_file_info* /*file*/) {
    Close(r.node);
    // For the access time.
    cache_.UpdateAttributes(r.node);
    return 0;
}

}  // namespace android::extfuse
