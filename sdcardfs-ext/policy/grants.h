// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sdcard_policy.h>

#include "policy/packages_list.h"
#include "util/errno_or.h"

namespace android::sdcardfs {

Result<sdcard_grant> ParseGrantLevel(std::string_view name);
std::string_view GrantLevelName(sdcard_grant level);

struct ProductGrant {
    std::string package;
    sdcard_grant level;
    // A top-level folder of shared storage that the grant is limited to, or empty.
    std::string folder;
    size_t line = 0;

    bool operator==(const ProductGrant&) const = default;
};

// Parses lines of "PACKAGE LEVEL [FOLDER]". Any mistake is an error that names its line.
Result<std::vector<ProductGrant>> ParseProductGrants(std::string_view text);

// Anyone can install an app under a name that is free, so the levels that reach other apps' files
// are only for the system image.
inline bool Applies(const ProductGrant& grant, const Package& package) {
    return grant.level < SDCARD_GRANT_INSTALLER || package.trusted;
}

// A message with its line for each grant whose folder has none of `covers` on or in it.
std::vector<std::string> FindUncoveredGrants(const std::vector<ProductGrant>& grants,
                                             const std::vector<std::string>& covers);

}  // namespace android::sdcardfs
