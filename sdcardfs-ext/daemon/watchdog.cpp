// SPDX-License-Identifier: Apache-2.0

#include "daemon/watchdog.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "util/files.h"
#include "util/mount_info.h"

namespace android::sdcardfs {
namespace {

constexpr int kPollMilliseconds = 200;

// `lifeline` hangs up once no process has the serving one's descriptors or a copy of them.
[[noreturn]] void Watch(int lifeline, pid_t server, pid_t supervisor,
                        const std::vector<WatchedMount>& mounts) {
    // Another name, so that a kill by name leaves it.
    prctl(PR_SET_NAME, "fuse-watchdog");
    // Not close(): see Supervisor::CloseLeftovers().
    for (const int fd : OpenDescriptors().value_or(std::vector<int>())) {
        if (fd != lifeline) syscall(__NR_close, fd);
    }

    // The supervisor has blocked it.
    sigset_t death;
    sigemptyset(&death);
    sigaddset(&death, SIGHUP);
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    while (getppid() == server) sigwaitinfo(&death, nullptr);

    pollfd others = {lifeline, 0, 0};
    while (poll(&others, 1, kPollMilliseconds) <= 0) {
        if (kill(supervisor, 0) == 0 || errno != ESRCH) continue;
        for (const WatchedMount& mount : mounts) {
            if (!IsMountOf(mount.path, mount.source)) continue;
            // Busy, so that it stays in place and gives ENOTCONN, as after any such death.
            const unique_fd root(open(mount.path.c_str(), O_PATH | O_CLOEXEC));
            umount2(mount.path.c_str(), MNT_FORCE);
        }
        break;
    }
    _exit(0);
}

}  // namespace

Result<void> StartWatchdog(pid_t supervisor, const std::vector<WatchedMount>& mounts) {
    unique_fd out;
    unique_fd in;
    if (!base::Pipe(&out, &in)) return ErrnoError() << "cannot start the watchdog";
    const pid_t server = getpid();
    const pid_t child = fork();
    if (child < 0) return ErrnoError() << "cannot start the watchdog";
    if (child == 0) Watch(out.get(), server, supervisor, mounts);
    // The next serving process closes it, or the supervisor's end does.
    std::ignore = in.release();
    return {};
}

}  // namespace android::sdcardfs
