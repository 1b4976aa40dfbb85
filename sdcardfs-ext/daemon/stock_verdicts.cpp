// SPDX-License-Identifier: Apache-2.0

#include "daemon/stock_verdicts.h"

#include <algorithm>

#include "util/tasks.h"

namespace android::sdcardfs {

Result<void> StockVerdicts::Keep() {
    if (state_->owner != 0) SetOwner(state_->owner);
    const auto started = StartThread([this] { Confirm(); });
    if (!started.ok()) return Error(started.error()) << "cannot start a thread";
    return {};
}

void StockVerdicts::SetOwner(uid_t uid) {
    state_->owner = uid;
    publish_({kStockOwnerFact, uid, 0});
}

// Of two folders with one subject, one may be missing for now.
sdcard_grant StockVerdicts::Probe(uint64_t subject, uid_t uid) {
    sdcard_grant level = SDCARD_GRANT_NONE;
    for (size_t site = 0; site < subjects_.size() && level == SDCARD_GRANT_NONE; site++) {
        if (subjects_[site] == subject) level = prober_.Ask(site, uid);
    }
    return level;
}

void StockVerdicts::Publish(size_t slot, sdcard_grant level) {
    Allowance& allowance = state_->allowances[slot];
    const bool allowed = level != SDCARD_GRANT_NONE;
    if (std::exchange(levels_[slot], level) != level) {
        publish_({{allowance.subject, allowance.uid, SDCARD_STOCK_GRANTS},
                  allowed ? static_cast<uint32_t>(level) : 0,
                  0});
    }
    allowance.used = allowed;
}

void StockVerdicts::Ask(const sdcard_fact& fact) {
    const Clock::time_point arrived = Clock::now();
    const MutexLock lock(mutex_);
    // The threads of one app share the first probe that starts after they have arrived.
    if (probed_.size() > kMaxAllowances) probed_.clear();
    Clock::time_point& probed = probed_[fact];
    if (probed > arrived) return;
    probed = Clock::now();
    // Or an app that keeps being refused could keep the mutex from the thread that confirms.
    ConfirmIfDue();
    const sdcard_grant level = Probe(fact.name, fact.uid);

    auto& all = state_->allowances;
    auto* found = std::ranges::find_if(all, [&](const Allowance& each) {
        return each.used && each.subject == fact.name && each.uid == fact.uid;
    });
    if (found == all.end()) {
        if (level == SDCARD_GRANT_NONE) return;
        found = std::ranges::min_element(all, {}, [](const Allowance& each) {
            return each.used ? each.expiry : Clock::time_point::min();
        });
        if (found->used) Publish(found - all.begin(), SDCARD_GRANT_NONE);
        found->subject = fact.name;
        found->uid = fact.uid;
        found->used = true;
        allowed_.notify_one();
    }
    found->expiry = Clock::now() + kLease;
    Publish(found - all.begin(), level);
}

void StockVerdicts::ConfirmIfDue() {
    if (Clock::now() < next_confirmation_) return;
    for (size_t slot = 0; slot < kMaxAllowances; slot++) {
        const Allowance& allowance = state_->allowances[slot];
        if (!allowance.used) continue;
        Publish(slot, Clock::now() < allowance.expiry ? Probe(allowance.subject, allowance.uid)
                                                      : SDCARD_GRANT_NONE);
    }
    next_confirmation_ = Clock::now() + kInterval;
}

void StockVerdicts::Confirm() {
    const MutexLock lock(mutex_);
    while (true) {
        ConfirmIfDue();
        const bool idle = std::ranges::none_of(
                state_->allowances, [](const Allowance& each) { return each.used.load(); });
        const auto left =
                std::chrono::ceil<std::chrono::milliseconds>(next_confirmation_ - Clock::now());
        mutex_.WaitFor(&allowed_, idle ? std::chrono::hours(1) : left);
    }
}

}  // namespace android::sdcardfs
