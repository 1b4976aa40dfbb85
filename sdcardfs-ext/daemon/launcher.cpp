// SPDX-License-Identifier: Apache-2.0

#include "daemon/launcher.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include <android-base/logging.h>

namespace android::sdcardfs {
namespace {

[[noreturn]] void AwaitChild(pid_t child, borrowed_fd pipe) {
    char ready = 0;
    if (TEMP_FAILURE_RETRY(read(pipe.get(), &ready, 1)) == 1) _exit(0);

    // A child that exited has logged its reason. One that was killed could not.
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFSIGNALED(status)) {
        LOG(ERROR) << "the daemon died while starting: " << strsignal(WTERMSIG(status));
    }
    _exit(1);
}

bool IsRegularFile(int fd) {
    struct stat st = {};
    return fstat(fd, &st) == 0 && S_ISREG(st.st_mode);
}

}  // namespace

Result<Launcher> Launcher::Fork() {
    // Inherited descriptors would keep our caller's pipes open and its mounts busy.
    syscall(__NR_close_range, STDERR_FILENO + 1, ~0U, 0);

    unique_fd from_child;
    unique_fd to_parent;
    if (!base::Pipe(&from_child, &to_parent)) return ErrnoError() << "cannot create a pipe";
    const pid_t child = fork();
    if (child < 0) return ErrnoError() << "cannot fork";
    if (child == 0) return Launcher(std::move(to_parent));

    to_parent.reset();
    AwaitChild(child, from_child);
}

void Launcher::Detach() {
    setsid();
    if (chdir("/") != 0) PLOG(WARNING) << "cannot leave the working directory";
}

void Launcher::Release() {
    const unique_fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
    dup2(null.get(), STDIN_FILENO);
    dup2(null.get(), STDOUT_FILENO);
    if (!IsRegularFile(STDERR_FILENO)) dup2(null.get(), STDERR_FILENO);

    if (TEMP_FAILURE_RETRY(write(pipe_.get(), "", 1)) != 1) PLOG(WARNING) << "the launcher is gone";
}

}  // namespace android::sdcardfs
