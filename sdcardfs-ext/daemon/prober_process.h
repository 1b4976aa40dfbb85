// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "daemon/cover_list.h"

namespace android::sdcardfs {

// A request, which comes back with `result` set: an errno on the socket for opening sites, and an
// sdcard_grant on the one for asking.
struct ProberMessage {
    uint32_t serial = 0;
    uint32_t site = 0;
    uid_t uid = 0;
    uint32_t mark = 0;
    int32_t result = 0;
};

struct ProberDescriptors {
    borrowed_fd storage;
    borrowed_fd opening;
    borrowed_fd asking;
};

// The prober's own side; see prober.h. Closes all other descriptors, and runs as `uid`.
[[noreturn]] void RunProber(const ProberDescriptors& fds, const std::vector<ProbeSite>& sites,
                            uid_t uid);

}  // namespace android::sdcardfs
