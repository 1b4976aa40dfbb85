// SPDX-License-Identifier: Apache-2.0

#include "control/refusal_log.h"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

// An app that is refused in a loop must not keep us busy.
constexpr auto kRest = std::chrono::milliseconds(250);
// Enough to empty the kernel's queue.
constexpr int kMaxTakes = 32;

}  // namespace

ErrnoOr<std::shared_ptr<RefusalLog>> RefusalLog::Start(AccessChecker* checker) {
    auto log = std::make_shared<RefusalLog>(TRY(checker->Audit({}, extfuse::Recorded::kRefusals)));
    TRY(StartThread([log] {
        for (;; std::this_thread::sleep_for(kRest)) {
            log->Await(-1);
            const MutexLock lock(log->mutex_);
            log->Drain();
        }
    }));
    return log;
}

RefusalLog::Record RefusalLog::Read() {
    const MutexLock lock(mutex_);
    Drain();
    return record_;
}

bool RefusalLog::Await(int milliseconds) const {
    pollfd events = {source_->fd().get(), POLLIN, 0};
    return poll(&events, 1, milliseconds) > 0;
}

void RefusalLog::Drain() {
    for (int takes = 0; takes < kMaxTakes && Await(0); takes++) {
        for (extfuse::Event& event : source_->Take()) Add(std::move(event));
    }
}

void RefusalLog::Add(extfuse::Event event) {
    record_.dropped += event.dropped;
    if (event.opcode == 0) return;
    event.path.resize(std::min(event.path.size(), kMaxPathSize));

    std::deque<Refusal>& all = record_.refusals;
    const auto same_uid = [&](const Refusal& old) { return old.event.uid == event.uid; };
    const auto same = std::ranges::find_if(all, [&](const Refusal& old) {
        return same_uid(old) && old.event.opcode == event.opcode &&
               old.event.error == event.error && old.event.path == event.path;
    });
    uint64_t count = 1;
    if (same != all.end()) {
        count += same->count;
        all.erase(same);
    } else if (static_cast<size_t>(std::ranges::count_if(all, same_uid)) == kMaxPerUid) {
        all.erase(std::ranges::find_if(all, same_uid));
    } else if (all.size() == kMaxRefusals) {
        all.pop_front();
    }
    all.push_back({std::move(event), count});
}

}  // namespace android::sdcardfs
