// SPDX-License-Identifier: Apache-2.0

#include "tiers/page_caches.h"

#include <algorithm>
#include <vector>

#include "util/tasks.h"

namespace android::sdcardfs {

PageCaches::Files::iterator PageCaches::Find(uint64_t lower_ino, const Node& node) {
    const auto [begin, end] = files_.equal_range(lower_ino);
    const auto found =
            std::find_if(begin, end, [&](auto& file) { return file.second.node == node; });
    return found == end ? files_.end() : found;
}

PageCaches::Opens& PageCaches::Count(uint64_t lower_ino, const Node& node) {
    auto file = Find(lower_ino, node);
    if (file == files_.end()) file = files_.emplace(lower_ino, Opens{node});
    file->second.count++;
    return file->second;
}

void PageCaches::Resume(uint64_t lower_ino, const Node& node, bool writable, bool bypasses_cache) {
    const MutexLock lock(mutex_);
    Opens& opens = Count(lower_ino, node);
    if (writable) opens.writers++;
    opens.writes_directly |= bypasses_cache;
}

bool PageCaches::Open(uint64_t lower_ino, const Node& node, bool writable) {
    const MutexLock lock(mutex_);
    Opens& opens = Count(lower_ino, node);
    if (writable && opens.writers == 0) {
        const auto [begin, end] = files_.equal_range(lower_ino);
        opens.writes_directly = std::any_of(begin, end, [](auto& other) {
            return other.second.writers != 0 && !other.second.writes_directly;
        });
    }
    if (writable) opens.writers++;
    return writable && opens.writes_directly;
}

void PageCaches::Release(uint64_t lower_ino, const Node& node, bool writable) {
    const MutexLock lock(mutex_);
    const auto file = Find(lower_ino, node);
    if (file == files_.end()) return;
    if (writable) file->second.writers--;
    if (--file->second.count == 0) files_.erase(file);
}

void PageCaches::Changed(uint64_t lower_ino, const Node& by, off_t offset, off_t length) {
    std::vector<Node> others;
    {
        const MutexLock lock(mutex_);
        for (auto [file, end] = files_.equal_range(lower_ino); file != end; ++file) {
            if (file->second.node != by) others.push_back(file->second.node);
        }
    }
    for (const Node& node : others) Drop(node, offset, length);
}

bool PageCaches::Drop(const Node& node, off_t offset, off_t length) {
    const auto drop = [&](off_t from) {
        return -fuse_lowlevel_notify_inval_inode(node.session, node.id, from, length);
    };
    const bool dropped =
            ++waiting_ <= kMaxWaiting && RunInChildProcess([&] { return drop(offset); }).ok();
    waiting_--;
    // With fresh attributes the kernel still drops the pages, if the time or size has changed.
    if (!dropped) drop(kNoPages);
    return dropped;
}

}  // namespace android::sdcardfs
