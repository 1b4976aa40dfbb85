// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include <extfuse/audit.h>

#include "tiers/access_checker.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// Audit events from the daemon's own access checks, for the tiers without ExtFUSE. Any thread may
// call.
class AuditLog {
  public:
    // A bounded queue, which drops and counts what its reader does not take in time.
    class Listener final : public EventSource {
      public:
        Listener(std::optional<uid_t> uid, extfuse::Recorded recorded);

        borrowed_fd fd() const override { return ready_; }
        std::vector<extfuse::Event> Take() override;
        bool hears_all() const { return hears_all_; }
        void Offer(const extfuse::Event& event);

      private:
        const std::optional<uid_t> uid_;
        const bool hears_all_;
        const unique_fd ready_;
        Mutex mutex_;
        std::vector<extfuse::Event> events_ GUARDED_BY(mutex_);
        uint64_t dropped_ GUARDED_BY(mutex_) = 0;
    };

    // Listens until the result is destroyed.
    std::shared_ptr<Listener> Listen(std::optional<uid_t> uid, extfuse::Recorded recorded);

    // Whether to record what is allowed, too.
    bool active() const { return active_.load(std::memory_order_relaxed); }
    void Record(const extfuse::Event& event);

  private:
    std::atomic<bool> active_ = false;
    Mutex mutex_;
    std::vector<std::weak_ptr<Listener>> listeners_ GUARDED_BY(mutex_);
};

}  // namespace android::sdcardfs
