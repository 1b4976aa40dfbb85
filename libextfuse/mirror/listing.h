// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <extfuse/mirror.h>

namespace android::extfuse {

// A directory's entries, with positions of our own. Those of a lower file system may not fit a
// 32-bit caller, and a union has several. A name keeps its position for as long as it is there, so
// a reader can go on after any change.
class Listing {
  public:
    struct Entry : DirEntry {
        // From 1 to INT32_MAX.
        int64_t position;
    };

    void Update(std::vector<DirEntry> entries);
    std::span<const Entry> After(int64_t position) const;

  private:
    // In the order of their positions.
    std::vector<Entry> entries_;
    int64_t last_position_ = 0;
};

}  // namespace android::extfuse
