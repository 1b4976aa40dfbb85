// SPDX-License-Identifier: Apache-2.0

#include "daemon/privileges.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace android::sdcardfs {
namespace {

// AID_PACKAGE_INFO, which may read packages.list.
constexpr gid_t kPackageInfoGroup = 1032;

// Apps own their lower directories on Android 11 and later; mounting and passthrough need the
// third. Never CAP_SYS_RESOURCE, which would take apps' writes past quotas and into reserved
// blocks.
constexpr uint32_t kKept = 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_SYS_ADMIN;

}  // namespace

Result<void> DropPrivileges(uid_t uid, gid_t gid) {
    if (geteuid() != 0) return Error() << "must be started as root, to mount";

    if (prctl(PR_SET_KEEPCAPS, 1) != 0 || setgroups(1, &kPackageInfoGroup) != 0 ||
        setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0) {
        return ErrnoError() << "cannot become uid " << uid << " and gid " << gid;
    }

    __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
    __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {{kKept, kKept, 0}};
    if (syscall(__NR_capset, &header, data) != 0) {
        return ErrnoError() << "needs CAP_SYS_ADMIN, CAP_DAC_OVERRIDE and CAP_FOWNER";
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
        return ErrnoError() << "cannot give up new privileges";
    }
    return {};
}

}  // namespace android::sdcardfs
