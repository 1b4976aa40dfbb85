// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fs/tier.h"
#include "policy/grants.h"

namespace android::sdcardfs {

extern const char kUsage[];

struct Options {
    uid_t uid = 0;
    gid_t gid = 0;
    // The source has a directory for each Android user. If not, it belongs to `user`.
    bool multi_user = false;
    uint32_t user = 0;
    std::string source;
    std::string label;
    std::string mount_point;
    std::string packages_list = "/data/system/packages.list";
    std::string grants;
    sdcard_grant default_grant = SDCARD_GRANT_NONE;
    // The best that can be had, if unset.
    std::optional<Tier> tier;
    bool foreground = false;
    bool help = false;
};

// `arguments` starts with the program's name.
Result<Options> ParseOptions(std::vector<std::string> arguments);

}  // namespace android::sdcardfs
