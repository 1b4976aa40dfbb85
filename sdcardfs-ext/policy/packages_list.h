// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "util/errno_or.h"

namespace android::sdcardfs {

struct Package {
    uint32_t appid;
    // Whether the list says that it is on the system image, or says that of no package.
    bool trusted = true;
    std::string data_dir = {};

    bool operator==(const Package&) const = default;
};
using Packages = std::map<std::string, Package, std::less<>>;

inline constexpr size_t kMaxSkippedLines = 100;

struct PackagesList {
    Packages packages;
    // One for each line that was skipped, with its number.
    std::vector<std::string> warnings;
    // Whether nothing shows that lines were lost, so that a missing package has been removed.
    bool looks_whole = false;
};

// Reads every generation of /data/system/packages.list. Only the first two fields are required.
// Fails for a text that is past a limit, or is no such list at all.
Result<PackagesList> ParsePackagesList(std::string_view text);

}  // namespace android::sdcardfs
