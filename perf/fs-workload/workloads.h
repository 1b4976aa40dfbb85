// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>

#include "worker.h"

namespace android::fs_workload {

struct Workload {
    const char* name;
    // What one counted operation is.
    const char* operation;
    // Fills the empty directory with what `run` expects.
    Result<void> (*prepare)(Worker&);
    // Called by each thread.
    Result<void> (*run)(Worker&);
    bool threaded;
};

std::span<const Workload> Workloads();

}  // namespace android::fs_workload
