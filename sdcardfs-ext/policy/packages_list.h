// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace android::sdcardfs {

// App ids by package name.
using Packages = std::map<std::string, uint32_t, std::less<>>;

struct PackagesList {
    Packages packages;
    // One for each line that was skipped, with its number.
    std::vector<std::string> warnings;
};

// Reads every generation of /data/system/packages.list: only the first two fields matter.
PackagesList ParsePackagesList(std::string_view text);

}  // namespace android::sdcardfs
