// SPDX-License-Identifier: Apache-2.0

#include "state/journal.h"

namespace android::sdcardfs {

void Journal::Recover(const std::function<uint64_t(const Intent&)>& settle) {
    for (size_t i = 0; i < kSlots; i++) {
        Slot& slot = memory_->slots[i];
        if (slot.state != kPending) continue;
        slot.progress = settle(memory_->intents[i]);
        slot.state = kSettled;
    }
}

// Gives kSlots for none.
size_t Journal::FindOwn(Request& request) {
    if (request.journal_slot || !request.resent) return request.journal_slot.value_or(kSlots);

    const MutexLock lock(mutex_);
    for (size_t i = 0; i < kSlots; i++) {
        const Slot& slot = memory_->slots[i];
        if (in_use_[i] || slot.state == kFree || slot.unique != request.unique) continue;
        in_use_.set(i);
        request.journal_slot = i;
        return i;
    }
    return kSlots;
}

// A free slot, or else the oldest that an earlier process has left.
size_t Journal::Allocate(Request& request) {
    const MutexLock lock(mutex_);
    auto& slots = memory_->slots;
    size_t best = kSlots;
    for (size_t i = 0; i < kSlots && (best == kSlots || slots[best].state != kFree); i++) {
        if (in_use_[i]) continue;
        if (best == kSlots || slots[i].state == kFree || slots[i].unique < slots[best].unique) {
            best = i;
        }
    }
    in_use_.set(best);
    request.journal_slot = best;
    slots[best].state = kFree;
    slots[best].unique = request.unique;
    slots[best].progress = 0;
    return best;
}

uint64_t Journal::Progress(Request& request) {
    const size_t index = FindOwn(request);
    return index == kSlots ? 0 : memory_->slots[index].progress;
}

ErrnoOr<uint64_t> Journal::Apply(Request& request, const Intent& intent,
                                 const std::function<ErrnoOr<uint64_t>()>& change) {
    size_t index = FindOwn(request);
    if (index == kSlots) index = Allocate(request);
    Slot& slot = memory_->slots[index];

    memory_->intents[index] = intent;
    slot.state = kPending;
    const ErrnoOr<uint64_t> progress = change();
    if (progress.ok()) slot.progress = *progress;
    slot.state = kSettled;
    return progress;
}

void Journal::Finish(Request& request) {
    const size_t index = FindOwn(request);
    if (index == kSlots) return;

    const MutexLock lock(mutex_);
    memory_->slots[index].state = kFree;
    in_use_.reset(index);
    request.journal_slot.reset();
}

}  // namespace android::sdcardfs
