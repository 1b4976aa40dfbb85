// SPDX-License-Identifier: Apache-2.0

#include "policy/uid_grants.h"

#include <utility>

#include <android-base/file.h>

#include "policy/text_file.h"
#include "util/files.h"

namespace android::sdcardfs {
namespace {

constexpr std::string_view kMagic = "sdcardfs-ext-grants";
// Enough to know a shared uid by, and it bounds the file.
constexpr size_t kMaxPackages = 32;

Result<void> CheckHeader(const std::vector<std::string_view>& fields) {
    if (fields.size() != 2 || fields[0] != kMagic) {
        return Error() << "expected '" << kMagic << " VERSION'";
    }
    if (fields[1] != "1" && fields[1] != "2") {
        return Error() << "it has format " << fields[1] << ", and this release reads 1 and 2";
    }
    return {};
}

Result<void> AddGrant(const std::vector<std::string_view>& fields, const std::string& unstamped,
                      UidGrants* grants) {
    const std::optional<uint32_t> uid = ParseDecimal(fields[0]);
    if (!uid || !IsAppUid(*uid) || fields.size() < 2) {
        return Error() << "expected UID LEVEL [PACKAGE=STAMP...]";
    }
    UidGrant grant = {TRY(ParseGrantLevel(fields[1])), {}};
    for (size_t i = 2; i < fields.size(); i++) {
        const size_t equals = fields[i].find('=');
        grant.packages.emplace(fields[i].substr(0, equals), equals == std::string_view::npos
                                                                    ? unstamped
                                                                    : fields[i].substr(equals + 1));
    }
    if (!grants->emplace(*uid, std::move(grant)).second) return Error() << "a uid is repeated";
    return {};
}

void Adopt(UidGrant* grant, const Installations& now, bool same_installation) {
    for (const auto& [package, installation] : now) {
        if (!grant->packages.contains(package) && grant->packages.size() >= kMaxPackages) continue;
        std::string& stamp = grant->packages[package];
        if (same_installation) stamp = installation.stamp;
    }
}

}  // namespace

bool IsAppUid(uid_t uid) {
    const uid_t appid = uid % SDCARD_AID_USER_OFFSET;
    return appid >= SDCARD_AID_APP_START && appid <= SDCARD_AID_APP_END;
}

UidGrant MakeUidGrant(sdcard_grant level, const Installations& now) {
    UidGrant grant = {level, {}};
    Adopt(&grant, now, true);
    return grant;
}

Standing Review(UidGrant* grant, const Installations& now, const PackagesList& list,
                const std::string& last_list) {
    // A grant for a uid with no package is for nobody who comes later, but a revocation is.
    bool named = grant->packages.empty();
    bool same = named && now.empty() && list.warnings.empty();
    for (auto& [package, stamp] : grant->packages) {
        if (const auto found = now.find(package); found != now.end()) {
            named = true;
            same |= !stamp.empty() && (stamp == last_list || HasStamp(found->second, stamp));
        } else if (list.looks_whole) {
            stamp.clear();
        }
    }
    // Only apps with one signer can share a uid.
    if (named) Adopt(grant, now, same);
    if (same) return Standing::kInForce;
    return named || now.empty() || !list.warnings.empty() ? Standing::kLowersOnly
                                                          : Standing::kEnded;
}

Result<UidGrants> ParseUidGrants(std::string_view text, const std::string& unstamped) {
    UidGrants grants;
    bool started = false;
    TRY(ForEachLine(text, [&](const Line& line) {
        return std::exchange(started, true) ? AddGrant(line.fields, unstamped, &grants)
                                            : CheckHeader(line.fields);
    }));
    if (!started) return Error() << "it is empty";
    return grants;
}

std::string FormatUidGrants(const UidGrants& grants) {
    // An older release must still start on a device that has never stored a grant.
    std::string text = std::string(kMagic) + (grants.empty() ? " 1\n" : " 2\n");
    for (const auto& [uid, grant] : grants) {
        text += std::to_string(uid) + " " + std::string(GrantLevelName(grant.level));
        for (const auto& [package, stamp] : grant.packages) {
            text.append(" ").append(package).append("=").append(stamp);
        }
        text += "\n";
    }
    return text;
}

Result<UidGrants> LoadUidGrants(const std::string& path) {
    const auto text = ReadTextFile(path);
    if (!text.ok() && text.error().code() == ENOENT) return UidGrants();
    auto grants = ParseUidGrants(TRY(text), StampAsOf(path));
    // Going on without it could undo a revocation.
    if (!grants.ok()) return Error() << "mend or remove " << path << ": " << grants.error();
    return grants;
}

Result<void> SaveUidGrants(const std::string& path, const UidGrants& grants) {
    TRY(MakeDirectories(base::Dirname(path), 0700));
    return ReplaceFile(path, FormatUidGrants(grants));
}

}  // namespace android::sdcardfs
