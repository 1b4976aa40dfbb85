// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <atomic>
#include <map>

#include "tiers/fuse.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// Without passthrough each node has its own page cache, so a file has two if it is open as a.txt
// and as A.TXT, or through two views. This keeps them coherent. Any thread may call.
//
// A write invalidates the other nodes' pages (FUSE_NOTIFY_INVAL_INODE), which waits for their page
// locks. Two cached writers would deadlock, so only one node at a time may write through its cache,
// and the others get FOPEN_DIRECT_IO.
class PageCaches {
  public:
    struct Node {
        fuse_session* session;
        fuse_ino_t id;

        bool operator==(const Node&) const = default;
    };

    // How many threads may wait in Drop(). The requests that unlock those pages need threads too.
    static constexpr int kMaxWaiting = 6;

    // Returns whether this open has to bypass the cache.
    bool Open(uint64_t lower_ino, const Node& node, bool writable);
    // For an open that an earlier process answered.
    void Resume(uint64_t lower_ino, const Node& node, bool writable, bool bypasses_cache);
    void Release(uint64_t lower_ino, const Node& node, bool writable);

    // Call before a change, since dropping a dirty page writes it, and again before replying. A
    // `length` of zero reaches to the end.
    void Changed(uint64_t lower_ino, const Node& by, off_t offset, off_t length);
    // Returns whether it could wait for the pages, and so is sure to have dropped them.
    bool Drop(const Node& node, off_t offset, off_t length);

  private:
    struct Opens {
        Node node;
        size_t count = 0;
        size_t writers = 0;
        // Until its last writer is gone.
        bool writes_directly = false;
    };
    using Files = std::multimap<uint64_t, Opens>;

    Files::iterator Find(uint64_t lower_ino, const Node& node) REQUIRES(mutex_);
    Opens& Count(uint64_t lower_ino, const Node& node) REQUIRES(mutex_);

    Mutex mutex_;
    Files files_ GUARDED_BY(mutex_);
    std::atomic<int> waiting_ = 0;
};

}  // namespace android::sdcardfs
