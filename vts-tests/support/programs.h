// SPDX-License-Identifier: Apache-2.0

// The BPF programs, which all mounts on the machine share.

#pragma once

#include "support/process.h"

namespace android::sdcardfs::vts {

bool ProgramsAreLoaded();
// A product need not build the loader.
bool HaveLoader();
// Runs the loader with these options on our object.
Finished LoadPrograms(const Arguments& options = {});
// Removes the pins. The kernel detaches the programs a little later.
void UnpinPrograms();

// Why taking the programs away would do harm or could not be undone. Empty if it is safe.
std::string ObstacleToReloading();
// Replaces the loaded programs, if any, and fails the test if it cannot.
void ReloadPrograms(const Arguments& options = {});

}  // namespace android::sdcardfs::vts
