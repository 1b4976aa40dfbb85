// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "daemon/connection.h"
#include "daemon/covers.h"
#include "daemon/rights.h"
#include "daemon/supervisor.h"

namespace android::sdcardfs {

// What sdcardctl's commands on one mount work with.
struct ControlTarget {
    const Options& options;
    const Supervisor& supervisor;
    const Volume& volume;
    Rights& rights;
    Connection& connection;
    // Null if there are none.
    const Covers* covers;
};

// Accepts one client from the connection's control socket and answers it. Waits a second at most
// for a client that is slow.
void ServeControl(const ControlTarget& target);

}  // namespace android::sdcardfs
