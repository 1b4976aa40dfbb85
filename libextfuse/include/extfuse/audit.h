// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <android-base/unique_fd.h>

namespace android::extfuse {

struct Event {
    // CLOCK_REALTIME.
    uint64_t time_ns = 0;
    // Events lost just before this one.
    uint64_t dropped = 0;
    // An enum fuse_opcode, or zero if there is only `dropped` to report.
    uint32_t opcode = 0;
    uid_t uid = 0;
    pid_t pid = 0;
    // Zero, or the positive errno that the operation was refused with.
    int error = 0;
    // From the root of the file system. Empty if it is longer than PATH_MAX.
    std::string path;
};

enum class Recorded : uint8_t {
    kEverything,
    // This makes no allowed operation slower.
    kRefusals,
};

// The kernel records events for as long as this exists. For one thread at a time.
class AuditStream {
  public:
    explicit AuditStream(base::unique_fd fd) : fd_(std::move(fd)) {}

    // Readable when Take() has something.
    base::borrowed_fd fd() const { return fd_; }

    // Does not block.
    std::vector<Event> Take();
    // The same without copies: an event lasts until `visit` returns. Gives whether there were any.
    bool TakeEach(const std::function<void(const Event&)>& visit);

  private:
    base::unique_fd fd_;
    // The start of an event that the last read cut off.
    std::string pending_;
};

}  // namespace android::extfuse
