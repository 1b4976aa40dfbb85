// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <string>

#include "control/grant_manager.h"
#include "server/connection.h"

namespace android::sdcardfs {

// What `sdcardctl status` says about the daemon as a whole.
struct DaemonStatus {
    std::string source;
    std::string label;
    sdcard_grant default_grant;
    pid_t supervisor_pid;
    uint64_t restarts;
    size_t covers;
    uint64_t covers_restored;
};

// What sdcardctl's commands on one mount work with.
struct ControlTarget {
    const Volume& volume;
    GrantManager& grants;
    const Connection& connection;
    // Called only for `status`, since counting the covers reads the mount table.
    std::function<DaemonStatus()> daemon_status;
};

// Accepts one client from the connection's control socket and answers it. Waits a second at most
// for a client that is slow.
void ServeControl(const ControlTarget& target);

}  // namespace android::sdcardfs
