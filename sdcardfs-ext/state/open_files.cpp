// SPDX-License-Identifier: Apache-2.0

#include "state/open_files.h"

#include <algorithm>
#include <mutex>

#include <android-base/logging.h>

#include "tiers/passthrough.h"

namespace android::sdcardfs {

std::vector<FdRegistry::Record> OpenFiles::Resume(uint8_t view) {
    const MutexLock lock(mutex_);
    std::vector<FdRegistry::Record> opens;
    for (const FdRegistry::Held& held : registry_.Inherit(FdRegistry::kOpenFile, view)) {
        opens.push_back(held.record);
        files_[held.record.node][{held.record.writable, held.record.handle}] = held;
    }

    const auto in_use = [&](int id) {
        return std::ranges::count(opens, id, &FdRegistry::Record::backing_id) != 0;
    };
    const int closing = backing_ids_->closing;
    if (closing != 0 && !in_use(closing)) CloseBackingFile(fuse_fd_, closing);
    const int next = backing_ids_->newest + 1;
    // Counted first, so that a kill here cannot leave the count behind for good.
    backing_ids_->closing = next;
    backing_ids_->newest = next;
    if (!in_use(next) && !CloseBackingFile(fuse_fd_, next)) backing_ids_->newest = next - 1;
    return opens;
}

int OpenFiles::OpenBacking(borrowed_fd fd) const {
    const auto id = OpenBackingFile(fuse_fd_, fd);
    if (id.ok()) return *id;

    static std::once_flag logged;
    std::call_once(logged, [&] {
        LOG(WARNING) << "serving some files without passthrough: " << strerror(id.error());
    });
    return 0;
}

ErrnoOr<int> OpenFiles::Add(unique_fd fd, FdRegistry::Record open, bool passthrough) {
    const MutexLock lock(mutex_);
    const auto file = files_.find(open.node);
    const bool registers = passthrough && file == files_.end();
    if (registers) open.backing_id = OpenBacking(fd);
    if (file != files_.end()) open.backing_id = file->second.begin()->second.record.backing_id;

    const auto held = registry_.Hold(FdRegistry::kOpenFile, std::move(fd), open);
    if (registers && open.backing_id != 0) {
        if (!held.ok()) CloseBackingFile(fuse_fd_, open.backing_id);
        backing_ids_->newest = open.backing_id;
    }
    if (!held.ok()) return Fail(held.error());
    files_[open.node][{open.writable, open.handle}] = *held;
    return open.backing_id;
}

std::optional<FdRegistry::Record> OpenFiles::Release(NodeId id, uint64_t handle) {
    // Closing a deleted file can take long, so that waits until the lock is released.
    Opens::node_type closed;
    const MutexLock lock(mutex_);
    const auto file = files_.find(id);
    if (file == files_.end()) return {};
    closed = file->second.extract({false, handle});
    if (!closed) closed = file->second.extract({true, handle});
    if (!closed) return {};

    const FdRegistry::Held& held = closed.mapped();
    const int backing_id = file->second.empty() ? held.record.backing_id : 0;
    if (file->second.empty()) files_.erase(file);
    backing_ids_->closing = backing_id;
    registry_.Drop(held);
    if (backing_id != 0) CloseBackingFile(fuse_fd_, backing_id);
    return held.record;
}

std::vector<uint64_t> OpenFiles::HandlesOf(NodeId id) const {
    const MutexLock lock(mutex_);
    std::vector<uint64_t> handles;
    if (const auto file = files_.find(id); file != files_.end()) {
        for (const auto& [key, held] : file->second) handles.push_back(held.record.handle);
    }
    return handles;
}

SharedFd OpenFiles::Get(NodeId id, bool writable) const {
    const MutexLock lock(mutex_);
    const auto file = files_.find(id);
    if (file == files_.end()) return nullptr;
    const FdRegistry::Held& best = file->second.rbegin()->second;
    return writable && !best.record.writable ? nullptr : best.fd;
}

}  // namespace android::sdcardfs
