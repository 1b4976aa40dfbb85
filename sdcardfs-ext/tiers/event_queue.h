// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/inotify.h>

#include <atomic>
#include <chrono>
#include <functional>

#include "util/errno_or.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// An inotify instance with one waiting thread, which others can spare a wake-up by reading the
// events that they cause themselves. Any thread may call.
class EventQueue {
  public:
    Result<void> Open();
    bool is_open() const { return inotify_ >= 0; }

    // Gives the watch, or -1.
    int Watch(borrowed_fd dir, uint32_t events) const;
    void Unwatch(int watch) const;
    void Read(const std::function<void(const inotify_event&)>& visit) const;

    // Returns when there are events, or kAlarm after SetAlarm(). Gives whether it was the latter.
    bool Wait();
    void SetAlarm();
    static constexpr std::chrono::milliseconds kAlarm{500};

    // Until each Mute() has had its Unmute(), Wait() returns only every kAlarm.
    void Mute();
    void Unmute();
    // For the waiting thread: the next Wait() takes `time`, whatever happens meanwhile, unless
    // EndNap() is called.
    void Nap(std::chrono::milliseconds time);
    void EndNap();

  private:
    void Listen() REQUIRES(mutex_);

    unique_fd inotify_;
    unique_fd timer_;
    unique_fd epoll_;
    std::atomic<bool> alarm_set_ = false;
    int timeout_ = -1;

    Mutex mutex_;
    int mutes_ GUARDED_BY(mutex_) = 0;
    bool napping_ GUARDED_BY(mutex_) = false;
    bool listening_ GUARDED_BY(mutex_) = true;
};

}  // namespace android::sdcardfs
