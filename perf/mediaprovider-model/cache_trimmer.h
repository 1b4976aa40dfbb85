// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>

namespace android::mediaprovider_model {

// Without passthrough, data is cached twice. Like MediaProvider, the model tells another thread of
// each read, write and close, and that thread drops the lower copy of the busiest files.
class CacheTrimmer {
  public:
    void Transferred(int fd, size_t bytes) { Post({fd, bytes, false}); }
    void Closed(int fd) { Post({fd, 0, true}); }
    [[noreturn]] void Run();

  private:
    struct Event {
        int fd;
        size_t bytes;
        bool closed;
    };

    void Post(Event event);
    Event Take();

    std::mutex mutex_;
    std::condition_variable posted_;
    std::deque<Event> events_;
};

}  // namespace android::mediaprovider_model
