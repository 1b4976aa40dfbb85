// SPDX-License-Identifier: Apache-2.0

#include "server/connection.h"

#include <sys/mount.h>

#include <utility>
#include <vector>

#include <android-base/stringprintf.h>
#include <android-base/strings.h>

#include "util/control_socket.h"
#include "util/mount_info.h"
#include "util/tasks.h"

namespace android::sdcardfs {

Connection::Connection(Volume* volume, Spec spec, Tier tier)
    : volume_(*volume),
      spec_(std::move(spec)),
      tier_(tier),
      // Random, so that no app can bind the control socket's name before us.
      source_(std::string(kSourcePrefix) +
              base::StringPrintf("%08x%08x", arc4random(), arc4random())),
      nodes_(LowerId::Of(volume->lower.root_stat())),
      open_files_(&volume->registry) {}

Result<std::unique_ptr<Connection>> Connection::Open(Volume* volume, const Spec& spec,
                                                     const TierChoice& choice) {
    // FUSE_INIT differs by tier, so each attempt has a connection of its own.
    std::vector<std::string> obstacles;
    for (const Tier tier : kTiers) {
        if (tier != choice.exactly.value_or(tier)) continue;
        const std::string lack = "no " + std::string(TierName(tier)) + " tier: ";
        if (tier < choice.cap) {
            obstacles.push_back(lack + choice.capped_by + " forbids it");
            continue;
        }

        std::unique_ptr<Connection> connection(new Connection(volume, spec, tier));
        const std::unique_ptr<TierSetup> setup = MakeTierSetup(tier, connection->Context());
        TRY(connection->Negotiate(setup.get()));
        const auto started = connection->StartTier(setup.get());
        if (started.ok()) {
            connection->reason_ = choice.exactly ? "asked for" : "the best there is";
            if (!obstacles.empty()) connection->reason_ = base::Join(obstacles, "; ");
            return connection;
        }
        obstacles.push_back(lack + started.error().message());
    }
    return Error() << base::Join(obstacles, "; ");
}

TierContext Connection::Context() {
    return {.lower = volume_.lower,
            .tagger = volume_.tagger,
            .shared_obb = volume_.shared_obb,
            .policy = volume_.policy,
            .registry = volume_.registry,
            .inode_locks = volume_.inode_locks,
            .page_caches = volume_.page_caches,
            .cache_keeper = volume_.cache_keeper,
            .config = spec_.config,
            .covers_folders = spec_.covers_folders,
            .nodes = nodes_,
            .open_files = open_files_};
}

Result<void> Connection::Negotiate(TierSetup* setup) {
    control_ = TRY(ListenForControl(source_));

    extfuse::MountOptions options;
    options.source = source_;
    options.uid = spec_.uid;
    options.gid = spec_.gid;
    options.default_permissions = setup->default_permissions();
    // Such a kernel has no gate to wait for: the daemon checks every request from the start.
    options.fallback_path = spec_.path;
    options.fallback_flags = MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NOATIME;
    options.is_mounted_at = [this](const std::string& path) { return IsMountOf(path, source_); };
    mount_ = TRY(extfuse::Mount::Create(options));

    session_ = TRY(Session::Create(mount_->device(), setup));
    return {};
}

Result<void> Connection::StartTier(TierSetup* setup) {
    parts_ = TRY(setup->Start(session_->get()));
    file_system_.emplace(volume_, spec_.config, nodes_, open_files_, parts_, mount_->device());
    return {};
}

Result<void> Connection::Attach() {
    return mount_->Attach(spec_.path, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC |
                                              MOUNT_ATTR_NOATIME);
}

Result<void> Connection::StartServing() {
    return session_->Start(&*file_system_, parts_.data_path->gets_writes());
}

void Connection::Unmount() {
    if (mount_) mount_->Detach();
}

ErrnoOr<void> Connection::Fix(const std::string& path) const {
    return parts_.opener->Fix(path);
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
