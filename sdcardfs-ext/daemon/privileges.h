// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include "util/errno_or.h"

namespace android::sdcardfs {

// Becomes `uid` and `gid` with only the capabilities that serving needs. Call before starting a
// thread, and before the kernel takes our credentials for the lower files.
Result<void> DropPrivileges(uid_t uid, gid_t gid);

// The same for the prober, which keeps only CAP_SETUID.
Result<void> DropProberPrivileges(uid_t uid);

}  // namespace android::sdcardfs
