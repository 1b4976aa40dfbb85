// SPDX-License-Identifier: Apache-2.0

// Who makes a request, and acting as them.

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <map>
#include <mutex>
#include <span>
#include <tuple>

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

bool MaySetGroups(pid_t thread) {
    __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3, .pid = thread};
    __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    return syscall(__NR_capget, &header, sets) != 0 ||
           (sets[CAP_TO_INDEX(CAP_SETGID)].permitted & CAP_TO_MASK(CAP_SETGID)) != 0;
}

// None if they cannot be read.
std::vector<gid_t> ReadGroups(fuse_req* request) {
    std::vector<gid_t> groups(32);
    while (true) {
        const size_t room = groups.size();
        groups.resize(std::max(fuse_req_getgroups(request, room, groups.data()), 0));
        if (groups.size() <= room) return groups;
    }
}

}  // namespace

Caller::Caller(fuse_req* request)
    : uid(fuse_req_ctx(request)->uid),
      gid(fuse_req_ctx(request)->gid),
      pid(fuse_req_ctx(request)->pid),
      request_(request) {}

// Reading them costs as much as two requests. Only a thread with CAP_SETGID can change them, so
// those of any other are remembered for a moment.
const std::vector<gid_t>& Caller::Groups() const {
    using Clock = std::chrono::steady_clock;
    static std::mutex mutex;
    static std::map<std::tuple<pid_t, uid_t, gid_t>, std::vector<gid_t>> known;
    static Clock::time_point expiry;

    if (groups_) return *groups_;
    if (MaySetGroups(pid)) return groups_.emplace(ReadGroups(request_));

    const std::lock_guard lock(mutex);
    if (const auto now = Clock::now(); now >= expiry) {
        known.clear();
        expiry = now + std::chrono::seconds(1);
    }
    const auto [entry, is_new] = known.try_emplace({pid, uid, gid});
    if (is_new) entry->second = ReadGroups(request_);
    return groups_.emplace(entry->second);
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
