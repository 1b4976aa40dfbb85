// SPDX-License-Identifier: Apache-2.0

#include "policy/packages_list.h"

#include <sdcard_policy.h>

#include "policy/text_file.h"

namespace android::sdcardfs {
namespace {

// APEX modules and SDK libraries are listed with an id of -1, signed or not.
bool RunsNoCode(std::string_view id) {
    return id == "-1" || id == "4294967295";
}

Result<void> AddPackage(const Line& line, Packages* packages) {
    if (!IsPackageName(line.fields[0])) return Error() << "the first field is not a package name";
    if (line.fields.size() < 2) return Error() << "the app id is missing";

    if (RunsNoCode(line.fields[1])) return {};
    const std::optional<uint32_t> uid = ParseDecimal(line.fields[1]);
    if (!uid) return Error() << "the app id is not a decimal number";

    const uint32_t appid = *uid % SDCARD_AID_USER_OFFSET;
    const auto [entry, added] = packages->emplace(line.fields[0], appid);
    if (entry->second != appid) {
        return Error() << entry->first << " already has app id " << entry->second;
    }
    return {};
}

}  // namespace

PackagesList ParsePackagesList(std::string_view text) {
    PackagesList list;
    for (const Line& line : SplitLines(text)) {
        if (const auto added = AddPackage(line, &list.packages); !added.ok()) {
            list.warnings.push_back("line " + std::to_string(line.number) +
                                    " skipped: " + added.error().message());
        }
    }
    return list;
}

}  // namespace android::sdcardfs
