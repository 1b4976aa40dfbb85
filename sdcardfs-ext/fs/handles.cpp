// SPDX-License-Identifier: Apache-2.0

#include "fs/handles.h"

namespace android::sdcardfs {

FdRegistry::Record Handles::RecordOf(const Request& request, NodeId id,
                                     const fuse_file_info& file) const {
    return {.view = view,
            .uid = request.uid,
            .node = id,
            .lower_ino = nodes.LowerInoOf(id),
            .handle = file.fh,
            .owner = file.lock_owner};
}

ErrnoOr<void> Handles::Add(const Request& request, NodeId id, unique_fd fd,
                           fuse_file_info* file) const {
    // The handle is the request's id, so a resent open finds what its first attempt left behind.
    file->fh = request.unique;
    if (request.resent) Release(id, file->fh);

    FdRegistry::Record open = RecordOf(request, id, *file);
    open.readable = (file->flags & O_ACCMODE) != O_WRONLY;
    open.writable = IsForWriting(*file);
    TRY(data_path.Open(std::move(fd), open, file));
    cache.Opened(id, open.writable);
    return {};
}

void Handles::Release(NodeId id, uint64_t handle) const {
    // Locks first, so that a kill in between cannot leave a lock without its open file.
    file_locks.Release({.view = view, .lower_ino = nodes.LowerInoOf(id), .handle = handle});
    data_path.Release(id, handle);
}

void Handles::ReleaseAll(NodeId id) const {
    for (const uint64_t handle : open_files.HandlesOf(id)) Release(id, handle);
}

void Handles::Resume() const {
    file_locks.Resume(view);
    for (const FdRegistry::Record& open : data_path.Resume(view)) {
        if (!nodes.LowerIdOf(open.node).ok()) Release(open.node, open.handle);
    }
}

}  // namespace android::sdcardfs
