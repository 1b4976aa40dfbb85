// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <string_view>

namespace android::sdcardfs {

// How much of the work the kernel does. Only start-up and reports use this; other code goes through
// the interfaces in tiers/setup.h.
enum class Tier : uint8_t { kBpf, kPassthrough, kNone };

// Best first.
inline constexpr Tier kTiers[] = {Tier::kBpf, Tier::kPassthrough, Tier::kNone};

constexpr std::string_view TierName(Tier tier) {
    // No default, so that the compiler asks for each new tier.
    switch (tier) {
        case Tier::kBpf:
            return "bpf";
        case Tier::kPassthrough:
            return "passthrough";
        case Tier::kNone:
            return "none";
    }
    return "unknown";
}

}  // namespace android::sdcardfs
