// SPDX-License-Identifier: Apache-2.0

#include "app.h"

#include <grp.h>
#include <sys/mman.h>
#include <unistd.h>

namespace android::obb_launch {

using base::ErrnoError;

void PageInProgram() {
    if (mlockall(MCL_CURRENT) == 0) munlockall();
}

base::Result<void> BecomeApp(uid_t uid, gid_t gid) {
    if (setgroups(0, nullptr) != 0) return ErrnoError() << "--uid needs root: setgroups";
    if (setresgid(gid, gid, gid) != 0) return ErrnoError() << "setresgid " << gid;
    if (setresuid(uid, uid, uid) != 0) return ErrnoError() << "setresuid " << uid;
    return {};
}

}  // namespace android::obb_launch
