// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/grants.h"
#include "tiers/tier.h"

namespace android::sdcardfs {

extern const char kUsage[];

struct Options {
    uid_t uid = 0;
    gid_t gid = 0;
    // SDCARD_MULTI_USER and the like.
    uint8_t view_flags = 0;
    bool unshared_obb = false;
    bool derive_gid = false;
    // The Android user that the source belongs to, unless it has a directory for each.
    uint32_t user = 0;
    std::string source;
    std::string label;
    // Empty for the views.
    std::string mount_point;
    std::string runtime_root = "/mnt/runtime";
    std::string packages_list = "/data/system/packages.list";
    std::string grants;
    std::string state_dir;
    std::string covers;
    std::string cover_root;
    sdcard_grant default_grant = SDCARD_GRANT_NONE;
    // If unset, the best that the kernel offers.
    std::optional<Tier> tier;
    bool foreground = false;
    bool help = false;
    bool version = false;

    bool per_uid() const { return !mount_point.empty(); }
    bool multi_user() const { return (view_flags & SDCARD_MULTI_USER) != 0; }
    bool shares_obb() const { return multi_user() && !unshared_obb && !per_uid(); }
};

// `arguments` starts with the program's name.
Result<Options> ParseOptions(std::vector<std::string> arguments);

}  // namespace android::sdcardfs
