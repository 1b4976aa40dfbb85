// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "fs/handles.h"
#include "fs/presenter.h"
#include "tiers/node_opener.h"

namespace android::sdcardfs {

// Keeps the node table in step with the kernel's lookup counts. Any thread may call.
struct Entries {
    // Counts one lookup of the lower file `st`, and gives the entry for the reply.
    ErrnoOr<fuse_entry_param> Remember(const Payer& payer, const Entry& entry,
                                       const struct stat& st, const Tag& tag,
                                       const ReplyCache::Ticket& ticket) const;
    // Undoes Remember() if the kernel does not take the reply.
    void Reply(const Request& request, const fuse_entry_param& entry) const;
    // For FUSE_FORGET.
    void Forget(NodeId id, uint64_t lookups) const;

    const LowerTree& lower;
    const SharedObb& shared_obb;
    const Presenter& presenter;
    const Handles& handles;
    NodeTable& nodes;
    NodeOpener& opener;
    ReplyCache& cache;
};

}  // namespace android::sdcardfs
