// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <stdint.h>

#include <string>

#include <android-base/result.h>

namespace android::obb_launch {

// These keep an archive, padding included, within what a zip without zip64 can hold.
constexpr uint64_t kMaxMebibytes = 3072;
constexpr uint32_t kMaxAssets = 65535;

struct ObbSpec {
    // The sum of the assets' sizes, uncompressed. At most kMaxMebibytes.
    uint64_t bytes = 64 << 20;
    // From 1 to kMaxAssets.
    uint32_t assets = 600;
    uint64_t seed = 1;
};

// Writes an OBB whose names and contents depend on `spec` alone. It replaces `path` only once it
// is complete.
base::Result<void> Generate(const std::string& path, const ObbSpec& spec);

}  // namespace android::obb_launch
