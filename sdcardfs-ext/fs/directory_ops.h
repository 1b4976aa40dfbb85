// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "fs/entries.h"
#include "lower/inode_locks.h"
#include "tiers/access_checker.h"

namespace android::sdcardfs {

// FUSE_OPENDIR, FUSE_READDIR and FUSE_READDIRPLUS.
//
// Offsets are derived from the lower file system's, so nothing is kept between requests. A listing
// is whole or refused, never filtered by caller, since all callers share the kernel's cached copy.
struct DirectoryOps {
    ErrnoOr<void> OpenDirectory(Request& request, NodeId id, fuse_file_info* file) const;
    ErrnoOr<void> List(Request& request, NodeId id, size_t size, off_t offset,
                       fuse_file_info* file) const;
    ErrnoOr<void> ListPlus(Request& request, NodeId id, size_t size, off_t offset,
                           fuse_file_info* file) const;

    const LowerTree& lower;
    const Tagger& tagger;
    const NodeTable& nodes;
    const Presenter& presenter;
    const Entries& entries;
    InodeLocks& inode_locks;
    AccessChecker& checker;
    NodeOpener& opener;
    ReplyCache& cache;
};

}  // namespace android::sdcardfs
