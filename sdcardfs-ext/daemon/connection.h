// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/fuse_mount.h"
#include "daemon/session.h"

namespace android::sdcardfs {

// One FUSE connection, in the tier that could be had for it.
class Connection {
  public:
    // Takes `tier`, or the best one that works. Nothing is mounted yet.
    static Result<std::unique_ptr<Connection>> Open(const Volume& volume,
                                                    const FuseMount::Spec& spec,
                                                    std::optional<Tier> tier);

    // Gives the programs, if there are any, their facts. They have them when this returns.
    void Update(const std::vector<sdcard_update>& updates);

    // After this the object must live as long as the process.
    Result<void> Serve();
    void Unmount() { mount_->Detach(); }

    Tier tier() const { return tier_; }
    // Why it is this tier.
    const std::string& reason() const { return reason_; }
    // Whether the programs lack facts, and leave some verdicts to the daemon.
    bool overflowed() const { return overflowed_; }
    const Session& session() const { return *session_; }
    const FileSystem& file_system() const { return *file_system_; }
    // All zero below the bpf tier.
    extfuse_stats KernelStats() const;

  private:
    explicit Connection(Tier tier) : tier_(tier) {}

    Result<void> SetUp(const Volume& volume, const FuseMount::Spec& spec);
    Result<void> Accelerate(const Volume& volume);

    const Tier tier_;
    std::string reason_;
    bool overflowed_ = false;
    std::unique_ptr<FuseMount> mount_;
    std::unique_ptr<FileSystem> file_system_;
    std::unique_ptr<Session> session_;
    std::optional<extfuse::Binding> binding_;
};

}  // namespace android::sdcardfs
