// SPDX-License-Identifier: Apache-2.0

#include "daemon/supervisor.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <deque>
#include <memory>

#include <android-base/logging.h>

#include "util/files.h"

namespace android::sdcardfs {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxRestarts = 20;

// Allows kMaxRestarts in any stretch of `period`.
class RateLimit {
  public:
    explicit RateLimit(std::chrono::seconds period) : period_(period) {}

    bool Allow() {
        const auto now = std::chrono::steady_clock::now();
        while (!times_.empty() && now - times_.front() > period_) times_.pop_front();
        times_.push_back(now);
        return times_.size() <= kMaxRestarts;
    }

  private:
    const std::chrono::seconds period_;
    std::deque<std::chrono::steady_clock::time_point> times_;
};

sigset_t AwaitedSignals() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGCHLD}) sigaddset(&signals, signal);
    return signals;
}

struct Start {
    const Supervisor::Server& server;
    pid_t supervisor;
};

int RunServer(void* argument) {
    const Start& start = *static_cast<const Start*>(argument);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != start.supervisor) _exit(1);

    const Result<void> served = start.server();
    if (!served.ok()) LOG(ERROR) << served.error();
    _exit(served.ok() ? 0 : 1);
}

}  // namespace

Result<pid_t> Supervisor::Spawn(const Server& server) {
    // The child runs on its own copy of this, and below that on the rest of the stack.
    alignas(16) std::array<char, size_t{256} * 1024> stack;
    Start start = {server, pid_};
    const pid_t child =
            clone(RunServer, stack.data() + stack.size(), CLONE_FILES | SIGCHLD, &start);
    if (child < 0) return ErrnoError() << "cannot start a serving process";
    return child;
}

// Gives its wait status.
Result<int> Supervisor::Await(pid_t server) {
    const sigset_t signals = AwaitedSignals();
    while (true) {
        int status = 0;
        const pid_t ended = waitpid(server, &status, WNOHANG);
        if (ended < 0) return ErrnoError() << "cannot wait for the serving process";
        if (ended != 0) return status;

        const int signal = sigwaitinfo(&signals, nullptr);
        if (signal < 0 || signal == SIGCHLD) continue;
        NoteStopping();
        kill(server, SIGTERM);
        kill(server, SIGCONT);
    }
}

Result<int> Supervisor::Run(const Server& server, bool may_restart) {
    const sigset_t signals = AwaitedSignals();
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    // Our parent may have left SIGCHLD ignored, and then waitpid() would get no status.
    std::signal(SIGCHLD, SIG_DFL);
    pid_ = getpid();
    own_fds_ = TRY(OpenDescriptors());

    RateLimit deaths(5s);
    // A request that crashes the process is resent to the next one. A slow device could loop on it
    // for ever without reaching the limit above.
    RateLimit crashes(10min);
    for (;; restarts_++) {
        const int status = TRY(Await(TRY(Spawn(server))));
        // An exit while serving counts as a crash: a crash handler may call _exit(), but not
        // NoteStopping().
        if (WIFEXITED(status) && *phase_ != kServing) return WEXITSTATUS(status);
        if (*phase_ == kStopping) return 0;

        const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        const std::string death = "the serving process died (" +
                                  (signal != 0 ? strsignal(signal)
                                               : "status " + std::to_string(WEXITSTATUS(status))) +
                                  ")";
        if (*phase_ == kStarting) return Error() << death << " while starting";
        if (!may_restart) {
            return Error() << death << ", and restarting it needs Linux 6.9 or the ExtFUSE series";
        }
        if (!deaths.Allow() || (signal != SIGKILL && !crashes.Allow())) {
            return Error() << death << " too often; giving up";
        }
        LOG(WARNING) << death << "; starting another";
    }
}

void Supervisor::NoteServing() {
    Phase starting = kStarting;
    phase_->compare_exchange_strong(starting, kServing);
}

Result<void> Supervisor::CloseLeftovers(std::vector<int> kept) const {
    kept.insert(kept.end(), own_fds_.begin(), own_fds_.end());
    std::ranges::sort(kept);
    for (const int fd : TRY(OpenDescriptors())) {
        // Not close(): bionic's fdsan would abort if it thought that a unique_fd owns the number.
        if (!std::ranges::binary_search(kept, fd)) syscall(__NR_close, fd);
    }
    return {};
}

}  // namespace android::sdcardfs
