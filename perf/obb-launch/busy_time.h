// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <stdint.h>

#include <optional>
#include <string>

namespace android::obb_launch {

// Nanoseconds since boot that all CPUs have spent running any task: the game, a FUSE daemon and
// the kernel's threads alike. Empty without a readable /proc/schedstat. Sleeps for a moment.
//
// Under QEMU's instruction counting, the clock skips to the next timer whenever the guest waits
// for its disk. This figure does not, so it counts instructions in a cold launch too.
std::optional<uint64_t> ReadBusyNs();

std::optional<uint64_t> ParseBusyNs(const std::string& schedstat);

}  // namespace android::obb_launch
