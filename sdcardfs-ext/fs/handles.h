// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "fs/file_locks.h"
#include "state/request.h"
#include "tiers/data_path.h"
#include "tiers/reply_cache.h"

namespace android::sdcardfs {

inline bool IsForWriting(const fuse_file_info& file) {
    return (file.flags & O_ACCMODE) != O_RDONLY;
}

// Gives out and takes back FUSE file handles. Any thread may call.
struct Handles {
    // Gives EMFILE if `uid` may hold no more descriptors.
    ErrnoOr<void> Admit(uid_t uid) const { return registry.Admit(uid); }
    // Keeps `fd` open, and fills in `file` for the reply.
    ErrnoOr<void> Add(const Request& request, NodeId id, unique_fd fd, fuse_file_info* file) const;
    // These also end the handles' file locks.
    void Release(NodeId id, uint64_t handle) const;
    void ReleaseAll(NodeId id) const;

    // Takes over the handles and file locks of earlier serving processes.
    void Resume() const;

    FdRegistry::Record RecordOf(const Request& request, NodeId id,
                                const fuse_file_info& file) const;

    const uint8_t view;
    const NodeTable& nodes;
    const FdRegistry& registry;
    const OpenFiles& open_files;
    DataPath& data_path;
    ReplyCache& cache;
    FileLocks& file_locks;
};

}  // namespace android::sdcardfs
