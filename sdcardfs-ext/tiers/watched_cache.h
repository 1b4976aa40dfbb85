// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>

#include "tiers/context.h"
#include "tiers/node_opener.h"
#include "tiers/reply_cache.h"

namespace android::sdcardfs {

// Whether some lookups on this connection get the same verdict for every caller.
inline bool CanCacheWithoutGate(const TierContext& context) {
    return context.is_view() || context.covers_folders;
}

// For the tiers without ExtFUSE. Caches entries and attributes until the lower tree changes, in a
// view and in covered folders of shared storage. `elsewhere` holds for the rest. `opener` must
// outlive the result.
std::unique_ptr<ReplyCache> MakeWatchedCache(const TierContext& context, fuse_session* session,
                                             NodeOpener* opener,
                                             const ReplyCache::Settings& elsewhere);

}  // namespace android::sdcardfs
