// SPDX-License-Identifier: Apache-2.0

#include "daemon/privileges.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <span>

#include <sdcard_policy.h>

namespace android::sdcardfs {
namespace {

// AID_PACKAGE_INFO (1032) may read packages.list, and AID_READPROC (3009) a caller's groups. The
// other two are needed because chmod() clears the set-gid bit unless the caller is in the
// directory's group.
constexpr std::array<gid_t, 4> kGroups = {1032, 3009, SDCARD_AID_EXT_DATA_RW,
                                          SDCARD_AID_EXT_OBB_RW};

// The first three are for lower directories that apps own, as on Android 11 and later. Mounting and
// passthrough need CAP_SYS_ADMIN. Never CAP_SYS_RESOURCE, which would take apps' writes past quotas
// and into reserved blocks.
constexpr uint32_t kKept =
        1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_SYS_ADMIN;

// For finding a moved directory by its file handle. Containers lack it.
constexpr uint32_t kKeptIfHeld = 1U << CAP_DAC_READ_SEARCH;

uint32_t PermittedCapabilities() {
    __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
    __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};
    syscall(__NR_capget, &header, data);
    return data[0].permitted;
}

Result<void> Become(uid_t uid, gid_t gid, std::span<const gid_t> groups, uint32_t capabilities,
                    const char* names) {
    if (geteuid() != 0) return Error() << "must be started as root, to mount";
    if (prctl(PR_SET_KEEPCAPS, 1) != 0 || setgroups(groups.size(), groups.data()) != 0 ||
        setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0) {
        return ErrnoError() << "cannot become uid " << uid << " and gid " << gid;
    }

    __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
    __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {{capabilities, capabilities, 0}};
    if (syscall(__NR_capset, &header, data) != 0) {
        return ErrnoError() << "needs " << names;
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
        return ErrnoError() << "cannot give up new privileges";
    }
    return {};
}

}  // namespace

Result<void> DropPrivileges(uid_t uid, gid_t gid) {
    return Become(uid, gid, kGroups, kKept | (kKeptIfHeld & PermittedCapabilities()),
                  "CAP_SYS_ADMIN, CAP_CHOWN, CAP_DAC_OVERRIDE and CAP_FOWNER");
}

Result<void> DropProberPrivileges(uid_t uid) {
    // AID_NOBODY, so that no group of ours can pass for the caller's.
    constexpr gid_t kNobody = 9999;
    return Become(uid, kNobody, {}, 1U << CAP_SETUID, "CAP_SETUID");
}

}  // namespace android::sdcardfs
