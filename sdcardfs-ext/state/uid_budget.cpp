// SPDX-License-Identifier: Apache-2.0

#include "state/uid_budget.h"

namespace android::sdcardfs {

bool UidBudget::Admits(uid_t uid, size_t ratio) const {
    if (held_ >= capacity_) return false;
    const auto own = held_by_.find(uid);
    return own == held_by_.end() || own->second < ratio * (capacity_ - held_);
}

bool UidBudget::AdmitsToReserve(uid_t uid, size_t reserve) const {
    // A hundred uids that all take their part still leave a fifth.
    constexpr size_t kParts = 64;
    const auto own = held_by_.find(uid);
    return held_ + (own == held_by_.end() ? 0 : own->second) * kParts < capacity_ + reserve;
}

void UidBudget::Take(uid_t uid, size_t amount) {
    held_by_[uid] += amount;
    held_ += amount;
}

void UidBudget::Return(uid_t uid, size_t amount) {
    if ((held_by_[uid] -= amount) == 0) held_by_.erase(uid);
    held_ -= amount;
}

void UidBudget::Clear() {
    held_by_.clear();
    held_ = 0;
}

}  // namespace android::sdcardfs
