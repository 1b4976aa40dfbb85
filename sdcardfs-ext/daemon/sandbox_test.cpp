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

[[noreturn]] void CallWhatATombstoneNeeds(Result<void> (*enter)()) {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || !enter().ok()) _exit(1);

    // The last is how bionic sleeps. With these arguments, none of them does anything.
    for (const long call :
         {__NR_dup, __NR_recvmsg, __NR_sysinfo, __NR_process_vm_readv, __NR_geteuid, __NR_getgid,
          __NR_getegid, __NR_getgroups, __NR_uname, __NR_connect, __NR_mmap, __NR_prctl,
          __NR_rt_tgsigqueueinfo, __NR_writev, __NR_sched_getscheduler, __NR_nanosleep}) {
        if (syscall(call, -1L, 0L, 0L, 0L, 0L, 0L) < 0 && errno == ENOSYS) {
            fprintf(stderr, "call %ld refused, ", call);
        }
    }
    fprintf(stderr, "unix %s", Outcome(socket(AF_UNIX, SOCK_SEQPACKET, 0)));
    _exit(0);
}

TEST(SandboxDeathTest, BothFiltersAllowBionicsCrashHandler) {
    EXPECT_EXIT(CallWhatATombstoneNeeds(EnterSandbox), testing::ExitedWithCode(0), "^unix ok$");
    EXPECT_EXIT(CallWhatATombstoneNeeds(EnterProberSandbox), testing::ExitedWithCode(0),
                "^unix ok$");
}

}  // namespace
}  // namespace android::sdcardfs
