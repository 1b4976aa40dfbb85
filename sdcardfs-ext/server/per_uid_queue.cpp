// SPDX-License-Identifier: Apache-2.0

#include "server/per_uid_queue.h"

#include <algorithm>

namespace android::sdcardfs {

// Root has no limit, since the kernel's own requests, such as writeback, come with uid 0.
bool PerUidQueue::Enter(uid_t uid, std::span<const std::byte> request) {
    if (uid == 0) return true;

    const MutexLock lock(mutex_);
    const auto queue = std::ranges::find(queues_, uid, &Queue::uid);
    if (queue == queues_.end()) {
        queues_.push_back({uid, 1, {}});
    } else if (queue->threads < kThreadsPerUid) {
        queue->threads++;
    } else {
        queue->waiting.emplace_back(request.begin(), request.end());
        return false;
    }
    return true;
}

std::optional<std::vector<std::byte>> PerUidQueue::Next(uid_t uid) {
    if (uid == 0) return {};

    const MutexLock lock(mutex_);
    const auto queue = std::ranges::find(queues_, uid, &Queue::uid);
    if (queue->waiting.empty()) {
        if (--queue->threads == 0) queues_.erase(queue);
        return {};
    }
    std::vector<std::byte> request = std::move(queue->waiting.front());
    queue->waiting.pop_front();
    return request;
}

}  // namespace android::sdcardfs
