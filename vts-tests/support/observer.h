// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/inotify.h>

#include <cstdint>
#include <string>
#include <vector>

#include "support/calls.h"

namespace android::sdcardfs::vts {

// The outcome of setting an inotify watch.
std::string Watch(const std::string& path);

// An inotify watch on one file or directory.
class Observer {
  public:
    explicit Observer(const std::string& path);

    // Whether these come in this order. Like CTS, it lets others come between them.
    bool Hears(std::vector<uint32_t> masks);

  private:
    unique_fd fd_;
};

}  // namespace android::sdcardfs::vts
