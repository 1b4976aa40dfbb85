// SPDX-License-Identifier: Apache-2.0

#include "media_store.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <initializer_list>
#include <utility>
#include <vector>

#include <android-base/parseint.h>
#include <android-base/strings.h>

namespace android::mediaprovider_model {
namespace {

using base::EqualsIgnoreCase;

constexpr uid_t kRootUid = 0;
constexpr uid_t kSystemUid = 1000;
constexpr uid_t kShellUid = 2000;
constexpr uid_t kFirstAppId = 10000;
constexpr uid_t kFirstIsolatedId = 90000;
constexpr uid_t kUidsPerUser = 100000;

bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(names, [&](auto other) { return EqualsIgnoreCase(name, other); });
}

bool TakesAnyFile(std::string_view folder) {
    return IsOneOf(folder, {"Download", "Documents"});
}

bool TakesAudio(std::string_view folder) {
    return IsOneOf(folder, {"Alarms", "Audiobooks", "Music", "Notifications", "Podcasts",
                            "Recordings", "Ringtones"});
}

bool TakesImages(std::string_view folder) {
    return IsOneOf(folder, {"DCIM", "Pictures"});
}

bool TakesVideo(std::string_view folder) {
    return TakesImages(folder) || EqualsIgnoreCase(folder, "Movies");
}

bool IsMediaFolder(std::string_view folder) {
    return TakesAudio(folder) || TakesVideo(folder);
}

bool IsStandardFolder(std::string_view folder) {
    return TakesAnyFile(folder) || IsMediaFolder(folder);
}

// Knows only the commonest extensions.
bool IsMediaFor(std::string_view folder, std::string_view path) {
    const std::string_view type = path.substr(path.rfind('.') + 1);
    return (TakesAudio(folder) && IsOneOf(type, {"mp3", "m4a", "ogg", "flac", "wav"})) ||
           (TakesImages(folder) && IsOneOf(type, {"jpg", "jpeg", "png", "gif", "webp", "heic"})) ||
           (TakesVideo(folder) && IsOneOf(type, {"mp4", "mkv", "webm", "3gp"}));
}

bool MayMoveInto(std::string_view folder, std::string_view path) {
    return !IsMediaFolder(folder) || IsMediaFor(folder, path);
}

bool FatForbids(std::string_view path) {
    return std::ranges::any_of(path, [](unsigned char c) {
        return c < ' ' || std::string_view("\"*:<>?\\|\x7f").find(c) != std::string_view::npos;
    });
}

}  // namespace

// A path within one user's storage.
struct MediaStore::Place {
    // 0 for the user's own directory, and -1 for the one that holds the users.
    int depth = 0;
    std::array<std::string_view, 3> names;

    bool IsIn(std::initializer_list<std::string_view> areas) const {
        return EqualsIgnoreCase(names[0], "Android") && IsOneOf(names[1], areas);
    }
    bool IsPrivate() const { return depth > 2 && IsIn({"data", "obb"}); }
};

MediaStore::Place MediaStore::PlaceOf(std::string_view path) const {
    Place place;
    place.depth = removable_ ? 0 : -1;
    while (!path.empty()) {
        const std::string_view name = path.substr(1, path.find('/', 1) - 1);
        if (place.depth >= 0 && place.depth < 3) place.names[place.depth] = name;
        ++place.depth;
        path.remove_prefix(name.size() + 1);
    }
    return place;
}

int MediaStore::Configure(std::string_view key, const std::string& value) {
    static const std::map<std::string, Class> kClasses = {
            {"scoped", Class::kScoped},
            {"all-files", Class::kAllFiles},
            {"legacy-write", Class::kLegacyWrite},
            {"legacy-read", Class::kLegacyRead},
            {"legacy-none", Class::kLegacyNone},
            {"installer", Class::kInstaller},
            {"unknown", Class::kUnknown},
    };
    const std::lock_guard lock(mutex_);
    uid_t id = 0;
    if (base::ConsumePrefix(&key, "package.")) {
        if (!base::ParseUint(value, &id, kUidsPerUser - 1)) return EINVAL;
        app_ids_[std::string(key)] = id;
        return 0;
    }
    const auto found = kClasses.find(value);
    if (found == kClasses.end() || !base::ParseUint(std::string(key), &id)) return EINVAL;
    classes_[id] = found->second;
    return 0;
}

MediaStore::Class MediaStore::ClassOf(uid_t uid) const {
    if (uid == kRootUid || uid == kShellUid) return Class::kUnchecked;
    const std::lock_guard lock(mutex_);
    if (const auto set = classes_.find(uid); set != classes_.end()) return set->second;
    if (uid == own_uid_) return Class::kUnchecked;
    const uid_t app_id = uid % kUidsPerUser;
    if (app_id == kSystemUid) return Class::kAllFiles;
    return app_id < kFirstAppId || app_id >= kFirstIsolatedId ? Class::kUnknown : Class::kScoped;
}

bool MediaStore::HasPackageAccess(uid_t uid, const Place& place) const {
    if (!place.IsIn({"data", "obb", "media"})) return false;
    if (place.IsIn({"obb"}) && ClassOf(uid) == Class::kInstaller) return true;
    const std::lock_guard lock(mutex_);
    const auto package = app_ids_.find(std::string(place.names[2]));
    return package != app_ids_.end() && package->second == uid % kUidsPerUser;
}

MediaStore::Standing MediaStore::StandingOf(uid_t uid, const Place& place, bool for_write) const {
    const Class caller = ClassOf(uid);
    if (caller == Class::kUnknown) return Standing::kThrows;
    if (caller == Class::kUnchecked || HasPackageAccess(uid, place)) return Standing::kAllowed;
    if (place.IsPrivate()) return Standing::kOtherPackage;
    switch (caller) {
        case Class::kAllFiles:
        case Class::kLegacyWrite:
            return Standing::kAllowed;
        case Class::kLegacyRead:
            return for_write ? Standing::kLegacyRefused : Standing::kAllowed;
        case Class::kLegacyNone:
            return Standing::kLegacyRefused;
        default:
            return Standing::kScoped;
    }
}

bool MediaStore::MayEnterPackage(uid_t uid, const std::string& path) const {
    return StandingOf(uid, PlaceOf(path), false) == Standing::kAllowed;
}

int MediaStore::MayUseDirectory(uid_t uid, const std::string& path, DirectoryUse use) const {
    const Place place = PlaceOf(path);
    const Standing standing = StandingOf(uid, place, use != DirectoryUse::kRead);
    if (standing == Standing::kThrows) return EFAULT;
    if (place.depth < 0 && uid != kRootUid && uid != kShellUid) return EPERM;
    if (standing == Standing::kOtherPackage) return ENOENT;
    if (standing == Standing::kAllowed) return 0;
    if (standing == Standing::kLegacyRefused || place.IsIn({"data", "obb"})) return EACCES;
    if (use == DirectoryUse::kRead || place.depth > 1) return 0;
    if (place.depth == 0 && removable_) return EPERM;
    return use != DirectoryUse::kDelete && IsStandardFolder(place.names[0]) ? 0 : EACCES;
}

int MediaStore::MayOpen(uid_t uid, const std::string& path, bool for_write) const {
    const Standing standing = StandingOf(uid, PlaceOf(path), for_write);
    if (standing == Standing::kThrows) return EFAULT;
    if (standing == Standing::kOtherPackage) return ENOENT;
    if (standing == Standing::kAllowed) return 0;
    return standing == Standing::kScoped && Owns(uid, path) ? 0 : EACCES;
}

int MediaStore::MayCreate(uid_t uid, const std::string& path) const {
    if (uid == kRootUid) return 0;
    const Place place = PlaceOf(path);
    const Standing standing = StandingOf(uid, place, true);
    if (standing == Standing::kThrows) return EFAULT;
    if (standing == Standing::kOtherPackage) return ENOENT;
    if (FatForbids(path) || standing == Standing::kLegacyRefused) return EPERM;
    if (standing == Standing::kAllowed) return 0;
    if (OwnerOf(path)) return EEXIST;
    const std::string_view folder = place.depth > 1 ? place.names[0] : "";
    return TakesAnyFile(folder) || IsMediaFor(folder, path) ? 0 : EPERM;
}

int MediaStore::MayUnlink(uid_t uid, const std::string& path) const {
    const Standing standing = StandingOf(uid, PlaceOf(path), true);
    if (standing == Standing::kThrows) return EFAULT;
    if (standing == Standing::kLegacyRefused) return EPERM;
    if (standing == Standing::kAllowed) return 0;
    return standing == Standing::kScoped && Owns(uid, path) ? 0 : ENOENT;
}

int MediaStore::MayRename(uid_t uid, const std::string& from, const std::string& to,
                          bool is_directory) const {
    const Place source = PlaceOf(from);
    const Place target = PlaceOf(to);
    if (!removable_ && source.depth == 1 && EqualsIgnoreCase(source.names[0], "Android")) {
        return EACCES;
    }
    if (uid == kRootUid) return 0;

    const std::array standings = {StandingOf(uid, source, true), StandingOf(uid, target, true)};
    const auto count = [&](Standing standing) { return std::ranges::count(standings, standing); };
    if (count(Standing::kThrows) > 0) return EFAULT;
    if (count(Standing::kOtherPackage) > 0) return EACCES;
    if (FatForbids(to)) return EPERM;
    if (count(Standing::kAllowed) == 2) return 0;
    if (count(Standing::kLegacyRefused) > 0) return EACCES;

    if (source.depth < 1 || target.depth <= 1 ||
        (source.depth == 1 && IsStandardFolder(source.names[0])) ||
        (source.depth == 2 && source.IsIn({"media"})) ||
        (EqualsIgnoreCase(target.names[0], "Android") &&
         (target.depth <= 3 || !target.IsIn({"media"})))) {
        return EPERM;
    }
    if (is_directory) return MayMoveContents(uid, from, target) ? 0 : EPERM;
    const bool owns_both = Owns(uid, from) && OwnerOf(to).value_or(uid) == uid;
    return owns_both && MayMoveInto(target.names[0], to) ? 0 : EPERM;
}

bool MediaStore::MayMoveContents(uid_t uid, const std::string& from, const Place& to) const {
    const std::lock_guard lock(mutex_);
    // '0' follows '/'.
    return std::all_of(owners_.lower_bound(from + "/"), owners_.lower_bound(from + "0"),
                       [&](const auto& row) {
                           return row.second == uid && MayMoveInto(to.names[0], row.first);
                       });
}

bool MediaStore::ListsEveryFile(uid_t uid, const std::string& path) const {
    return StandingOf(uid, PlaceOf(path), false) == Standing::kAllowed;
}

std::optional<uid_t> MediaStore::OwnerOf(const std::string& path) const {
    const std::lock_guard lock(mutex_);
    const auto row = owners_.find(path);
    return row == owners_.end() ? std::nullopt : std::optional(row->second);
}

bool MediaStore::Owns(uid_t uid, const std::string& path) const {
    return OwnerOf(path) == uid;
}

void MediaStore::Created(uid_t uid, const std::string& path) {
    if (uid == kRootUid || PlaceOf(path).IsPrivate()) return;
    const std::lock_guard lock(mutex_);
    owners_[path] = uid;
}

void MediaStore::Unlinked(const std::string& path) {
    const std::lock_guard lock(mutex_);
    owners_.erase(path);
}

void MediaStore::Renamed(const std::string& from, const std::string& to) {
    const std::lock_guard lock(mutex_);
    const auto first = owners_.lower_bound(from + "/");
    const auto last = owners_.lower_bound(from + "0");
    std::vector<std::pair<std::string, uid_t>> moved(first, last);
    owners_.erase(first, last);
    if (const auto row = owners_.extract(from)) moved.emplace_back(from, row.mapped());
    owners_.erase(to);
    for (const auto& [path, owner] : moved) owners_[to + path.substr(from.size())] = owner;
}

}  // namespace android::mediaprovider_model
