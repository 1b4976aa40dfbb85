// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sdcard_policy.h>

#include "util/errno_or.h"

namespace android::sdcardfs {

Result<sdcard_grant> ParseGrantLevel(std::string_view name);
std::string_view GrantLevelName(sdcard_grant level);

struct ProductGrant {
    std::string package;
    sdcard_grant level;
    // A top-level folder of shared storage that the grant is limited to, or empty.
    std::string folder;

    bool operator==(const ProductGrant&) const = default;
};

// Parses lines of "PACKAGE LEVEL [FOLDER]". Any mistake is an error that names its line.
Result<std::vector<ProductGrant>> ParseProductGrants(std::string_view text);

}  // namespace android::sdcardfs
