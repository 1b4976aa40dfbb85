// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <deque>
#include <memory>

#include "tiers/access_checker.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// The last refusals on one mount, for bug reports. Any thread may call.
class RefusalLog {
  public:
    struct Refusal {
        // The last of `count` that had the same uid, operation, path and errno.
        extfuse::Event event;
        uint64_t count;
    };
    struct Record {
        // Oldest first.
        std::deque<Refusal> refusals;
        // Those that came faster than they were read.
        uint64_t dropped = 0;
    };

    // So that the record fits in one message, and one app cannot push out the others'.
    static constexpr size_t kMaxRefusals = 64;
    static constexpr size_t kMaxPerUid = 16;
    static constexpr size_t kMaxPathSize = 256;

    explicit RefusalLog(std::shared_ptr<EventSource> source) : source_(std::move(source)) {}

    // Makes one that a thread keeps up to date until the process ends.
    static ErrnoOr<std::shared_ptr<RefusalLog>> Start(AccessChecker* checker);

    Record Read() EXCLUDES(mutex_);

  private:
    bool Await(int milliseconds) const;
    void Drain() REQUIRES(mutex_);
    void Add(extfuse::Event event) REQUIRES(mutex_);

    const std::shared_ptr<EventSource> source_;
    Mutex mutex_;
    Record record_ GUARDED_BY(mutex_);
};

}  // namespace android::sdcardfs
