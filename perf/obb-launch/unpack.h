// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>

#include <android-base/result.h>

namespace android::obb_launch {

// Writes an OBB's assets into `dir`, which must be absent or empty, as regular files whatever
// their type in the archive. A failure leaves `dir` as it was.
base::Result<void> Unpack(const std::string& obb_path, const std::string& dir);

}  // namespace android::obb_launch
