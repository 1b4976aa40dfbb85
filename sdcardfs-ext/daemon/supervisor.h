// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <vector>

#include "state/shared.h"
#include "util/errno_or.h"

namespace android::sdcardfs {

// Runs the serving process, and another whenever that is killed or crashes.
//
// Each is a clone(CLONE_FILES) of this process. So it starts with the connections set up, and
// whatever it opens outlives it. It must close no descriptor that it started with.
class Supervisor {
  public:
    using Server = std::function<Result<void>()>;

    // Gives the exit status of a serving process that ends by itself, or why none is started
    // again. The caller must have one thread, and have the signals that stop the daemon blocked.
    Result<int> Run(const Server& server, bool may_restart);

    // The rest is for the serving process.
    pid_t pid() const { return pid_; }
    uint64_t restarts() const { return restarts_; }

    // Only a process that dies between these two is replaced.
    void NoteServing();
    void NoteStopping() { *phase_ = kStopping; }

    // Closes whatever earlier processes have left open, but for `kept`.
    Result<void> CloseLeftovers(std::vector<int> kept) const;

  private:
    enum Phase : uint8_t { kStarting, kServing, kStopping };

    Result<pid_t> Spawn(const Server& server);
    Result<int> Await(pid_t server);

    pid_t pid_ = 0;
    uint64_t restarts_ = 0;
    std::vector<int> own_fds_;
    Shared<std::atomic<Phase>> phase_;
};

}  // namespace android::sdcardfs
