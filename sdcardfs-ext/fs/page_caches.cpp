// SPDX-License-Identifier: Apache-2.0

#include "fs/page_caches.h"

#include <algorithm>
#include <vector>

namespace android::sdcardfs {
namespace {

// The locks that they wait for are released by reads, which need threads too.
constexpr int kMaxWaiting = 8;
// For the offset of an invalidation: only the attributes, which waits for nothing.
constexpr off_t kNoPages = -1;

}  // namespace

PageCaches::Files::iterator PageCaches::Find(uint64_t lower_ino, const Node& node) {
    const auto [begin, end] = files_.equal_range(lower_ino);
    const auto found =
            std::find_if(begin, end, [&](auto& file) { return file.second.node == node; });
    return found == end ? files_.end() : found;
}

bool PageCaches::Open(uint64_t lower_ino, const Node& node, bool writable) {
    const std::lock_guard lock(mutex_);
    auto file = Find(lower_ino, node);
    if (file == files_.end()) file = files_.emplace(lower_ino, Opens{node});

    Opens& opens = file->second;
    opens.count++;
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
    const std::lock_guard lock(mutex_);
    const auto file = Find(lower_ino, node);
    if (file == files_.end()) return;
    if (writable) file->second.writers--;
    if (--file->second.count == 0) files_.erase(file);
}

void PageCaches::Changed(uint64_t lower_ino, const Node& by, off_t offset, off_t length) {
    std::vector<Node> others;
    {
        const std::lock_guard lock(mutex_);
        for (auto [file, end] = files_.equal_range(lower_ino); file != end; ++file) {
            if (file->second.node != by) others.push_back(file->second.node);
        }
    }
    for (const Node& node : others) {
        // With fresh attributes the kernel still drops the pages, if the time or size has changed.
        const bool may_wait = ++waiting_ <= kMaxWaiting;
        fuse_lowlevel_notify_inval_inode(node.session, node.id, may_wait ? offset : kNoPages,
                                         length);
        waiting_--;
    }
}

}  // namespace android::sdcardfs
