// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <vector>

#include "daemon/prober.h"
#include "policy/policy.h"
#include "state/shared.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// Turns MediaProvider's answers into facts. Any thread may call.
//
// A refusal is never kept. An allowance is confirmed every kInterval, so that apps' calls need not
// wait for that, and is dropped after kLease, so that an idle device is not polled for ever.
class StockVerdicts {
  public:
    static constexpr std::chrono::seconds kInterval{1};
    static constexpr std::chrono::minutes kLease{5};

    using Sink = std::function<void(const sdcard_update&)>;

    // `subjects` has the subject (see sdcard_tag.h) of each of the prober's sites. `publish` puts a
    // fact in force.
    StockVerdicts(Prober* prober, std::vector<uint64_t> subjects, Sink publish)
        : prober_(*prober), subjects_(std::move(subjects)), publish_(std::move(publish)) {}

    // Takes over the allowances of earlier serving processes, and starts a thread that confirms
    // them. It needs this object until the process ends.
    Result<void> Keep();

    // Brings one of SDCARD_STOCK_GRANTS up to date.
    void Ask(const sdcard_fact& fact);
    void SetOwner(uid_t uid);

  private:
    using Clock = std::chrono::steady_clock;
    static constexpr size_t kMaxAllowances = 256;

    struct Allowance {
        // Set before the fact is published, and cleared after it is withdrawn.
        std::atomic<bool> used;
        uint64_t subject;
        uid_t uid;
        Clock::time_point expiry;
    };
    struct State {
        std::array<Allowance, kMaxAllowances> allowances;
        std::atomic<uid_t> owner;
    };

    sdcard_grant Probe(uint64_t subject, uid_t uid) REQUIRES(mutex_);
    void Publish(size_t slot, sdcard_grant level) REQUIRES(mutex_);
    void ConfirmIfDue() REQUIRES(mutex_);
    [[noreturn]] void Confirm();

    Prober& prober_;
    const std::vector<uint64_t> subjects_;
    const Sink publish_;

    Mutex mutex_;
    std::condition_variable allowed_;
    Shared<State> state_;
    // What this process has published for each slot.
    std::array<sdcard_grant, kMaxAllowances> levels_ GUARDED_BY(mutex_) = {};
    // When Ask() last started to probe for each.
    std::map<sdcard_fact, Clock::time_point, FactOrder> probed_ GUARDED_BY(mutex_);
    Clock::time_point next_confirmation_ GUARDED_BY(mutex_);
};

}  // namespace android::sdcardfs
