// SPDX-License-Identifier: Apache-2.0

#include "state/open_files.h"

namespace android::sdcardfs {

std::vector<FdRegistry::Record> OpenFiles::Resume(uint8_t view) {
    const MutexLock lock(mutex_);
    std::vector<FdRegistry::Record> opens;
    for (const FdRegistry::Held& held : registry_.Inherit(FdRegistry::kOpenFile, view)) {
        opens.push_back(held.record);
        files_[held.record.node][{held.record.writable, held.record.handle}] = held;
    }
    return opens;
}

ErrnoOr<void> OpenFiles::Add(unique_fd fd, const FdRegistry::Record& open) {
    const MutexLock lock(mutex_);
    FdRegistry::Held held = TRY(registry_.Hold(FdRegistry::kOpenFile, std::move(fd), open));
    files_[open.node][{open.writable, open.handle}] = std::move(held);
    return {};
}

std::optional<FdRegistry::Held> OpenFiles::Remove(NodeId id, uint64_t handle) {
    const MutexLock lock(mutex_);
    const auto file = files_.find(id);
    if (file == files_.end()) return {};
    Opens::node_type removed = file->second.extract({false, handle});
    if (!removed) removed = file->second.extract({true, handle});
    if (!removed) return {};

    if (file->second.empty()) files_.erase(file);
    registry_.Drop(removed.mapped());
    return std::move(removed.mapped());
}

std::optional<FdRegistry::Record> OpenFiles::AnyOf(NodeId id) const {
    const MutexLock lock(mutex_);
    const auto file = files_.find(id);
    if (file == files_.end()) return {};
    return file->second.begin()->second.record;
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
