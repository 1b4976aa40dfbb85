// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <stdint.h>

namespace android::obb_launch {

// SplitMix64. The distributions of <random> differ between libc++ and libstdc++, and a seed has to
// mean the same on a device as on a workstation.
class Random {
  public:
    explicit Random(uint64_t seed) : state_(seed) {}

    uint64_t Next() {
        uint64_t z = state_ += 0x9e3779b97f4a7c15;
        z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
        z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
        return z ^ (z >> 31);
    }

    uint64_t Below(uint64_t bound) { return Next() % bound; }

  private:
    uint64_t state_;
};

}  // namespace android::obb_launch
