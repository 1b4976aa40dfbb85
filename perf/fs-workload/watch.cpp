// SPDX-License-Identifier: Apache-2.0

#include "watch.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>

namespace android::fs_workload {

using base::ErrnoError;
using base::Error;
using base::Result;
using namespace std::chrono;

namespace {

constexpr nanoseconds kWindow = 100ms;
constexpr int kCannotRun = 127;

nanoseconds ToDuration(const timeval& time) {
    return seconds(time.tv_sec) + microseconds(time.tv_usec);
}

Result<nanoseconds> CpuTimeOf(const std::vector<pid_t>& pids) {
    nanoseconds total = 0ns;
    for (const pid_t pid : pids) {
        clockid_t clock;
        timespec time;
        if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
            return Error() << "the daemon, process " << pid << ", is gone";
        }
        total += seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
    }
    return total;
}

}  // namespace

Result<Watched> Watch(char* const* argv, const std::vector<pid_t>& daemons) {
    auto used = CpuTimeOf(daemons);
    if (!used.ok()) return used.error();

    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, nullptr);
    auto sampled = steady_clock::now();
    const pid_t child = fork();
    if (child < 0) return ErrnoError() << "fork";
    if (child == 0) {
        sigprocmask(SIG_UNBLOCK, &child_ended, nullptr);
        execvp(argv[0], argv);
        fprintf(stderr, "fs-workload: %s: %s\n", argv[0], strerror(errno));
        _exit(kCannotRun);
    }

    Watched watched;
    int status = 0;
    rusage usage = {};
    for (pid_t ended = 0; ended == 0;) {
        const timespec window = {.tv_sec = 0, .tv_nsec = kWindow.count()};
        sigtimedwait(&child_ended, nullptr, &window);
        ended = wait4(child, &status, WNOHANG, &usage);
        if (ended < 0) return ErrnoError() << "wait4";

        const auto now = steady_clock::now();
        auto total = CpuTimeOf(daemons);
        if (!total.ok()) return total.error();
        const nanoseconds added = *total - *used;
        // The last window may be a moment long, and must not turn one request into a peak.
        const duration<double> length = std::max<nanoseconds>(now - sampled, kWindow);
        watched.daemon_peak = std::max(watched.daemon_peak, 100 * (added / length));
        watched.daemon_cpu += added;
        *used = *total;
        sampled = now;
    }
    watched.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    watched.command_cpu = ToDuration(usage.ru_utime) + ToDuration(usage.ru_stime);
    return watched;
}

}  // namespace android::fs_workload
