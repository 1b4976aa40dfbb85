// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <android-base/result.h>

namespace android::extfuse {

struct LoadOptions {
    std::string object;
    std::string pin_dir = "/sys/fs/bpf";
    // Replaces the sizes of the named maps.
    std::map<std::string, uint32_t> map_sizes;
};

// Loads a BPF object, registers its struct_ops maps and pins everything under the names that
// Android's bpfloader uses: map_OBJECT_NAME, prog_OBJECT_NAME and link_OBJECT_NAME. The programs
// stay registered for as long as their link is pinned. On failure nothing is left pinned.
base::Result<void> LoadAndPin(const LoadOptions& options);

}  // namespace android::extfuse
