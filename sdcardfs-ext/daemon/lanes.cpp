// SPDX-License-Identifier: Apache-2.0

#include "daemon/lanes.h"

#include <algorithm>

namespace android::sdcardfs {

// Root has no lane, since the kernel's own requests, such as writeback, come in its name.
bool Lanes::Enter(uid_t uid, std::span<const std::byte> request) {
    if (uid == 0) return true;

    const std::lock_guard lock(mutex_);
    const auto lane = std::ranges::find(lanes_, uid, &Lane::uid);
    if (lane == lanes_.end()) {
        lanes_.push_back({uid, 1, {}});
    } else if (lane->threads < kThreadsPerUid) {
        lane->threads++;
    } else {
        lane->waiting.emplace_back(request.begin(), request.end());
        return false;
    }
    return true;
}

std::optional<std::vector<std::byte>> Lanes::Next(uid_t uid) {
    if (uid == 0) return {};

    const std::lock_guard lock(mutex_);
    const auto lane = std::ranges::find(lanes_, uid, &Lane::uid);
    if (lane->waiting.empty()) {
        if (--lane->threads == 0) lanes_.erase(lane);
        return {};
    }
    std::vector<std::byte> request = std::move(lane->waiting.front());
    lane->waiting.pop_front();
    return request;
}

}  // namespace android::sdcardfs
