// SPDX-License-Identifier: Apache-2.0

// The rules of sdcard_account.h, in the daemon's types.

#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>

#include <sdcard_account.h>

#include "policy/names.h"

namespace android::sdcardfs {

// The values are flags of struct sdcard_config.
enum class Layout : uint8_t {
    // The sdcard daemon's: everything is -u's and -g's.
    kPlain = 0,
    // sdcardfs's with derive_gid: by owner and group.
    kByGroup = SDCARD_BY_GROUP,
    // vold's from Android 11: by project, and apps own their directories.
    kByProject = SDCARD_BY_PROJECT,
};

struct Place {
    Tag tag = {};
    // Whether it is a package's directory itself, and whether it is in that directory's "cache".
    bool package_top = false;
    bool in_cache = false;

    // Whether a file can go from one to the other and keep its account.
    bool SameAccount(const Place& other) const;
};

// What is unset stays as the lower file system has made it.
struct Account {
    std::optional<uid_t> uid;
    std::optional<gid_t> gid;
    std::optional<mode_t> mode;
    std::optional<uint32_t> project;
    // FS_XFLAG_PROJINHERIT, for a directory.
    std::optional<bool> inherits_project;
    // A directory's, as an extended attribute. Empty for none.
    std::optional<std::string> default_acl;

    bool operator==(const Account&) const = default;
};

struct Occupant {
    std::string_view name;
    bool is_directory;
    // Of the package whose directory it is in, if that is installed.
    std::optional<uid_t> appid;
    // MediaProvider's uid, in a covered shared folder.
    std::optional<uid_t> stock_owner = {};
    // Who gives it its name, if callers see lower owners.
    std::optional<uid_t> maker = {};
};

Account AccountOf(Layout layout, const Place& place, const Occupant& file);

}  // namespace android::sdcardfs
