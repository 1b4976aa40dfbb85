// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <cstddef>
#include <list>
#include <optional>
#include <span>
#include <vector>

#include "util/mutex.h"

namespace android::sdcardfs {

// Keeps one uid from occupying every thread: beyond a few at a time, its requests wait here, for
// the threads that it already has. Any thread may call.
class PerUidQueue {
  public:
    static constexpr int kThreadsPerUid = 8;

    // Returns whether to serve the request now. If not, it has been copied.
    bool Enter(uid_t uid, std::span<const std::byte> request);
    // After serving one: the next to serve, if any is waiting.
    std::optional<std::vector<std::byte>> Next(uid_t uid);

  private:
    struct Queue {
        uid_t uid;
        int threads;
        std::list<std::vector<std::byte>> waiting;
    };

    Mutex mutex_;
    // Only for the uids that are being served.
    std::vector<Queue> queues_ GUARDED_BY(mutex_);
};

}  // namespace android::sdcardfs
