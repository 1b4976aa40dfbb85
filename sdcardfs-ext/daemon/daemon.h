// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "daemon/connection.h"
#include "daemon/covers.h"
#include "daemon/mount_point.h"
#include "daemon/options.h"
#include "daemon/rights.h"

namespace android::sdcardfs {

// Everything that one serving process has. Only its main thread may call.
class Daemon {
  public:
    explicit Daemon(Options options);

    // Returns once the mounts answer. After a failure nothing is mounted. Either way, threads may
    // be using this object until the process exits.
    Result<void> Start();

    // Serves sdcardctl and follows packages.list, until every mount has ended or the process is
    // told to stop.
    Result<void> Run();

  private:
    Result<void> ResolvePaths();
    Result<void> OpenVolume();
    Result<void> Mount();
    Result<void> PlaceCovers();
    Result<void> ServeEvents();
    void Unmount();

    Options options_;
    Policy policy_;
    Rights rights_;
    std::vector<std::string> covered_folders_;
    std::unique_ptr<LowerTree> lower_;
    std::unique_ptr<Tagger> tagger_;
    std::optional<Volume> volume_;
    unique_fd signals_;
    std::vector<MountPoint> mount_points_;
    std::vector<std::unique_ptr<Connection>> connections_;
    std::optional<Covers> covers_;
};

}  // namespace android::sdcardfs
