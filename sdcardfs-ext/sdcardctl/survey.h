// SPDX-License-Identifier: Apache-2.0

// The commands that can do without a MOUNT. They report a daemon that does not answer, and go on.

#pragma once

#include <json/json.h>

#include "util/mount_info.h"

namespace android::sdcardfs {

// One for each of our mounts in this namespace, without its covers and other copies.
Result<std::vector<MountInfo>> FindOurMounts();

// The daemon's status, and in "cover_paths" where this namespace has its covers.
Result<Json::Value> StatusOf(const MountInfo& mount);
// "mounts" has the status of each.
Json::Value StatusOfAll(const std::vector<MountInfo>& mounts);

// "ok", "checks", and the "status", "stats", "grants" and "refusals" that could be had.
Json::Value Examine(const MountInfo& mount);
// "ok" and "mounts", or if there are none "checks" with the reason.
Json::Value ExamineAll(const std::vector<MountInfo>& mounts);

}  // namespace android::sdcardfs
