// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <stdint.h>

#include <optional>
#include <string>

namespace android::obb_launch {

// Where an asset's bytes lie in the file that holds it, and what they must come to.
struct Asset {
    std::string name;
    uint64_t size = 0;
    // A folder that we did not unpack has none.
    std::optional<uint32_t> crc = {};
    uint64_t offset = 0;
    uint64_t stored_size = 0;
    bool deflated = false;
};

}  // namespace android::obb_launch
