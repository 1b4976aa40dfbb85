// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "fs/presenter.h"
#include "tiers/access_checker.h"
#include "tiers/data_path.h"
#include "tiers/node_opener.h"
#include "tiers/reply_cache.h"

namespace android::sdcardfs {

// FUSE_GETATTR, FUSE_SETATTR, FUSE_ACCESS, FUSE_READLINK, FUSE_STATFS and FUSE_CANONICAL_PATH.
struct AttributeOps {
    ErrnoOr<void> GetAttributes(Request& request, NodeId id, fuse_file_info* file) const;
    ErrnoOr<void> SetAttributes(Request& request, NodeId id, struct stat* attr, int to_set,
                                fuse_file_info* file) const;
    ErrnoOr<void> Access(Request& request, NodeId id, int mask) const;
    ErrnoOr<void> ReadLink(Request& request, NodeId id) const;
    ErrnoOr<void> CanonicalPath(Request& request, NodeId id) const;
    ErrnoOr<void> StatFs(Request& request, NodeId id) const;

    const LowerTree& lower;
    const NodeTable& nodes;
    const Presenter& presenter;
    AccessChecker& checker;
    NodeOpener& opener;
    DataPath& data_path;
    ReplyCache& cache;

  private:
    void ReplyAttributes(const Request& request, NodeId id, const struct stat& lower_st,
                         const Tag& tag, const ReplyCache::Ticket& ticket) const;
};

}  // namespace android::sdcardfs
