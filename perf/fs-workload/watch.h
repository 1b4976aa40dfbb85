// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <chrono>
#include <vector>

#include <android-base/result.h>

namespace android::fs_workload {

struct Watched {
    // As a shell would give it.
    int status = 0;
    std::chrono::nanoseconds command_cpu{};
    std::chrono::nanoseconds daemon_cpu{};
    // The most that the daemons used in any tenth of a second, in per cent of one CPU.
    double daemon_peak = 0;
};

// Runs `argv` to its end, and meanwhile follows the CPU time of the processes `daemons`.
base::Result<Watched> Watch(char* const* argv, const std::vector<pid_t>& daemons);

}  // namespace android::fs_workload
