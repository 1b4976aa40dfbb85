// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "control/grant_manager.h"
#include "control/refusal_log.h"
#include "server/connection.h"

namespace android::sdcardfs {

struct CoverState {
    // From the root of our mount, and in the mount that it covers.
    std::string folder;
    std::string target;
    bool exists;
    bool in_place;
};

// What sdcardctl says about the daemon as a whole.
struct DaemonStatus {
    std::string source;
    std::string label;
    sdcard_grant default_grant;
    pid_t supervisor_pid;
    uint64_t restarts;
    std::vector<CoverState> covers;
    uint64_t covers_restored;
    // Whether new files are charged to project ids.
    bool uses_projects;
};

// What sdcardctl's commands on one mount work with.
struct ControlTarget {
    const Volume& volume;
    GrantManager& grants;
    const Connection& connection;
    // Null if no record can be kept.
    RefusalLog* refusals;
    // Called only when needed, since it reads the mount table.
    std::function<DaemonStatus()> daemon_status;
};

// Accepts one client from the connection's control socket and answers it. Waits a second at most
// for a client that is slow.
void ServeControl(const ControlTarget& target);

}  // namespace android::sdcardfs
