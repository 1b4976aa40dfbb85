// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "util/errno_or.h"

namespace android::sdcardfs {

// The process that vold or a shell started. It waits until the daemon serves, and then exits.
class Launcher {
  public:
    // Returns in a child process. The parent exits with 0 on Release(), and with 1 if the child
    // ends before that.
    static Result<Launcher> Fork();

    // Leaves the caller's session and working directory.
    static void Detach();
    // Also points the standard streams at /dev/null, so that a caller who reads them sees the end.
    // Standard error stays if it is a regular file.
    void Release();

  private:
    explicit Launcher(unique_fd pipe) : pipe_(std::move(pipe)) {}

    unique_fd pipe_;
};

}  // namespace android::sdcardfs
