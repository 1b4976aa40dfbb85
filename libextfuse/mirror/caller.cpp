// SPDX-License-Identifier: Apache-2.0

// Who makes a request, and acting as them.

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include <android-base/logging.h>

#include "request.h"
#include "thread_ids.h"

namespace android::extfuse {
namespace {

// The C library's calls would change every thread.
void SetThreadGroups(std::span<const gid_t> groups) {
    if (syscall(__NR_setgroups, groups.size(), groups.data()) != 0) PLOG(FATAL) << "setgroups";
}

void UseCapabilities(bool use) {
    __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
    __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(__NR_capget, &header, sets) != 0) PLOG(FATAL) << "capget";
    for (auto& set : sets) set.effective = use ? set.permitted : 0;
    if (syscall(__NR_capset, &header, sets) != 0) PLOG(FATAL) << "capset";
}

}  // namespace

Caller::Caller(fuse_req* request)
    : uid(fuse_req_ctx(request)->uid),
      gid(fuse_req_ctx(request)->gid),
      pid(fuse_req_ctx(request)->pid),
      request_(request) {}

// None if they cannot be read.
const std::vector<gid_t>& Caller::Groups() const {
    for (std::vector<gid_t> groups(32); !groups_;) {
        const size_t room = groups.size();
        groups.resize(std::max(fuse_req_getgroups(request_, room, groups.data()), 0));
        if (groups.size() <= room) groups_ = groups;
    }
    return *groups_;
}

bool Caller::InGroup(gid_t group) const {
    return gid == group || std::ranges::count(Groups(), group) > 0;
}

int Caller::Attempt(const std::function<int()>& action) const {
    if (uid == 0) return action();

    const ThreadIds ids(uid, gid);
    // A group can take rights away too, so it will not do to try without them first.
    const std::vector<gid_t>& groups = Groups();
    if (!groups.empty()) SetThreadGroups(groups);
    UseCapabilities(false);
    const int error = action();
    UseCapabilities(true);
    if (!groups.empty()) SetThreadGroups({});
    return error;
}

}  // namespace android::extfuse
