// SPDX-License-Identifier: Apache-2.0

#include "cache_trimmer.h"

#include <fcntl.h>

#include <algorithm>
#include <map>

namespace android::mediaprovider_model {
namespace {

constexpr size_t kTrimAbove = 64 << 20;
constexpr size_t kTrimTo = 32 << 20;

}  // namespace

void CacheTrimmer::Post(Event event) {
    {
        const std::lock_guard lock(mutex_);
        events_.push_back(event);
    }
    posted_.notify_one();
}

CacheTrimmer::Event CacheTrimmer::Take() {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return !events_.empty(); });
    const Event event = events_.front();
    events_.pop_front();
    return event;
}

void CacheTrimmer::Run() {
    std::map<int, size_t> cached;
    size_t total = 0;
    for (;;) {
        const Event event = Take();
        cached[event.fd] += event.bytes;
        total += event.bytes;
        if (event.closed) total -= cached.extract(event.fd).mapped();
        if (total < kTrimAbove) continue;
        while (total > kTrimTo) {
            const auto busiest =
                    std::ranges::max_element(cached, {}, [](auto& file) { return file.second; });
            posix_fadvise(busiest->first, 0, 0, POSIX_FADV_DONTNEED);
            total -= cached.extract(busiest).mapped();
        }
    }
}

}  // namespace android::mediaprovider_model
