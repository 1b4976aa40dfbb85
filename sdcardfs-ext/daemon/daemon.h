// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "control/control.h"
#include "daemon/cover_service.h"
#include "daemon/launcher.h"
#include "daemon/mount_point.h"
#include "daemon/options.h"
#include "daemon/supervisor.h"
#include "server/connection.h"

namespace android::sdcardfs {

// The supervisor sets this object up, and each serving process continues from its own copy. Only
// their main threads may call.
class Daemon {
  public:
    explicit Daemon(Options options);

    // Gives the exit status, once every mount has ended or the daemon is told to stop. Nothing is
    // mounted then. `launcher`, unless null, is released when the mounts answer.
    Result<int> Run(Launcher* launcher);

  private:
    // In the supervisor.
    Result<void> SetUp();
    Result<void> ResolvePaths();
    Result<void> LoadGrants();
    Result<void> OpenVolume(size_t file_limit);
    Result<void> Mount();
    void Unmount();

    // In a serving process.
    Result<void> Serve(Launcher* launcher);
    Result<void> Guard() const;
    Result<void> Resume();
    void RecordRefusals();
    Result<void> Announce(Launcher* launcher);
    Result<void> ServeEvents();
    // Returns in how many milliseconds to call it again, or -1.
    int RefillIfDue();
    DaemonStatus Status() const;

    Options options_;
    Policy policy_;
    std::optional<GrantManager> grants_;
    std::optional<Volume> volume_;
    unique_fd signals_;
    std::vector<MountPoint> mount_points_;
    std::vector<std::unique_ptr<Connection>> connections_;
    // One for each connection, in a serving process.
    std::vector<std::shared_ptr<RefusalLog>> refusals_;
    std::unique_ptr<CoverService> covers_;
    Supervisor supervisor_;
    std::chrono::steady_clock::time_point next_refill_;
};

}  // namespace android::sdcardfs
