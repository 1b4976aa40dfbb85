// SPDX-License-Identifier: Apache-2.0

#include "busy_time.h"

#include <unistd.h>

#include <android-base/file.h>
#include <android-base/parseint.h>
#include <android-base/strings.h>

namespace android::obb_launch {

std::optional<uint64_t> ReadBusyNs() {
    // A task's time is added when it leaves the CPU.
    usleep(1000);
    std::string text;
    if (!base::ReadFileToString("/proc/schedstat", &text)) return std::nullopt;
    return ParseBusyNs(text);
}

std::optional<uint64_t> ParseBusyNs(const std::string& schedstat) {
    // See Documentation/scheduler/sched-stats.rst.
    constexpr size_t kRunTimeField = 7;
    std::optional<uint64_t> total;
    for (const std::string& line : base::Split(schedstat, "\n")) {
        if (!line.starts_with("cpu")) continue;
        const auto fields = base::Split(line, " ");
        uint64_t ns;
        if (fields.size() <= kRunTimeField || !base::ParseUint(fields[kRunTimeField], &ns)) {
            return std::nullopt;
        }
        total = total.value_or(0) + ns;
    }
    return total;
}

}  // namespace android::obb_launch
