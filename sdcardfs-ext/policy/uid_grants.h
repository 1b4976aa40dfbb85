// SPDX-License-Identifier: Apache-2.0

// The grants that sdcardctl gives, and their stored form:
//
//     sdcardfs-ext-grants 1
//     UID LEVEL [PACKAGE...]

#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "policy/grants.h"
#include "policy/packages_list.h"

namespace android::sdcardfs {

struct UidGrant {
    sdcard_grant level;
    // The packages that had the uid when it was last seen. The grant ends when none of them has it
    // any more.
    std::set<std::string> packages;

    bool operator==(const UidGrant&) const = default;
};
using UidGrants = std::map<uid_t, UidGrant>;

bool IsAppUid(uid_t uid);
std::set<std::string> PackagesOf(uid_t uid, const Packages& packages);

// Drops the grants whose uid has been given up or has gone to another package.
UidGrants StillValid(const UidGrants& grants, const Packages& packages);

Result<UidGrants> ParseUidGrants(std::string_view text);
std::string FormatUidGrants(const UidGrants& grants);

// A missing file holds no grants.
Result<UidGrants> LoadUidGrants(const std::string& path);
// Atomic and durable. Creates the directory if need be.
Result<void> SaveUidGrants(const std::string& path, const UidGrants& grants);

}  // namespace android::sdcardfs
