// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/stat.h>

#include "policy/names.h"
#include "state/node_table.h"
#include "tiers/fuse.h"
#include "util/errno_or.h"

namespace android::sdcardfs {

// Decides what the kernel may cache of each reply, and for how many seconds. A cache hit sends no
// request, so without a gate a cached entry lets the next caller in unchecked. Any thread may call.
//
// This base class gives fixed timeouts. See watched_cache.h for one that follows the lower tree.
class ReplyCache {
  public:
    static constexpr double kForever = 1e9;

    struct Settings {
        // For names that exist, and for those that do not.
        double entry_timeout = 0;
        // For regular files. Other attributes are not cached.
        double file_attribute_timeout = 0;
    };
    // Shows whether what a reply says may have changed while it was being made. An empty one says
    // that it has.
    struct Ticket {
        uint64_t tags = 0;
        uint64_t files = 0;

        bool operator==(const Ticket&) const = default;
    };

    explicit ReplyCache(const Settings& settings) : settings_(settings) {}
    virtual ~ReplyCache() = default;

    // Whether entries with this tag can be cached. FUSE_READDIRPLUS, which checks no entry, may
    // then report them.
    virtual bool Keeps(const Tag& /*tag*/) const { return settings_.entry_timeout != 0; }
    virtual bool drops_entries() const { return false; }
    double miss_timeout() const { return settings_.entry_timeout; }

    // For a reply with attributes: Begin() before its tag is derived, Watch() before the stat() of
    // a directory or of a name in it, and then one of the last two. `st` is the lower file's.
    virtual Ticket Begin() const { return {}; }
    virtual void Watch(Ticket* /*ticket*/, const Tag& /*tag*/, NodeId /*dir*/, borrowed_fd /*fd*/) {
    }
    virtual void SetTimeouts(const Ticket& /*ticket*/, const Entry& /*entry*/, const Tag& /*tag*/,
                             const struct stat& st, fuse_entry_param* reply) {
        reply->entry_timeout = settings_.entry_timeout;
        reply->attr_timeout = FixedTimeout(st);
    }
    virtual double AttributeTimeout(const Ticket& /*ticket*/, NodeId /*id*/,
                                    const struct stat& st) {
        return FixedTimeout(st);
    }

    // Whether the kernel has the node's attributes, and will be told when they change.
    virtual bool IsCached(NodeId /*id*/) const { return false; }

    // Spans a change to the lower tree, and ends before its reply. No stat() afterwards, by any
    // view or spelling, then shows what was before.
    class Change {
      public:
        explicit Change(ReplyCache* cache) : cache_(*cache) { cache_.BeginChange(); }
        Change(const Change&) = delete;
        Change& operator=(const Change&) = delete;
        ~Change() { cache_.EndChange(); }

      private:
        ReplyCache& cache_;
    };
    // Call within a rename's Change, and hold no lock. `retags_tree` is for a directory that has
    // got another tag.
    virtual void Renamed(bool /*retags_tree*/) {}
    // Between putting a file in OpenFiles and the reply.
    virtual void Opened(NodeId /*id*/, bool /*writable*/) {}
    virtual void Forgotten(NodeId /*id*/) {}
    // Whether a path walk may yet arrive here by a cached name that is gone.
    virtual bool MayMislead(const Tag& /*tag*/) { return false; }
    // The node has left this name without the kernel's knowing.
    virtual void Displaced(NodeId /*id*/, const NodeName& /*name*/) {}

  protected:
    virtual void BeginChange() {}
    virtual void EndChange() {}

    double FixedTimeout(const struct stat& st) const {
        return S_ISREG(st.st_mode) ? settings_.file_attribute_timeout : 0;
    }

  private:
    const Settings settings_;
};

}  // namespace android::sdcardfs
