// SPDX-License-Identifier: Apache-2.0

#include "daemon/sandbox.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include <gtest/gtest.h>

namespace android::sdcardfs {
namespace {

const char* Outcome(long result) {
    return result >= 0 ? "ok" : errno == ENOSYS ? "refused" : "failed";
}

[[noreturn]] void ReportFromSandbox() {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || !EnterSandbox().ok()) _exit(1);

    std::thread([] { fprintf(stderr, "thread ok, "); }).join();
    fprintf(stderr, "unix %s, ", Outcome(socket(AF_UNIX, SOCK_DGRAM, 0)));
    fprintf(stderr, "inet %s, ", Outcome(socket(AF_INET, SOCK_DGRAM, 0)));
    fprintf(stderr, "exec %s, ", Outcome(execl("/nonexistent", "x", nullptr)));
    fprintf(stderr, "namespace %s",
            Outcome(syscall(__NR_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0)));
    _exit(0);
}

TEST(SandboxDeathTest, AllowsThreadsButNoProgramNetworkOrNamespace) {
    EXPECT_EXIT(ReportFromSandbox(), testing::ExitedWithCode(0),
                "thread ok, unix ok, inet refused, exec refused, namespace refused");
}

[[noreturn]] void EndAsBionicDoes() {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || !EnterSandbox().ok()) _exit(1);

    fprintf(stderr, "thread exit %s", Outcome(syscall(__NR_set_tid_address, nullptr)));
    siginfo_t info = {};
    info.si_code = SI_QUEUE;
    syscall(__NR_rt_tgsigqueueinfo, getpid(), gettid(), SIGKILL, &info);
    _exit(127);
}

TEST(SandboxDeathTest, AllowsBionicToEndAThreadAndToRaiseASignal) {
    EXPECT_EXIT(EndAsBionicDoes(), testing::KilledBySignal(SIGKILL), "thread exit ok");
}

}  // namespace
}  // namespace android::sdcardfs
