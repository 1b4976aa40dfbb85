// SPDX-License-Identifier: Apache-2.0

#include "policy/packages_list.h"

#include <sdcard_policy.h>

#include "policy/text_file.h"

namespace android::sdcardfs {
namespace {

// See writePackageListLPrInternal() in the package manager's Settings.java.
constexpr size_t kDataDirField = 3;
constexpr size_t kInstallerField = 9;

std::string_view FieldOf(const Line& line, size_t field) {
    return field < line.fields.size() ? line.fields[field] : "";
}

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

    const std::string_view installer = FieldOf(line, kInstallerField);
    const Package package = {.appid = *uid % SDCARD_AID_USER_OFFSET,
                             .trusted = installer == "@system" || installer == "@product",
                             .data_dir = std::string(FieldOf(line, kDataDirField))};
    const auto [entry, added] = packages->emplace(line.fields[0], package);
    if (entry->second.appid != package.appid) {
        return Error() << entry->first << " already has app id " << entry->second.appid;
    }
    return {};
}

}  // namespace

Result<PackagesList> ParsePackagesList(std::string_view text) {
    PackagesList list;
    bool names_installers = false;
    TRY(ForEachLine(text, [&](const Line& line) -> Result<void> {
        names_installers |= !FieldOf(line, kInstallerField).empty();
        const auto added = AddPackage(line, &list.packages);
        if (added.ok()) return {};
        if (list.warnings.size() == kMaxSkippedLines) {
            return Error() << "more than " << kMaxSkippedLines << " bad lines; "
                           << list.warnings[0];
        }
        list.warnings.push_back("line " + std::to_string(line.number) +
                                " skipped: " + added.error().message());
        return {};
    }));
    if (list.packages.empty() && !list.warnings.empty()) {
        return Error() << "it has no good line; " << list.warnings[0];
    }
    if (!names_installers) {
        for (auto& [name, package] : list.packages) package.trusted = true;
    }
    list.looks_whole = !list.packages.empty() && list.warnings.empty() && text.ends_with('\n');
    return list;
}

}  // namespace android::sdcardfs
