// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <cstddef>
#include <unordered_map>

namespace android::sdcardfs {

// Divides a resource among uids, so that none can use it up. Not thread-safe.
class UidBudget {
  public:
    explicit UidBudget(size_t capacity) : capacity_(capacity) {}

    size_t held() const { return held_; }

    // One uid can use at most ratio / (ratio + 1) of what the others have left free.
    bool Admits(uid_t uid, size_t ratio) const;
    // For when others have left too little: each uid may still have a small part of what is free
    // in a reserve beyond the capacity.
    bool AdmitsToReserve(uid_t uid, size_t reserve) const;
    // Counts it whether or not the uid was admitted.
    void Take(uid_t uid, size_t amount);
    void Return(uid_t uid, size_t amount);
    void Clear();

  private:
    const size_t capacity_;
    std::unordered_map<uid_t, size_t> held_by_;
    size_t held_ = 0;
};

}  // namespace android::sdcardfs
