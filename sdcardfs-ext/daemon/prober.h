// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/cover_list.h"
#include "policy/grants.h"
#include "state/shared.h"

namespace android::sdcardfs {

// The daemon's end of the prober, a process that asks MediaProvider's mount what a uid may do. Only
// it can act as another uid. It outlives serving processes, and ends with this object or the
// daemon.
class Prober {
  public:
    // Call as root, before there are threads. `root` is the user's storage in that mount.
    static Result<std::unique_ptr<Prober>> Start(const std::string& root,
                                                 const std::vector<ProbeSite>& sites, uid_t uid);
    // For the supervisor. Once this returns, the prober holds nothing of MediaProvider's mount.
    void Stop();

    // Has the prober find the site's folder, which must be uncovered, and with `mark` give it a
    // new marker. That can take as long as a media scan, so TakeOpened() gives the result once
    // opened() is readable. For one thread, and one site at a time.
    void Open(size_t site, bool mark);
    borrowed_fd opened() const { return opening_; }
    std::optional<ErrnoOr<void>> TakeOpened();

    // What `uid` may do at the site: nothing, if MediaProvider does not say so within kPatience.
    // While that answer is overdue, further calls do not wait. For one thread at a time.
    sdcard_grant Ask(size_t site, uid_t uid);
    static constexpr std::chrono::seconds kPatience{3};

    // Gives POLLHUP if the prober has died.
    borrowed_fd lifeline() const { return asking_; }

  private:
    // The number of the last message on each socket. It
    // tells a reply from one that is late, or that a dead serving process had waited for.
    struct Serials {
        std::atomic<uint32_t> opening;
        std::atomic<uint32_t> asking;
    };

    Prober() = default;
    std::optional<int32_t> AwaitAnswer(std::chrono::milliseconds patience);

    pid_t pid_ = 0;
    unique_fd opening_;
    unique_fd asking_;
    Shared<Serials> serials_;
    bool overdue_ = false;
};

}  // namespace android::sdcardfs
