// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>

#include "fs/entries.h"
#include "fs/name_changes.h"
#include "lower/inode_locks.h"
#include "lower/quota_assigner.h"
#include "tiers/access_checker.h"

namespace android::sdcardfs {

// FUSE_CREATE, FUSE_MKNOD, FUSE_MKDIR, FUSE_SYMLINK and FUSE_LINK.
struct CreateOps {
    ErrnoOr<void> Create(Request& request, NodeId parent, const char* name, mode_t mode,
                         fuse_file_info* file) const;
    ErrnoOr<void> MakeNode(Request& request, NodeId parent, const char* name, mode_t mode,
                           dev_t dev) const;
    ErrnoOr<void> MakeDirectory(Request& request, NodeId parent, const char* name,
                                mode_t mode) const;
    ErrnoOr<void> Symlink(Request& request, const char* target, NodeId parent,
                          const char* name) const;
    ErrnoOr<void> Link(Request& request, NodeId id, NodeId parent, const char* name) const;

    const LowerTree& lower;
    const SharedObb& shared_obb;
    const QuotaAssigner& quotas;
    const NodeTable& nodes;
    const Presenter& presenter;
    const Entries& entries;
    const Handles& handles;
    const NameChanges& changes;
    InodeLocks& inode_locks;
    AccessChecker& checker;
    NodeOpener& opener;
    ReplyCache& cache;

  private:
    // Checks the name, lets `make` create it in the lower directory, and counts a lookup of it.
    // `make` is not called if an earlier serving process has made it for this request.
    ErrnoOr<fuse_entry_param> MakeEntry(Request& request, uint32_t opcode, NodeId parent,
                                        const char* name,
                                        const std::function<ErrnoOr<void>(int dir)>& make) const;
    ErrnoOr<void> MarkNoMedia(borrowed_fd parent, const char* name, const Tag& tag) const;
};

}  // namespace android::sdcardfs
