// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <android-base/result.h>

namespace android::obb_launch {

// Or a cold run would include reading this program and its libraries. It takes privilege, as
// dropping the caches does, so a refusal is no loss.
void PageInProgram();

// Takes this user and group, with no other groups.
base::Result<void> BecomeApp(uid_t uid, gid_t gid);

}  // namespace android::obb_launch
