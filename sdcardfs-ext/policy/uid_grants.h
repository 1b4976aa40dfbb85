// SPDX-License-Identifier: Apache-2.0

// The grants that sdcardctl gives, and their stored form:
//
//     sdcardfs-ext-grants 2
//     UID LEVEL [PACKAGE=STAMP...]
//
// Format 1 has no stamps.

#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <string_view>

#include "policy/grants.h"
#include "policy/installation.h"

namespace android::sdcardfs {

struct UidGrant {
    sdcard_grant level;
    // The packages that it was given to, each with its installation's stamp. That is empty once the
    // installation is known to have ended.
    std::map<std::string, std::string> packages;

    bool operator==(const UidGrant&) const = default;
};
using UidGrants = std::map<uid_t, UidGrant>;

bool IsAppUid(uid_t uid);

// By package name, for those that have one uid.
using Installations = std::map<std::string, Installation>;

UidGrant MakeUidGrant(sdcard_grant level, const Installations& now);

enum class Standing : uint8_t {
    kInForce,
    // The uid may belong to another installation by now.
    kLowersOnly,
    // The uid belongs to other packages.
    kEnded,
};

// Judges `grant` by a list of packages, and brings its stamps up to date. It forgets nothing, since
// any list may turn out to have been half written. `last_list` is the stamp of the list before this
// one, or empty if changes in between may have been missed.
Standing Review(UidGrant* grant, const Installations& now, const PackagesList& list,
                const std::string& last_list);

// The packages of format 1 get `unstamped`.
Result<UidGrants> ParseUidGrants(std::string_view text, const std::string& unstamped = "");
std::string FormatUidGrants(const UidGrants& grants);

// A missing file holds no grants.
Result<UidGrants> LoadUidGrants(const std::string& path);
// See ReplaceFile(). Creates the directory if need be.
Result<void> SaveUidGrants(const std::string& path, const UidGrants& grants);

}  // namespace android::sdcardfs
