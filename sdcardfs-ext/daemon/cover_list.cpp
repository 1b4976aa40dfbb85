// SPDX-License-Identifier: Apache-2.0

#include "daemon/cover_list.h"

#include <climits>

#include <android-base/strings.h>

#include "policy/folder_name.h"
#include "policy/names.h"
#include "policy/text_file.h"

namespace android::sdcardfs {
namespace {

// MediaProvider redacts and transcodes files in these, which it cannot do under a cover.
constexpr const char* kMediaFolders[] = {
        "Alarms",   "Android/media", "Audiobooks", "DCIM",          "Documents",
        "Download", "Movies",        "Music",      "Notifications", "Pictures",
        "Podcasts", "Recordings",    "Ringtones",  "Screenshots",
};

// Each is a mount in every app's namespace.
constexpr size_t kMaxCovers = 1000;

bool Overlap(const std::string& a, const std::string& b) {
    return base::StartsWithIgnoreCase(a + "/", b + "/") ||
           base::StartsWithIgnoreCase(b + "/", a + "/");
}

Result<std::string> ParseFolder(const Line& line, const std::vector<std::string>& earlier) {
    if (earlier.size() == kMaxCovers) return Error() << "more than " << kMaxCovers << " covers";
    std::string folder(line.From(0));
    while (folder.size() > 1 && folder.back() == '/') folder.pop_back();

    for (const std::string& other : earlier) {
        if (folder == "." || other == "." || Overlap(folder, other)) {
            return Error() << "'" << folder << "' overlaps '" << other << "'";
        }
    }
    if (folder == ".") return folder;

    for (const std::string& name : base::Split(folder, "/")) {
        if (name.empty() || name.size() > NAME_MAX || name == "." || name == "..") {
            return Error() << "'" << folder << "' is not a plain path below a user's storage";
        }
    }
    TRY(CheckFolderSpelling(folder));
    for (const char* mount : {"sdcard/", "mnt/sdcard/", "storage/emulated/", "storage/self/"}) {
        if (base::StartsWithIgnoreCase(folder, mount)) {
            return Error() << "'" << folder << "': write it from the top of the user's storage";
        }
    }
    for (const char* media : kMediaFolders) {
        if (Overlap(WithoutAliases(folder), media)) {
            return Error() << "'" << folder << "' would take " << media << " out of scoped storage";
        }
    }
    return folder;
}

}  // namespace

Result<std::vector<std::string>> ParseCovers(std::string_view text) {
    std::vector<std::string> folders;
    TRY(ForEachLine(text, [&](const Line& line) -> Result<void> {
        folders.push_back(TRY(ParseFolder(line, folders)));
        return {};
    }));
    return folders;
}

ProbeSite ProbeSiteOf(const std::string& folder) {
    for (const char* packages : {"Android/data", "Android/obb"}) {
        if (Overlap(WithoutAliases(folder), packages)) return {packages, packages, true};
    }
    return {folder.substr(0, folder.find('/')), folder, false};
}

}  // namespace android::sdcardfs
