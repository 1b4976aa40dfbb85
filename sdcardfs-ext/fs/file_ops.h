// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string_view>

#include "fs/handles.h"
#include "lower/inode_locks.h"
#include "state/journal.h"
#include "tiers/access_checker.h"
#include "tiers/node_opener.h"

namespace android::sdcardfs {

// FUSE_OPEN and FUSE_RELEASE, and I/O where the kernel does not do it by itself: FUSE_READ,
// FUSE_WRITE, FUSE_FSYNC, FUSE_FSYNCDIR, FUSE_FALLOCATE and FUSE_LSEEK.
struct FileOps {
    ErrnoOr<void> Open(Request& request, NodeId id, fuse_file_info* file) const;
    ErrnoOr<void> Release(Request& request, NodeId id, fuse_file_info* file) const;
    ErrnoOr<void> Read(Request& request, NodeId id, size_t size, off_t offset,
                       fuse_file_info* file) const;
    ErrnoOr<void> Write(Request& request, NodeId id, const char* data, size_t size, off_t offset,
                        fuse_file_info* file) const;
    ErrnoOr<void> Sync(Request& request, NodeId id, int data_only, fuse_file_info* file) const;
    ErrnoOr<void> Allocate(Request& request, NodeId id, int mode, off_t offset, off_t length,
                           fuse_file_info* file) const;
    ErrnoOr<void> Seek(Request& request, NodeId id, off_t offset, int whence,
                       fuse_file_info* file) const;

    const borrowed_fd fuse_fd;
    const NodeTable& nodes;
    const Handles& handles;
    Journal& journal;
    InodeLocks& inode_locks;
    AccessChecker& checker;
    NodeOpener& opener;
    DataPath& data_path;

  private:
    // Gives the number of bytes written, by this and earlier serving processes together.
    ErrnoOr<uint64_t> Append(Request& request, NodeId id, borrowed_fd fd,
                             std::string_view data) const;
    // For the dirty pages of a mapping.
    ErrnoOr<uint64_t> WriteBack(Request& request, NodeId id, borrowed_fd fd, std::string_view dirty,
                                off_t offset) const;
};

}  // namespace android::sdcardfs
