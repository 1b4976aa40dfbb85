// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lower/lower_tree.h"

namespace android::sdcardfs {

// Keeps MediaProvider from indexing a folder as media, so that no media permission reaches it.
inline constexpr char kNoMedia[] = ".nomedia";

// What the FUSE operations need to know of the covers. Any thread may call.
class CoveredFolders {
  public:
    // `lower` must outlive this.
    explicit CoveredFolders(const LowerTree& lower) : lower_(lower) {}

    // Call before there are threads. `marked` are the lower paths of the folders that need their
    // kNoMedia.
    void Set(std::vector<std::string> marked, std::function<void()> detach_stale);

    // Whether `name` in `dir` is such a marker, by any spelling.
    bool IsMarker(borrowed_fd dir, const char* name) const;
    // Takes off each cover whose folder has moved or gone, so that a path through it leads to
    // what is there now. May wait for MediaProvider, so hold no lock.
    void DetachStale() const { detach_stale_(); }

  private:
    const LowerTree& lower_;
    std::vector<std::string> marked_;
    std::function<void()> detach_stale_ = [] {};
};

}  // namespace android::sdcardfs
