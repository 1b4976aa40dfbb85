// SPDX-License-Identifier: Apache-2.0

#include "server/connection.h"

#include <bit>
#include <utility>

#include <android-base/logging.h>
#include <android-base/stringprintf.h>
#include <android-base/strings.h>

#include "daemon/platform.h"
#include "util/control_socket.h"
#include "util/mount_info.h"
#include "util/tasks.h"

namespace android::sdcardfs {

Connection::Connection(Spec spec, Tier tier)
    : spec_(std::move(spec)),
      tier_(tier),
      // Nobody can guess it, and so take the control socket's name first.
      source_(std::string(kSourcePrefix) +
              base::StringPrintf("%08x%08x", arc4random(), arc4random())) {}

Result<std::unique_ptr<Connection>> Connection::Open(const Volume& volume, const Spec& spec,
                                                     const TierChoice& choice) {
    // FUSE_INIT differs by tier, so each attempt has a connection of its own.
    std::vector<std::string> obstacles;
    for (const Tier tier : kTiers) {
        if (tier != choice.exactly.value_or(tier)) continue;
        const std::string lack = "no " + std::string(TierName(tier)) + " tier: ";
        if (tier < choice.cap) {
            obstacles.push_back(lack + kAccelProperty + " forbids it");
            continue;
        }

        std::unique_ptr<Connection> connection(new Connection(spec, tier));
        TRY(connection->SetUp(volume));
        const auto accelerated = connection->Accelerate(volume);
        if (accelerated.ok()) {
            connection->reason_ = choice.exactly ? "asked for" : "the best there is";
            if (!obstacles.empty()) connection->reason_ = base::Join(obstacles, "; ");
            return connection;
        }
        obstacles.push_back(lack + accelerated.error().message());
    }
    return Error() << base::Join(obstacles, "; ");
}

Result<void> Connection::SetUp(const Volume& volume) {
    // The gate does the same check, but lets any writer set times.
    const bool default_permissions = spec_.config.view != SDCARD_PER_UID && tier_ != Tier::kBpf;
    control_ = TRY(ListenForControl(source_));
    mount_ = TRY(
            FuseMount::Create({spec_.path, source_, spec_.uid, spec_.gid, default_permissions}));
    auto nodes = std::make_unique<NodeTable>(LowerId::Of(volume.lower.root_stat()));
    file_system_ = std::make_unique<FileSystem>(volume, spec_.config, std::move(nodes), tier_,
                                                mount_->device());
    session_ = TRY(Session::Create(mount_->device(), file_system_.get()));
    return session_->AnswerInit();
}

Result<void> Connection::Accelerate(const Volume& volume) {
    if (tier_ == Tier::kNone) return {};

    if (tier_ == Tier::kPassthrough) {
        const Passthrough form = file_system_->passthrough();
        if (form == Passthrough::kNone) return Error() << "the kernel has no FUSE passthrough";
        if (MayUsePassthrough(mount_->device(), form)) return {};
        if (form == Passthrough::kAndroid) return Error() << "the passthrough ioctl is refused";
        return Error() << "passthrough needs CAP_SYS_ADMIN in the initial user namespace";
    }

    extfuse::BindOptions options;
    options.programs = SDCARD_OPS_NAME;
    options.data = std::bit_cast<decltype(options.data)>(spec_.config);
    options.root_fd = volume.lower.root().get();
    options.root_tag = volume.tagger.root();
    const extfuse::Binding binding = TRY(extfuse::Binding::Bind(mount_->device(), options));
    file_system_->Bind(binding);
    binding_ = binding;
    return {};
}

bool Connection::Send(const sdcard_update& update) {
    const auto sent = binding_->Control(std::as_bytes(std::span(&update, 1)));
    // Without programs the gate refuses everyone, so it cannot be out of date.
    if (sent.ok() || sent.error() == ENOLINK) return true;

    // Carrying on would leave the programs enforcing rights that have been withdrawn.
    CHECK_EQ(sent.error(), ENOSPC) << "the BPF programs refused an update";
    if (!std::exchange(*overflowed_, true)) {
        LOG(WARNING) << "the BPF map is full; the daemon gives the verdicts that it cannot";
    }
    return false;
}

void Connection::Update(const std::vector<sdcard_update>& updates) {
    if (!binding_) return;
    for (const sdcard_update& update : updates) Send(update);
}

// Entries that the programs have are up to date, since changing one takes no room.
void Connection::Refill(const Facts& facts) {
    if (!binding_) return;
    for (const auto& [fact, value] : facts) {
        if (!Send({fact, value, 0})) return;
    }
    Send({{0, 0, SDCARD_ALL_SENT}, 0, 0});
    if (std::exchange(*overflowed_, false)) LOG(INFO) << "the BPF map has all facts again";
}

Result<void> Connection::Probe() const {
    const auto answered = RunInChildProcess([this] {
        struct stat st = {};
        return stat(spec_.path.c_str(), &st) == 0 ? 0 : errno;
    });
    if (answered.ok()) return {};
    return Error(answered.error()) << "the mount at " << spec_.path << " does not answer";
}

}  // namespace android::sdcardfs
