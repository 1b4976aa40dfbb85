// SPDX-License-Identifier: Apache-2.0

#include "daemon/sandbox.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace android::sdcardfs {
namespace {

#if defined(__x86_64__)
constexpr uint32_t kArch = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr uint32_t kArch = AUDIT_ARCH_AARCH64;
#elif defined(__riscv) && __riscv_xlen == 64
constexpr uint32_t kArch = AUDIT_ARCH_RISCV64;
#else
#error "no seccomp architecture; the daemon is 64-bit only"
#endif

// What bionic's allocator, logger, threads and crash handler call. Without new privileges, that
// handler unwinds in the process and sends the tombstone to tombstoned; see crash_dump.policy.def
// in system/core/debuggerd.
constexpr uint32_t kAllowedToAll[] = {
        __NR_brk,
        __NR_clock_getres,
        __NR_clock_gettime,
        __NR_clock_nanosleep,
        __NR_close,
        __NR_connect,
        __NR_dup,
        __NR_dup3,
        __NR_exit,
        __NR_exit_group,
        __NR_faccessat,
        __NR_fcntl,
        __NR_fstat,
        __NR_futex,
        __NR_getdents64,
        __NR_getegid,
        __NR_geteuid,
        __NR_getgid,
        __NR_getgroups,
        __NR_getpid,
        __NR_getppid,
        __NR_getrandom,
        __NR_getrlimit,
        __NR_gettid,
        __NR_gettimeofday,
        __NR_getuid,
        __NR_lseek,
        __NR_madvise,
        __NR_mmap,
        __NR_mprotect,
        __NR_mremap,
        __NR_munmap,
        __NR_nanosleep,
        __NR_newfstatat,
        __NR_openat,
        __NR_pipe2,
        __NR_ppoll,
        __NR_prctl,
        __NR_pread64,
        __NR_process_vm_readv,
        __NR_read,
        __NR_readlinkat,
        __NR_recvfrom,
        __NR_recvmsg,
        __NR_restart_syscall,
        __NR_rt_sigaction,
        __NR_rt_sigprocmask,
        __NR_rt_sigreturn,
        __NR_rt_tgsigqueueinfo,
        __NR_sched_getaffinity,
        __NR_sched_getparam,
        __NR_sched_getscheduler,
        __NR_sched_yield,
        __NR_sendmsg,
        __NR_sendto,
        __NR_set_tid_address,
        __NR_setsockopt,
        __NR_sigaltstack,
        __NR_sysinfo,
        __NR_tgkill,
        __NR_timer_create,
        __NR_timer_settime,
        __NR_uname,
        __NR_write,
        __NR_writev,
};

constexpr uint32_t kAllowedToDaemon[] = {
        __NR_accept4,
        __NR_epoll_create1,
        __NR_epoll_ctl,
        __NR_epoll_pwait,
        __NR_eventfd2,
        __NR_fadvise64,
        __NR_fallocate,
        __NR_fchmod,
        __NR_fchown,
        __NR_fdatasync,
        __NR_fgetxattr,
        __NR_flock,
        __NR_fremovexattr,
        __NR_fsetxattr,
        __NR_fstatfs,
        __NR_fsync,
        __NR_ftruncate,
        __NR_getcwd,
        __NR_getsockopt,
        __NR_inotify_add_watch,
        __NR_inotify_init1,
        __NR_inotify_rm_watch,
        __NR_ioctl,
        __NR_kill,
        __NR_mkdirat,
        __NR_mlock,
        __NR_mount,
        __NR_name_to_handle_at,
        __NR_open_by_handle_at,
        __NR_openat2,
        __NR_pwritev2,
        __NR_quotactl_fd,
        __NR_renameat2,
        __NR_rt_sigtimedwait,
        __NR_sched_setscheduler,
        __NR_set_robust_list,
        __NR_splice,
        __NR_statx,
        __NR_timerfd_create,
        __NR_timerfd_settime,
        __NR_umount2,
        __NR_unlinkat,
        __NR_utimensat,
        __NR_wait4,
#ifdef __NR_access
        // What C libraries use where the architecture still has it.
        __NR_access,
        __NR_dup2,
        __NR_mkdir,
        __NR_poll,
        __NR_readlink,
        __NR_rename,
        __NR_unlink,
        __NR_vfork,
#endif
#ifdef __NR_renameat
        __NR_renameat,
#endif
#ifdef __NR_rseq
        __NR_rseq,
#endif
        __NR_faccessat2,
};

constexpr uint32_t kAllowedToProber[] = {__NR_faccessat2, __NR_renameat2, __NR_setfsuid};

constexpr uint32_t kNewNamespaces = CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS |
                                    CLONE_NEWPID | CLONE_NEWUSER | CLONE_NEWUTS;

constexpr sock_filter kAllow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
constexpr sock_filter kRefuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS);

sock_filter Load(uint32_t offset) {
    return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset);
}

// Runs the next instruction if the loaded word passes `test`, and otherwise jumps over `skip`
// instructions.
sock_filter If(uint16_t test, uint32_t value, uint8_t skip) {
    return BPF_JUMP(static_cast<uint16_t>(BPF_JMP | BPF_K | test), value, 0, skip);
}

// Decides by the first argument.
void AddRule(std::vector<sock_filter>* filter, uint32_t call, const sock_filter& test,
             const sock_filter& then, const sock_filter& otherwise) {
    filter->insert(filter->end(), {If(BPF_JEQ, call, 4), Load(offsetof(seccomp_data, args)), test,
                                   then, otherwise});
}

std::vector<sock_filter> Allowing(std::span<const uint32_t> own) {
    std::vector<sock_filter> filter = {
            Load(offsetof(seccomp_data, arch)),
            BPF_JUMP(BPF_JMP | BPF_K | BPF_JEQ, kArch, 1, 0),
            kRefuse,
            Load(offsetof(seccomp_data, nr)),
    };
    for (const std::span<const uint32_t> calls : {own, {kAllowedToAll}}) {
        for (const uint32_t call : calls)
            filter.insert(filter.end(), {If(BPF_JEQ, call, 1), kAllow});
    }
    // For logd and tombstoned.
    AddRule(&filter, __NR_socket, If(BPF_JEQ, AF_UNIX, 1), kAllow, kRefuse);
    return filter;
}

// Refuses what `filter` has not decided.
Result<void> Install(std::vector<sock_filter> filter) {
    filter.push_back(kRefuse);
    const sock_fprog program = {static_cast<uint16_t>(filter.size()), filter.data()};
    if (syscall(__NR_seccomp, SECCOMP_SET_MODE_FILTER,
                SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_LOG, &program) != 0) {
        return ErrnoError() << "cannot install the seccomp filter";
    }
    return {};
}

}  // namespace

Result<void> EnterSandbox() {
    std::vector<sock_filter> filter = Allowing(kAllowedToDaemon);
    // seccomp cannot read clone3()'s flags, so that gets ENOSYS, and C libraries fall back to
    // clone().
    AddRule(&filter, __NR_clone, If(BPF_JSET, kNewNamespaces, 1), kRefuse, kAllow);
    return Install(std::move(filter));
}

Result<void> EnterProberSandbox() {
    return Install(Allowing(kAllowedToProber));
}

}  // namespace android::sdcardfs
