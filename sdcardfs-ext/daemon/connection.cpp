// SPDX-License-Identifier: Apache-2.0

#include "daemon/connection.h"

#include <bit>
#include <utility>

#include <android-base/logging.h>
#include <android-base/strings.h>

#include "fs/passthrough.h"

namespace android::sdcardfs {

Result<std::unique_ptr<Connection>> Connection::Open(const Volume& volume,
                                                     const FuseMount::Spec& spec,
                                                     std::optional<Tier> tier) {
    // FUSE_INIT differs by tier, so each attempt has a connection of its own.
    std::vector<std::string> obstacles;
    for (const Tier attempt : kTiers) {
        if (tier && attempt != *tier) continue;

        std::unique_ptr<Connection> connection(new Connection(attempt));
        TRY(connection->SetUp(volume, spec));
        const auto accelerated = connection->Accelerate(volume);
        if (accelerated.ok()) {
            connection->reason_ = tier ? "asked for" : "the best there is";
            if (!obstacles.empty()) connection->reason_ = base::Join(obstacles, "; ");
            return connection;
        }
        obstacles.push_back("no " + std::string(TierName(attempt)) +
                            " tier: " + accelerated.error().message());
    }
    return Error() << base::Join(obstacles, "; ");
}

Result<void> Connection::SetUp(const Volume& volume, const FuseMount::Spec& spec) {
    mount_ = TRY(FuseMount::Create(spec));
    auto nodes = TRY(NodeTable::Create(LowerId::Of(volume.lower.root_stat())));
    file_system_ = std::make_unique<FileSystem>(volume, std::move(nodes), tier_, mount_->device());
    session_ = TRY(Session::Create(mount_->device(), file_system_.get()));
    return session_->AnswerInit();
}

Result<void> Connection::Accelerate(const Volume& volume) {
    if (tier_ == Tier::kNone) return {};
    if (!file_system_->has_passthrough()) return Error() << "the kernel has no FUSE passthrough";
    if (!MayUsePassthrough(mount_->device())) {
        return Error() << "passthrough needs CAP_SYS_ADMIN in the initial user namespace";
    }
    if (tier_ == Tier::kPassthrough) return {};

    extfuse::BindOptions options;
    options.programs = SDCARD_OPS_NAME;
    options.data = std::bit_cast<decltype(options.data)>(volume.policy.config());
    options.root_fd = volume.lower.root().get();
    options.root_tag = volume.tagger.root();
    const extfuse::Binding binding = TRY(extfuse::Binding::Bind(mount_->device(), options));
    file_system_->Bind(binding);
    binding_ = binding;
    return {};
}

void Connection::Update(const std::vector<sdcard_update>& updates) {
    if (!binding_) return;
    for (const sdcard_update& update : updates) {
        const auto sent = binding_->Control(std::as_bytes(std::span(&update, 1)));
        // Without programs the gate refuses everyone, so it cannot be out of date.
        if (sent.ok() || sent.error() == ENOLINK) continue;

        // Carrying on would leave the programs enforcing rights that have been withdrawn.
        CHECK_EQ(sent.error(), ENOSPC) << "the BPF programs refused an update";
        if (!std::exchange(overflowed_, true)) {
            LOG(WARNING) << "the BPF map is full; the daemon gives the verdicts that it cannot";
        }
    }
}

Result<void> Connection::Serve() {
    TRY(mount_->Attach());
    session_->Start();
    return {};
}

extfuse_stats Connection::KernelStats() const {
    return binding_ ? binding_->Stats().value_or(extfuse_stats()) : extfuse_stats();
}

}  // namespace android::sdcardfs
