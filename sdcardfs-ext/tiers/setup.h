// SPDX-License-Identifier: Apache-2.0

// A tier, as the rest of the daemon sees it. To add one: list it in tiers/tier.h, implement
// TierSetup in a file like none_tier.cpp, and return that from MakeTierSetup().

#pragma once

#include <linux/fuse.h>

#include <memory>

#include "tiers/access_checker.h"
#include "tiers/context.h"
#include "tiers/data_path.h"
#include "tiers/fuse.h"
#include "tiers/node_opener.h"
#include "tiers/programs.h"
#include "tiers/tier.h"
#include "tiers/watched_cache.h"

namespace android::sdcardfs {

// All that differs between tiers once a connection serves.
struct TierParts {
    std::unique_ptr<AccessChecker> checker;
    std::unique_ptr<NodeOpener> opener;
    std::unique_ptr<DataPath> data_path;
    std::unique_ptr<ReplyCache> cache;
    std::unique_ptr<Programs> programs = std::make_unique<Programs>();
};

// Brings one connection up in one tier. The calls come in this order, each once.
class TierSetup {
  public:
    virtual ~TierSetup() = default;

    // Whether to mount with default_permissions.
    virtual bool default_permissions() const { return context_.is_view(); }
    // Adds to the capabilities that every tier asks for in FUSE_INIT.
    virtual void Negotiate(fuse_conn_info* connection) = 0;
    // For flags that libfuse does not know.
    virtual void AmendInit(const fuse_init_in& /*offer*/, fuse_init_out* /*reply*/) {}
    // Before the mount is attached. An error says what the kernel lacks, and the next tier is
    // tried.
    virtual Result<TierParts> Start(fuse_session* session) = 0;

  protected:
    explicit TierSetup(const TierContext& context) : context_(context) {}

    // Without ExtFUSE the kernel does not watch the lower file, and would keep locks by node.
    void NegotiateWithoutExtFuse(fuse_conn_info* connection) const {
        connection->want |=
                connection->capable &
                (FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_POSIX_LOCKS | FUSE_CAP_FLOCK_LOCKS |
                 (CanCacheWithoutGate(context_) ? FUSE_CAP_READDIRPLUS : 0));
    }

    TierParts PartsWithoutExtFuse(fuse_session* session, std::unique_ptr<DataPath> data_path,
                                  const ReplyCache::Settings& uncached) const {
        std::unique_ptr<NodeOpener> opener = MakePathOpener(context_);
        auto cache = MakeWatchedCache(context_, session, opener.get(), uncached);
        return {.checker = MakeDaemonChecker(context_),
                .opener = std::move(opener),
                .data_path = std::move(data_path),
                .cache = std::move(cache)};
    }

    const TierContext context_;
};

std::unique_ptr<TierSetup> MakeBpfTier(const TierContext& context);
std::unique_ptr<TierSetup> MakePassthroughTier(const TierContext& context);
std::unique_ptr<TierSetup> MakeNoneTier(const TierContext& context);

inline std::unique_ptr<TierSetup> MakeTierSetup(Tier tier, const TierContext& context) {
    switch (tier) {
        case Tier::kBpf:
            return MakeBpfTier(context);
        case Tier::kPassthrough:
            return MakePassthroughTier(context);
        case Tier::kNone:
            return MakeNoneTier(context);
    }
    return nullptr;
}

}  // namespace android::sdcardfs
