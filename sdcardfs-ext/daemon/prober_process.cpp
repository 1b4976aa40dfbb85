// SPDX-License-Identifier: Apache-2.0

#include "daemon/prober_process.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <deque>
#include <latch>

#include <android-base/logging.h>

#include "daemon/privileges.h"
#include "daemon/sandbox.h"
#include "lower/covered_folders.h"
#include "policy/grants.h"
#include "util/files.h"
#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

// MediaProvider lets it write anywhere, and unlike root's, its changes go into the database.
constexpr uid_t kShell = 2000;
// An isolated process, which may use nothing.
constexpr uid_t kOutsider = 99999;

struct Site {
    ProbeSite paths;
    // Names that no app can have taken beforehand.
    std::string draft = kNoMedia + ("-" + std::to_string(arc4random()));
    std::string aside = draft + ".old";
    // Replaced by dup3(), so that the other thread can go on using their numbers.
    unique_fd top;
    unique_fd marked;
    // Whether the mount tells uids apart. One without FUSE_ACCESS allows whatever is asked.
    std::atomic<bool> trusted;
};

// For the calling thread alone.
ErrnoOr<void> ActAs(uid_t uid) {
    setfsuid(uid);
    if (uid == 0 || static_cast<uid_t>(setfsuid(-1)) != uid) return Fail(EPERM);
    return {};
}

// Zero or an errno.
int Access(borrowed_fd dir, const char* name, int mode) {
    const long result = syscall(__NR_faccessat2, dir.get(), name, mode,
                                AT_EACCESS | AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
    return result == 0 ? 0 : errno;
}

sdcard_grant Probe(borrowed_fd storage, const Site& site, uid_t uid) {
    if (!ActAs(uid).ok()) return SDCARD_GRANT_NONE;
    const bool may_write = site.paths.holds_packages || Access(site.top, "", W_OK) == 0;
    if (may_write && Access(site.marked, kNoMedia, R_OK | W_OK) == 0) return SDCARD_GRANT_WRITE;
    // An ordinary app may read the marker too, if it has come to own it or was granted its URI. But
    // unlike a legacy reader, it may then also write that or Android/media.
    const bool only_reads = !site.paths.holds_packages &&
                            Access(site.marked, kNoMedia, R_OK) == 0 &&
                            Access(site.marked, kNoMedia, W_OK) == EACCES &&
                            Access(storage, "Android/media", W_OK) != 0;
    return only_reads ? SDCARD_GRANT_READ : SDCARD_GRANT_NONE;
}

// By a rename, because MediaProvider scans the folder before it returns from that, and so has
// hidden the rows that it already had. For a create it scans before the file is there.
ErrnoOr<void> Mark(const Site& site) {
    const int dir = site.marked.get();
    // Any app may have made a directory of that name.
    if (CheckFd(openat(dir, kNoMedia, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)).ok()) {
        TRY(CheckCall(syscall(__NR_renameat2, dir, kNoMedia, dir, site.aside.c_str(), 0)));
    }
    TRY(CheckFd(openat(dir, site.draft.c_str(),
                       O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, kLowerFileMode)));
    return CheckCall(syscall(__NR_renameat2, dir, site.draft.c_str(), dir, kNoMedia, 0));
}

ErrnoOr<void> Open(borrowed_fd storage, Site* site, bool mark) {
    const auto reopen = [&](const std::string& path, borrowed_fd number) -> ErrnoOr<void> {
        const unique_fd dir = TRY(CheckFd(openat(storage.get(), path.c_str(),
                                                 O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)));
        return CheckCall(dup3(dir.get(), number.get(), O_CLOEXEC));
    };
    TRY(ActAs(kShell));
    TRY(reopen(site->paths.top, site->top));
    TRY(reopen(site->paths.marked, site->marked));
    if (mark) TRY(Mark(*site));
    if (Access(site->marked, "", F_OK) == ENOSYS) return Fail(ENOSYS);

    site->trusted = Probe(storage, *site, kOutsider) == SDCARD_GRANT_NONE;
    if (!site->trusted) return Fail(EPROTO);
    return {};
}

[[noreturn]] void Serve(borrowed_fd socket, size_t site_count,
                        const std::function<int32_t(const ProberMessage&)>& answer) {
    ProberMessage message = {};
    while (TEMP_FAILURE_RETRY(recv(socket.get(), &message, sizeof(message), 0)) ==
                   sizeof(message) &&
           message.site < site_count) {
        message.result = answer(message);
        send(socket.get(), &message, sizeof(message), MSG_NOSIGNAL);
    }
    _exit(0);
}

Result<void> Run(const ProberDescriptors& fds, const std::vector<ProbeSite>& paths, uid_t uid) {
    for (const int fd : TRY(OpenDescriptors())) {
        const bool ours =
                fd == fds.storage.get() || fd == fds.opening.get() || fd == fds.asking.get();
        if (!ours && fd > STDERR_FILENO) close(fd);
    }
    const unique_fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
    if (null < 0 || setsid() < 0 || chdir("/") != 0) return ErrnoError() << "cannot detach";
    std::deque<Site> sites;
    for (const ProbeSite& each : paths) {
        Site& site = sites.emplace_back();
        site.paths = each;
        site.top.reset(fcntl(null.get(), F_DUPFD_CLOEXEC, 0));
        site.marked.reset(fcntl(null.get(), F_DUPFD_CLOEXEC, 0));
    }
    TRY(DropProberPrivileges(uid));

    // A thread of its own, so that the other covers get answers during a scan.
    static std::latch running(1);
    const auto started = StartThread([&] {
        running.count_down();
        Serve(fds.opening, sites.size(), [&](const ProberMessage& message) {
            const auto opened = Open(fds.storage, &sites[message.site], message.mark != 0);
            return opened.ok() ? 0 : opened.error();
        });
    });
    if (!started.ok()) return Error(started.error()) << "cannot start a thread";
    running.wait();
    TRY(EnterProberSandbox());

    // Whoever reads the launcher's output waits for its end.
    for (int fd = 0; fd <= STDERR_FILENO; fd++) dup3(null.get(), fd, 0);
    const ProberMessage ready = {};
    send(fds.asking.get(), &ready, sizeof(ready), MSG_NOSIGNAL);
    Serve(fds.asking, sites.size(), [&](const ProberMessage& message) {
        const Site& site = sites[message.site];
        return site.trusted ? Probe(fds.storage, site, message.uid) : SDCARD_GRANT_NONE;
    });
}

}  // namespace

void RunProber(const ProberDescriptors& fds, const std::vector<ProbeSite>& sites, uid_t uid) {
    LOG(ERROR) << "the prober: " << Run(fds, sites, uid).error();
    _exit(1);
}

}  // namespace android::sdcardfs
