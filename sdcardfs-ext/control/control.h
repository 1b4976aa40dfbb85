// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "control/grant_manager.h"
#include "daemon/covers.h"
#include "daemon/supervisor.h"
#include "server/connection.h"

namespace android::sdcardfs {

// What sdcardctl's commands on one mount work with.
struct ControlTarget {
    const Options& options;
    const Supervisor& supervisor;
    const Volume& volume;
    GrantManager& grants;
    Connection& connection;
    // Null if there are none.
    const Covers* covers;
};

// Accepts one client from the connection's control socket and answers it. Waits a second at most
// for a client that is slow.
void ServeControl(const ControlTarget& target);

}  // namespace android::sdcardfs
