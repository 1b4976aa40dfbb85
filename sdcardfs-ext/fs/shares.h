// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <cstddef>
#include <unordered_map>

namespace android::sdcardfs {

// Shares something out among uids, so that none can take the last of it. Not thread-safe.
class Shares {
  public:
    // A uid may have more until it holds `ratio` times what remains free.
    Shares(size_t capacity, size_t ratio) : capacity_(capacity), ratio_(ratio) {}

    bool Admits(uid_t uid) const;
    // Counts it whether or not the uid was admitted.
    void Take(uid_t uid, size_t amount);
    void Return(uid_t uid, size_t amount);
    void Clear();

  private:
    const size_t capacity_;
    const size_t ratio_;
    std::unordered_map<uid_t, size_t> held_by_;
    size_t held_ = 0;
};

}  // namespace android::sdcardfs
