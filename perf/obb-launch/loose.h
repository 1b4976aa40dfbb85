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

// Reads the manifest, then lists and stats the whole tree, which must agree with it. The assets
// come in the order written, each filling a file of its own.
base::Result<std::vector<Asset>> ScanLoose(const std::string& dir);

}  // namespace android::obb_launch
