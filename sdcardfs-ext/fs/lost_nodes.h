// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <span>

#include "state/request.h"
#include "tiers/access_checker.h"
#include "tiers/node_opener.h"
#include "tiers/reply_cache.h"

namespace android::sdcardfs {

// Decides what becomes of a request that has failed with ESTALE because its node's path no longer
// leads to the lower file. Any thread may call.
//
// If it came by a path, ESTALE is right: the kernel walks the path once more, past its caches. If
// it came by a descriptor or a working directory, the node must follow its file. A request does not
// say which, but a walk takes a name that is gone only from the cache, and only the first time.
class LostNodes {
  public:
    // The arguments must outlive this, which must last as long as the process.
    LostNodes(const NodeTable& nodes, const OpenFiles& open_files, const AccessChecker& checker,
              NodeOpener* opener, ReplyCache* cache)
        : nodes_(nodes),
          open_files_(open_files),
          checker_(checker),
          opener_(*opener),
          cache_(*cache) {}

    // Returns whether to serve `message` again. Hold no lock.
    bool Recover(const Request& request, std::span<const std::byte> message);

    // For each FUSE_LOOKUP, around counting it. A second walk has no third, so its file is kept
    // open for a moment in case it is replaced again. `found` then describes the one that is kept.
    SharedFd BeforeEntry(const Request& request, borrowed_fd dir, ErrnoOr<LowerEntry>* found);
    void AfterEntry(const Request& request, SharedFd kept, fuse_entry_param* entry);

  private:
    using Clock = std::chrono::steady_clock;
    // A thread that has just had ESTALE.
    struct Caller {
        Clock::time_point until;
        NodeId node = 0;
        // How often in a row, with no lookup in between that got anywhere.
        int failures = 0;
        // What its second walk found for `node`.
        SharedFd kept;
        // That lookup may have been a revalidation, which the same walk then repeats.
        bool kept_once = false;
    };

    bool MayFollow(std::span<const std::byte> message, NodeId id, const Caller& caller) const;
    void Sweep();

    const NodeTable& nodes_;
    const OpenFiles& open_files_;
    const AccessChecker& checker_;
    NodeOpener& opener_;
    ReplyCache& cache_;

    Mutex mutex_;
    std::map<pid_t, Caller> callers_ GUARDED_BY(mutex_);
    // Set while there may be any.
    std::atomic<bool> sweeping_ = false;
};

}  // namespace android::sdcardfs
