// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <unistd.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "state/node_table.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// The kernel writes a mapping back in whole pages, which would undo what has been written to the
// lower file since it read them. This keeps each page as the kernel last had it from us, so that
// the two sides' changes can be told apart. Any thread may call.
class CleanPages {
  public:
    // Counts the opens that can be mapped for writing. Returns whether this is the node's first.
    bool Track(NodeId id);
    void Untrack(NodeId id);
    std::vector<NodeId> Tracked() const;
    bool IsTracked(NodeId id) const;
    // Whether Note() would keep any of these pages.
    bool Wants(NodeId id, off_t offset, size_t size) const;

    // The page cache has these bytes now.
    void Note(NodeId id, off_t offset, std::string_view data);
    // The kernel is zeroing these. A `length` of zero reaches to the end.
    void Discard(NodeId id, off_t offset, off_t length);

    struct Patch {
        off_t offset;
        std::string data;
    };
    // What to write for the dirty pages `dirty`, given the same range of the lower file. Where both
    // have changed a byte the lower file's stays: its change is what has the pages written back.
    Patch Merge(NodeId id, off_t offset, std::string_view dirty, std::string_view lower) const;

  private:
    struct File {
        size_t opens = 0;
        // By offset.
        std::map<off_t, std::string> pages;
    };

    bool HasRoom(const File& file) const REQUIRES(mutex_);

    const off_t page_size_ = getpagesize();
    mutable Mutex mutex_;
    std::map<NodeId, File> files_ GUARDED_BY(mutex_);
    size_t pages_ GUARDED_BY(mutex_) = 0;
};

}  // namespace android::sdcardfs
