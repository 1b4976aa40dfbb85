// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <linux/extfuse.h>

#include <string_view>
#include <vector>

#include "policy/policy.h"

namespace android::sdcardfs {

// The BPF programs of one connection. This base class stands for a tier that has none. For the main
// thread only, except that any may send what comes from MediaProvider.
class Programs {
  public:
    virtual ~Programs() = default;

    // The programs enforce the new facts by the time this returns.
    virtual void Update(const std::vector<sdcard_update>& /*updates*/) {}
    // Sends every fact again. If all fit in the map, overflowed() becomes false.
    virtual void Refill(const Facts& /*facts*/) {}
    // Whether a fact did not fit in the map, so that some access checks fall back to the daemon.
    virtual bool overflowed() const { return false; }

    // For sdcardctl: "programs" in status, and the kernel's counts in stats.
    virtual std::string_view State() const { return "unused"; }
    virtual extfuse_stats Stats() const { return {}; }
};

}  // namespace android::sdcardfs
