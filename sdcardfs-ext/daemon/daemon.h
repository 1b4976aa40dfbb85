// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <optional>

#include <json/json.h>

#include "daemon/connection.h"
#include "daemon/file_watch.h"
#include "daemon/options.h"

namespace android::sdcardfs {

// Everything that one serving process has. Only its main thread may call.
class Daemon {
  public:
    explicit Daemon(Options options);

    // Returns once the mount answers. After a failure nothing is mounted. Either way, threads may
    // be using this object until the process exits.
    Result<void> Start();

    // Serves sdcardctl and follows packages.list, until the file system is unmounted or the process
    // is told to stop.
    Result<void> Run();

  private:
    Result<void> OpenVolume();
    Result<void> Mount();
    void LoadPackages();
    void ServeControl();
    Result<Json::Value> Execute(const Json::Value& request, uid_t peer);

    Options options_;
    Policy policy_;
    std::vector<ProductGrant> grants_;
    Packages packages_;
    std::unique_ptr<LowerTree> lower_;
    std::unique_ptr<Tagger> tagger_;
    std::optional<FileWatch> packages_watch_;
    unique_fd signals_;
    unique_fd control_;
    std::unique_ptr<Connection> connection_;
};

}  // namespace android::sdcardfs
