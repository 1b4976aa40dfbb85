// SPDX-License-Identifier: Apache-2.0

#include "util/tasks.h"

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <memory>

namespace android::sdcardfs {
namespace {

constexpr int kUrgentPriority = 1;

void* RunThread(void* argument) {
    const std::unique_ptr<std::function<void()>> work(
            static_cast<std::function<void()>*>(argument));
    (*work)();
    return nullptr;
}

[[noreturn]] void RunChild(const std::function<int()>& call, pid_t parent) {
    prctl(PR_SET_NAME, "fuse-notify");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    _exit(getppid() == parent ? call() : ESRCH);
}

}  // namespace

ErrnoOr<void> StartThread(std::function<void()> work) {
    auto* const argument = new std::function<void()>(std::move(work));
    pthread_attr_t detached;
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    pthread_t thread = {};
    const int error = pthread_create(&thread, &detached, RunThread, argument);
    pthread_attr_destroy(&detached);
    if (error != 0) {
        delete argument;
        return Fail(error);
    }
    return {};
}

void AllowUrgentThreads() {
    const rlimit lowest = {kUrgentPriority, kUrgentPriority};
    setrlimit(RLIMIT_RTPRIO, &lowest);
}

void MakeThreadUrgent() {
    const sched_param priority = {.sched_priority = kUrgentPriority};
    sched_setscheduler(0, SCHED_FIFO, &priority);
}

ErrnoOr<void> RunInChildProcess(const std::function<int()>& call) {
    const pid_t parent = getpid();
    // Not fork, which copies page tables and makes every request buffer fault again.
    // NOLINTBEGIN(clang-analyzer-*fork, bugprone-unsafe-functions)
    const pid_t child = vfork();
    if (child == 0) RunChild(call, parent);
    // NOLINTEND(clang-analyzer-*fork, bugprone-unsafe-functions)
    TRY(CheckCall(child));

    int status = 0;
    TRY(CheckCall(TEMP_FAILURE_RETRY(waitpid(child, &status, 0))));
    if (!WIFEXITED(status)) return Fail(EINTR);
    if (WEXITSTATUS(status) != 0) return Fail(WEXITSTATUS(status));
    return {};
}

}  // namespace android::sdcardfs
