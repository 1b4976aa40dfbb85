// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "worker.h"

// The two usual ways to save a game so that a power cut leaves the old state or the new.
namespace android::fs_workload {

Result<void> SaveAtomically(Worker& w);

Result<void> PrepareDatabase(Worker& w);
Result<void> CommitToDatabase(Worker& w);

}  // namespace android::fs_workload
