// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <linux/extfuse.h>

#include <cstdint>
#include <string>

#include <android-base/result.h>

namespace android::extfuse {

// Totals since mounting, by enum fuse_opcode.
struct Stats {
    // Those of Settings, cut to fit with a NUL.
    char name[32];
    char config[28];
    uint32_t pid;
    uint64_t requests[EXTFUSE_OPCODES];
    extfuse_stats kernel;
};

// An ioctl on any directory of the mount.
inline constexpr unsigned int kGetStats = _IOR(EXTFUSE_IOC_MAGIC, 255, Stats);

// Asks the server at `path`, which must be a `name`, and gives its answer as a line of JSON.
base::Result<std::string> StatsAsJson(const std::string& name, const std::string& path);

}  // namespace android::extfuse
