// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tiers/fuse.h"

namespace android::sdcardfs {

// For a session whose user data is a FileSystem.
const fuse_lowlevel_ops& Operations();

}  // namespace android::sdcardfs
