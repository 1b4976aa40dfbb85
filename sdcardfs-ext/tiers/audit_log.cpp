// SPDX-License-Identifier: Apache-2.0

#include "tiers/audit_log.h"

#include <sys/eventfd.h>

#include <utility>

namespace android::sdcardfs {
namespace {

constexpr size_t kMaxEvents = 2048;

}  // namespace

AuditLog::Listener::Listener(std::optional<uid_t> uid, extfuse::Recorded recorded)
    : uid_(uid),
      hears_all_(recorded == extfuse::Recorded::kEverything),
      ready_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void AuditLog::Listener::Offer(const extfuse::Event& event) {
    if ((uid_ && *uid_ != event.uid) || (event.error == 0 && !hears_all_)) return;

    const MutexLock lock(mutex_);
    if (events_.empty()) eventfd_write(ready_.get(), 1);
    if (events_.size() < kMaxEvents) {
        events_.push_back(event);
    } else {
        dropped_++;
    }
}

std::vector<extfuse::Event> AuditLog::Listener::Take() {
    const MutexLock lock(mutex_);
    eventfd_t ignored = 0;
    eventfd_read(ready_.get(), &ignored);
    if (dropped_ != 0) events_.emplace_back().dropped = std::exchange(dropped_, 0);
    return std::exchange(events_, {});
}

std::shared_ptr<AuditLog::Listener> AuditLog::Listen(std::optional<uid_t> uid,
                                                     extfuse::Recorded recorded) {
    auto listener = std::make_shared<Listener>(uid, recorded);
    const MutexLock lock(mutex_);
    listeners_.push_back(listener);
    if (listener->hears_all()) active_ = true;
    return listener;
}

void AuditLog::Record(const extfuse::Event& event) {
    const MutexLock lock(mutex_);
    std::erase_if(listeners_, [](const auto& listener) { return listener.expired(); });
    bool active = false;
    for (const auto& weak : listeners_) {
        const auto listener = weak.lock();
        if (listener == nullptr) continue;
        listener->Offer(event);
        active |= listener->hears_all();
    }
    active_ = active;
}

}  // namespace android::sdcardfs
