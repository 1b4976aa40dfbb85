// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <vector>

#include <android-base/result.h>

#include "asset.h"
#include "file.h"

namespace android::obb_launch {

// An open OBB in zip format, and its directory.
struct Obb {
    static base::Result<Obb> Open(const std::string& path);

    File file;
    // Sorted by name, without directory entries, and never empty. The names are not trusted.
    std::vector<Asset> assets;
};

}  // namespace android::obb_launch
