// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "fs/handles.h"
#include "tiers/node_opener.h"

namespace android::sdcardfs {

// FUSE_GETLK, FUSE_SETLK, FUSE_SETLKW and FUSE_FLUSH. With ExtFUSE the kernel locks the lower file
// itself, and sends no lock requests.
struct LockOps {
    ErrnoOr<void> TestLock(Request& request, NodeId id, fuse_file_info* file,
                           struct flock* range) const;
    ErrnoOr<void> SetLock(Request& request, NodeId id, fuse_file_info* file, struct flock* range,
                          int wait) const;
    ErrnoOr<void> Flock(Request& request, NodeId id, fuse_file_info* file, int operation) const;
    ErrnoOr<void> Flush(Request& request, NodeId id, fuse_file_info* file) const;

    const Handles& handles;
    FileLocks& file_locks;
    NodeOpener& opener;

  private:
    ErrnoOr<FileLocks::Claim> ClaimOf(FdRegistry::Kind kind, const Request& request, NodeId id,
                                      const fuse_file_info& file, const struct flock& range) const;
};

}  // namespace android::sdcardfs
