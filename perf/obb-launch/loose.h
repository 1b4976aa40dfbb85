// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>
#include <string>
#include <vector>

#include <android-base/result.h>

#include "asset.h"

// The layout of an unpacked OBB: DIR/manifest, and the assets under DIR/files, where no name can
// collide with it.
namespace android::obb_launch {

std::string LooseRoot(const std::string& dir);
std::string LoosePath(const std::string& dir, const Asset& asset);

base::Result<void> WriteManifest(const std::string& dir, std::span<const Asset> assets);

struct Loose {
    // Each asset fills the file of its name below this.
    std::string root;
    std::vector<Asset> assets;
};

// Lists and stats the whole tree, which must agree with its manifest. In a folder with no manifest
// of ours, each regular file is an asset.
base::Result<Loose> ScanLoose(const std::string& dir);

}  // namespace android::obb_launch
