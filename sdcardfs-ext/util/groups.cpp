// SPDX-License-Identifier: Apache-2.0

#include "util/groups.h"

#include <algorithm>
#include <string>
#include <vector>

#include <android-base/file.h>
#include <android-base/strings.h>

namespace android::sdcardfs {
namespace {

// The kernel escapes line breaks in the thread's name, so it cannot forge a field.
std::vector<std::string> Field(const std::string& status, const std::string& name) {
    const size_t start = status.find("\n" + name + ":");
    if (start == std::string::npos) return {};
    return base::Split(status.substr(start, status.find('\n', start + 1) - start), " \t");
}

}  // namespace

bool HasGroup(pid_t tid, uid_t uid, gid_t group) {
    std::string status;
    if (!base::ReadFileToString("/proc/" + std::to_string(tid) + "/status", &status)) return false;
    // The last is the fsuid. It differs if the thread acts for another, or its id has been reused.
    const std::vector<std::string> uids = Field(status, "Uid");
    if (uids.empty() || uids.back() != std::to_string(uid)) return false;
    return std::ranges::count(Field(status, "Groups"), std::to_string(group)) != 0;
}

}  // namespace android::sdcardfs
