// SPDX-License-Identifier: Apache-2.0

#include "tiers/event_queue.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "util/inotify.h"
#include "util/mount_info.h"

namespace android::sdcardfs {

Result<void> EventQueue::Open() {
    inotify_.reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    timer_.reset(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
    epoll_.reset(epoll_create1(EPOLL_CLOEXEC));
    for (const int fd : {inotify_.get(), timer_.get()}) {
        epoll_event event = {.events = EPOLLIN, .data = {.fd = fd}};
        if (fd < 0 || epoll_ < 0 || epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
            return ErrnoError() << "cannot watch the lower tree";
        }
    }
    return {};
}

int EventQueue::Watch(borrowed_fd dir, uint32_t events) const {
    // Without IN_MASK_ADD, a watch that exists would miss events while its mask is replaced.
    return inotify_add_watch(inotify_.get(), ProcFdPath(dir).c_str(), events | IN_MASK_ADD);
}

void EventQueue::Unwatch(int watch) const {
    if (watch >= 0) inotify_rm_watch(inotify_.get(), watch);
}

void EventQueue::Read(const std::function<void(const inotify_event&)>& visit) const {
    ReadInotifyEvents(inotify_, visit);
}

bool EventQueue::Wait() {
    epoll_event ready = {};
    const int count = epoll_pwait(epoll_.get(), &ready, 1, std::exchange(timeout_, -1), nullptr);
    EndNap();
    uint64_t expirations = 0;
    if (count != 1 || ready.data.fd != timer_.get() ||
        read(timer_.get(), &expirations, sizeof(expirations)) < 0) {
        return false;
    }
    alarm_set_ = false;
    const MutexLock lock(mutex_);
    if (mutes_ != 0) SetAlarm();
    return true;
}

void EventQueue::SetAlarm() {
    constexpr itimerspec kOnce = {.it_interval = {},
                                  .it_value = {0, std::chrono::nanoseconds(kAlarm).count()}};
    if (!alarm_set_.exchange(true)) timerfd_settime(timer_.get(), 0, &kOnce, nullptr);
}

void EventQueue::Listen() {
    const bool wanted = mutes_ == 0 && !napping_;
    if (std::exchange(listening_, wanted) == wanted) return;
    epoll_event event = {.events = wanted ? EPOLLIN : 0U, .data = {.fd = inotify_.get()}};
    epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, inotify_.get(), &event);
}

void EventQueue::Mute() {
    const MutexLock lock(mutex_);
    mutes_++;
    SetAlarm();
    Listen();
}

void EventQueue::Unmute() {
    const MutexLock lock(mutex_);
    mutes_--;
    Listen();
}

void EventQueue::Nap(std::chrono::milliseconds time) {
    timeout_ = static_cast<int>(time.count());
    const MutexLock lock(mutex_);
    napping_ = true;
    Listen();
}

void EventQueue::EndNap() {
    const MutexLock lock(mutex_);
    napping_ = false;
    Listen();
}

}  // namespace android::sdcardfs
