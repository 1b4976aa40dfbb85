// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "util/errno_or.h"

namespace android::sdcardfs {

// The process that was launched, as seen from the daemon.
class Launcher {
  public:
    // Returns in a child process. The parent exits with 0 on Release(), and with 1 if the child
    // ends before that.
    static Result<Launcher> Fork();

    // Leaves the caller's session and working directory.
    static void Detach();
    // Also lets go of any stream that a caller might wait on.
    void Release();

  private:
    explicit Launcher(unique_fd pipe) : pipe_(std::move(pipe)) {}

    unique_fd pipe_;
};

}  // namespace android::sdcardfs
