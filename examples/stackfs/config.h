// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string_view>

namespace android::stackfs {

// The configurations of the papers. Each adds to the one before.
enum class Config {
    // One thread, writes of 4 KiB, no splice and no writeback cache.
    kBase,
    // Threads, writes of 128 KiB, splice and the writeback cache.
    kOpt,
    // Entries, attributes and extended attributes are cached in the kernel until they change.
    kMdOpt,
    // The kernel uses the lower files itself.
    kAllOpt,
};

inline constexpr std::string_view kConfigNames[] = {"base", "opt", "mdopt", "allopt"};

}  // namespace android::stackfs
