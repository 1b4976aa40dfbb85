// SPDX-License-Identifier: Apache-2.0

#include "policy/uid_grants.h"

#include <algorithm>

#include <android-base/file.h>

#include "policy/text_file.h"
#include "util/files.h"

namespace android::sdcardfs {
namespace {

constexpr std::string_view kMagic = "sdcardfs-ext-grants";
constexpr std::string_view kVersion = "1";

Result<void> AddGrant(const std::vector<std::string_view>& fields, UidGrants* grants) {
    const std::optional<uint32_t> uid = ParseDecimal(fields[0]);
    if (!uid || !IsAppUid(*uid) || fields.size() < 2) {
        return Error() << "expected UID LEVEL [PACKAGE...]";
    }
    UidGrant grant = {TRY(ParseGrantLevel(fields[1])), {}};
    for (size_t i = 2; i < fields.size(); i++) grant.packages.emplace(fields[i]);
    if (!grants->emplace(*uid, std::move(grant)).second) return Error() << "a uid is repeated";
    return {};
}

}  // namespace

bool IsAppUid(uid_t uid) {
    const uid_t appid = uid % SDCARD_AID_USER_OFFSET;
    return appid >= SDCARD_AID_APP_START && appid <= SDCARD_AID_APP_END;
}

std::set<std::string> PackagesOf(uid_t uid, const Packages& packages) {
    std::set<std::string> found;
    for (const auto& [package, appid] : packages) {
        if (appid == uid % SDCARD_AID_USER_OFFSET) found.insert(package);
    }
    return found;
}

UidGrants StillValid(const UidGrants& grants, const Packages& packages) {
    UidGrants valid;
    for (const auto& [uid, grant] : grants) {
        std::set<std::string> now = PackagesOf(uid, packages);
        const auto remains = [&now](const std::string& package) { return now.contains(package); };
        if (now == grant.packages || std::ranges::any_of(grant.packages, remains)) {
            valid[uid] = {grant.level, std::move(now)};
        }
    }
    return valid;
}

Result<UidGrants> ParseUidGrants(std::string_view text) {
    const std::vector<Line> lines = SplitLines(text);
    if (lines.empty() || lines[0].fields.size() != 2 || lines[0].fields[0] != kMagic) {
        return Error() << "it does not start with '" << kMagic << " VERSION'";
    }
    if (lines[0].fields[1] != kVersion) {
        return Error() << "it has format " << lines[0].fields[1] << ", and this release reads "
                       << kVersion;
    }
    UidGrants grants;
    for (size_t i = 1; i < lines.size(); i++) {
        if (const auto added = AddGrant(lines[i].fields, &grants); !added.ok()) {
            return Error() << "line " << lines[i].number << ": " << added.error();
        }
    }
    return grants;
}

std::string FormatUidGrants(const UidGrants& grants) {
    std::string text = std::string(kMagic) + " " + std::string(kVersion) + "\n";
    for (const auto& [uid, grant] : grants) {
        text += std::to_string(uid) + " " + std::string(GrantLevelName(grant.level));
        for (const std::string& package : grant.packages) text += " " + package;
        text += "\n";
    }
    return text;
}

Result<UidGrants> LoadUidGrants(const std::string& path) {
    const auto text = ReadTextFile(path);
    if (!text.ok() && text.error().code() == ENOENT) return UidGrants();
    auto grants = ParseUidGrants(TRY(text));
    // Going on without it could undo a revocation.
    if (!grants.ok()) return Error() << "mend or remove " << path << ": " << grants.error();
    return grants;
}

Result<void> SaveUidGrants(const std::string& path, const UidGrants& grants) {
    TRY(MakeDirectories(base::Dirname(path), 0700));
    return ReplaceFile(path, FormatUidGrants(grants));
}

}  // namespace android::sdcardfs
