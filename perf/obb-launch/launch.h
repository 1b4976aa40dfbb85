// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <stdint.h>

#include <string>
#include <vector>

#include <android-base/result.h>

#include "asset_reader.h"
#include "renamer.h"

namespace android::obb_launch {

struct Step {
    // Into the assets, sorted by name.
    size_t index;
    ReadPath path;
};

// Each of `count` assets once, in an order and by a path that the seed decides.
std::vector<Step> PlanSteps(size_t count, uint64_t seed);

struct Loaded {
    uint64_t assets = 0;
    uint64_t bytes = 0;
    // Of each asset's name, size and CRC, in the order loaded.
    uint64_t digest = 0;

    bool operator==(const Loaded&) const = default;
};

// For the same assets and seed these two give the same result. They close all that they open.
base::Result<Loaded> LaunchFromObb(const std::string& path, uint64_t seed,
                                   Renamer* renamer = nullptr);
base::Result<Loaded> LaunchFromLoose(const std::string& dir, uint64_t seed,
                                     Renamer* renamer = nullptr);

}  // namespace android::obb_launch
