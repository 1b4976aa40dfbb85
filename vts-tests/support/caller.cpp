// SPDX-License-Identifier: Apache-2.0

#include "support/caller.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace android::sdcardfs::vts {
namespace {

// Not the C library's wrappers, which in glibc change every thread.
#ifdef __NR_setresuid32
constexpr long kSetUids = __NR_setresuid32;
constexpr long kSetGids = __NR_setresgid32;
constexpr long kSetGroups = __NR_setgroups32;
#else
constexpr long kSetUids = __NR_setresuid;
constexpr long kSetGids = __NR_setresgid;
constexpr long kSetGroups = __NR_setgroups;
#endif

// Going on under the wrong uid would make every later check meaningless.
void BecomeOrDie(uid_t uid, gid_t gid, const std::vector<gid_t>& groups) {
    if (Become(uid, gid, groups)) return;
    perror("cannot change uid");
    abort();
}

}  // namespace

// The saved uid stays 0, so that the thread can become root again.
bool Become(uid_t uid, gid_t gid, const std::vector<gid_t>& groups) {
    return syscall(kSetUids, kRoot, kRoot, kRoot) == 0 &&
           syscall(kSetGroups, groups.size(), groups.data()) == 0 &&
           syscall(kSetGids, gid, gid, gid) == 0 && syscall(kSetUids, uid, uid, kRoot) == 0;
}

As::As(uid_t uid, const std::vector<gid_t>& groups)
    : uid_(geteuid()), gid_(getegid()), groups_(getgroups(0, nullptr)) {
    groups_.resize(getgroups(static_cast<int>(groups_.size()), groups_.data()));
    BecomeOrDie(uid, uid, groups);
}

As::~As() {
    BecomeOrDie(uid_, gid_, groups_);
}

}  // namespace android::sdcardfs::vts
