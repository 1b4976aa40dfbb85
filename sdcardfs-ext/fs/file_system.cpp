// SPDX-License-Identifier: Apache-2.0

#include "fs/file_system.h"

#include "state/request.h"

namespace android::sdcardfs {

FileSystem::FileSystem(const Volume& volume, const sdcard_config& config,
                       std::unique_ptr<NodeTable> nodes, Tier tier, borrowed_fd fuse_fd)
    : volume_(volume),
      tier_(tier),
      view_(config.view),
      nodes_(std::move(nodes)),
      checker_(volume, config, *nodes_),
      open_files_(&volume.registry, fuse_fd),
      opener_(volume, *nodes_, open_files_) {}

void FileSystem::Init(fuse_conn_info* connection) {
    // Not ATOMIC_O_TRUNC: truncation is one request, with one check, in every tier.
    // Not ASYNC_DIO: the pieces of one direct append would race each other to the end of the file.
    decltype(connection->want) wanted =
            FUSE_CAP_ASYNC_READ | FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_HANDLE_KILLPRIV;
    // Listing fills the caches only where entries can be cached. There the kernel also sees for
    // itself when a lower file changes.
    wanted |= tier_ == Tier::kBpf ? FUSE_CAP_READDIRPLUS : FUSE_CAP_AUTO_INVAL_DATA;
    // There it also takes locks on the lower file.
    if (tier_ != Tier::kBpf) wanted |= FUSE_CAP_POSIX_LOCKS | FUSE_CAP_FLOCK_LOCKS;
    connection->max_write = kMaxRequestData;
    connection->want = connection->capable & wanted;

    if (tier_ == Tier::kPassthrough &&
        WantUpstreamPassthrough(connection, volume_.lower.stacked())) {
        passthrough_ = Passthrough::kUpstream;
    }
}

void FileSystem::AmendInit(const fuse_init_in& offer, fuse_init_out* reply) {
    if (tier_ == Tier::kPassthrough && passthrough_ == Passthrough::kNone &&
        WantAndroidPassthrough(offer, reply)) {
        passthrough_ = Passthrough::kAndroid;
    }
}

void FileSystem::Bind(const extfuse::Binding& binding) {
    opener_.UseBackingInodes(binding);
    checker_.TrustGate();
}

ErrnoOr<std::shared_mutex*> FileSystem::LockOf(NodeId directory) const {
    return &volume_.DirectoryLock(TRY(nodes_->LowerIdOf(directory)).ino);
}

ErrnoOr<void> FileSystem::Answer(fuse_req_t req, NodeId id, unsigned int cmd,
                                 std::span<const std::byte> in) {
    const auto question = extfuse::ParseQuestion(cmd, in);
    if (!question) return Fail(ENOTTY);

    if (question->kind == EXTFUSE_ASK_TAG) {
        const Tag tag = TRY(volume_.tagger.OfChild(question->ctx.parent_tag, question->name));
        fuse_reply_ioctl(req, 0, &tag, sizeof(tag));
    } else if (question->kind == EXTFUSE_ASK_NAME) {
        const std::string name = volume_.IsGraft(TRY(checker_.TagOf(id)))
                                         ? std::string("/") + kSharedObbName
                                         : TRY(nodes_->LowerNameOf(id));
        fuse_reply_ioctl(req, 0, name.data(), name.size());
    } else {
        TRY(checker_.CheckGate(question->ctx));
        fuse_reply_ioctl(req, 0, nullptr, 0);
    }
    return {};
}

}  // namespace android::sdcardfs
