// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "util/errno_or.h"

namespace android::sdcardfs {

struct WatchedMount {
    std::string path;
    std::string source;
};

// A child that has the kernel drop a page or an entry may wait for a request, and not even SIGKILL
// ends that wait. If the supervisor and the serving process both die meanwhile, its copy of
// /dev/fuse keeps the connection from ending, and every caller hangs.
//
// This starts a process that then aborts the connections, and otherwise ends with the serving
// process. Call it there, before there are threads.
Result<void> StartWatchdog(pid_t supervisor, const std::vector<WatchedMount>& mounts);

}  // namespace android::sdcardfs
