// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

namespace android::sdcardfs {

// Whether thread `tid`, which acts as `uid`, has this supplementary group. False if /proc does not
// tell.
bool HasGroup(pid_t tid, uid_t uid, gid_t group);

}  // namespace android::sdcardfs
