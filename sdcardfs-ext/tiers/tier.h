// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <string_view>

namespace android::sdcardfs {

// How much of the work the kernel does.
enum class Tier : uint8_t { kBpf, kPassthrough, kNone };

// Best first.
inline constexpr Tier kTiers[] = {Tier::kBpf, Tier::kPassthrough, Tier::kNone};

constexpr std::string_view TierName(Tier tier) {
    if (tier == Tier::kBpf) return "bpf";
    return tier == Tier::kPassthrough ? "passthrough" : "none";
}

}  // namespace android::sdcardfs
