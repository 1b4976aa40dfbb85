// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <json/json.h>

#include "util/mount_info.h"

namespace android::sdcardfs {

struct Answer {
    unique_fd socket;
    Json::Value reply;
};

// Sends `request` to the daemon of `mount`. The reply may have "error".
Result<Answer> Ask(const MountInfo& mount, const Json::Value& request);

// The whole reply, even if it comes in parts. Its "error" is a failure here.
Result<Json::Value> Query(const MountInfo& mount, Json::Value request);

}  // namespace android::sdcardfs
