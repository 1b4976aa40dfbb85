// SPDX-License-Identifier: Apache-2.0

#include "policy/grants.h"

#include <algorithm>
#include <climits>

#include <android-base/strings.h>

#include "policy/folder_name.h"
#include "policy/names.h"
#include "policy/text_file.h"
#include "util/unicode.h"

namespace android::sdcardfs {
namespace {

constexpr std::pair<std::string_view, sdcard_grant> kLevels[] = {
        {"none", SDCARD_GRANT_NONE},   {"read", SDCARD_GRANT_READ},
        {"write", SDCARD_GRANT_WRITE}, {"installer", SDCARD_GRANT_INSTALLER},
        {"full", SDCARD_GRANT_FULL},
};

Result<ProductGrant> ParseGrant(const Line& line) {
    const std::vector<std::string_view>& fields = line.fields;
    if (fields.size() < 2) return Error() << "expected PACKAGE LEVEL [FOLDER]";
    if (!IsPackageName(fields[0])) {
        return Error() << "'" << EscapeForTerminal(fields[0]) << "' is not a package name";
    }
    if (ParseDecimal(fields[0])) {
        return Error() << "'" << fields[0]
                       << "' is a uid; name its package, or use sdcardctl grant";
    }

    ProductGrant grant = {std::string(fields[0]), TRY(ParseGrantLevel(fields[1])), {}, line.number};
    if (fields.size() == 2) return grant;

    grant.folder = line.From(2);
    if (grant.folder.ends_with('/')) grant.folder.pop_back();
    if (grant.folder.empty() || grant.folder.size() > NAME_MAX ||
        grant.folder.find('/') != std::string::npos || grant.folder == "." ||
        grant.folder == ".." || base::EqualsIgnoreCase(grant.folder, "Android")) {
        return Error() << "'" << grant.folder << "' is not a top-level folder of shared storage";
    }
    TRY(CheckFolderSpelling(grant.folder));
    if (grant.level != SDCARD_GRANT_READ && grant.level != SDCARD_GRANT_WRITE) {
        return Error() << "a grant for a folder must be read or write";
    }
    return grant;
}

}  // namespace

Result<sdcard_grant> ParseGrantLevel(std::string_view name) {
    for (const auto& [level_name, level] : kLevels) {
        if (level_name == name) return level;
    }
    return Error() << "'" << EscapeForTerminal(name)
                   << "' is not one of none, read, write, installer and full";
}

std::string_view GrantLevelName(sdcard_grant level) {
    for (const auto& [name, named_level] : kLevels) {
        if (named_level == level) return name;
    }
    return "unset";
}

Result<std::vector<ProductGrant>> ParseProductGrants(std::string_view text) {
    std::vector<ProductGrant> grants;
    TRY(ForEachLine(text, [&](const Line& line) -> Result<void> {
        grants.push_back(TRY(ParseGrant(line)));
        return {};
    }));
    return grants;
}

std::vector<std::string> FindUncoveredGrants(const std::vector<ProductGrant>& grants,
                                             const std::vector<std::string>& covers) {
    std::vector<std::string> messages;
    for (const ProductGrant& grant : grants) {
        const auto reaches = [&](const std::string& cover) {
            const std::string top = WithoutAliases(cover.substr(0, cover.find('/')));
            return cover == "." || base::EqualsIgnoreCase(top, WithoutAliases(grant.folder));
        };
        if (grant.folder.empty() || std::ranges::any_of(covers, reaches)) continue;
        messages.push_back("line " + std::to_string(grant.line) + ": no cover is on or in '" +
                           grant.folder + "', so the grant does nothing");
    }
    return messages;
}

}  // namespace android::sdcardfs
