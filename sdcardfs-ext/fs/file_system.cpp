// SPDX-License-Identifier: Apache-2.0

#include "fs/file_system.h"

namespace android::sdcardfs {

FileSystem::FileSystem(const Volume& volume, std::unique_ptr<NodeTable> nodes, Tier tier,
                       borrowed_fd fuse_fd)
    : volume_(volume),
      tier_(tier),
      fuse_fd_(fuse_fd),
      nodes_(std::move(nodes)),
      locator_(volume.lower, *nodes_, open_files_) {}

void FileSystem::Init(fuse_conn_info* connection) {
    // Not ATOMIC_O_TRUNC: truncation is one request, with one check, in every tier.
    uint32_t wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_PARALLEL_DIROPS |
                      FUSE_CAP_HANDLE_KILLPRIV;
    if (tier_ != Tier::kNone) wanted |= FUSE_CAP_PASSTHROUGH;

    // Listing fills the caches only where entries can be cached. There the kernel also sees for
    // itself when a lower file changes.
    wanted |= tier_ == Tier::kBpf ? FUSE_CAP_READDIRPLUS : FUSE_CAP_AUTO_INVAL_DATA;

    connection->want = connection->capable & wanted;
    connection->max_backing_stack_depth =
            volume_.lower.stacked() ? FUSE_BACKING_STACKED_OVER : FUSE_BACKING_STACKED_UNDER;
    has_passthrough_ = (connection->want & FUSE_CAP_PASSTHROUGH) != 0;
}

void FileSystem::Bind(const extfuse::Binding& binding) {
    locator_.UseBackingInodes(binding);
    gated_ = true;
}

}  // namespace android::sdcardfs
