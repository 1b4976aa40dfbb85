// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <android-base/unique_fd.h>
#include <extfuse/audit.h>

namespace android::loggedfs {

// Turns events into lines, and writes them in batches. For one thread at a time.
class Log {
  public:
    // With no `fd`, the lines go to syslog.
    Log(base::unique_fd fd, bool json) : fd_(std::move(fd)), json_(json) {}

    // `new_path` is empty, but for a rename or a link.
    void Add(const extfuse::Event& event, std::string_view new_path);
    void AddDropped(uint64_t count) { dropped_ += count; }
    // What cannot be written waits for the next call. Once that is much, events are dropped.
    void Flush(uint64_t time_ns);

  private:
    void BeginLine(uint64_t time_ns);
    void ReportDropped(uint64_t time_ns);

    base::unique_fd fd_;
    bool json_;
    std::string batch_;
    uint64_t dropped_ = 0;
    // The start of a line, up to the fraction of this second.
    std::string prefix_;
    time_t second_ = -1;
    // The part of a line that names this uid and pid.
    std::string caller_;
    std::pair<uid_t, pid_t> ids_;
};

}  // namespace android::loggedfs
