// SPDX-License-Identifier: Apache-2.0

#include "fs/file_locks.h"

#include <sys/file.h>

#include <algorithm>

#include "lower/lower_tree.h"
#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

using namespace std::chrono_literals;

// Nothing tells us when a lock is released in the lower tree.
constexpr auto kRetryInterval = 20ms;
// close() does not wait for the FUSE_RELEASE that ends a flock() or F_OFD_SETLK lock. So for this
// long after a close(), a conflicting caller is retried before it gets EAGAIN.
constexpr auto kReleaseDelay = 500ms;
constexpr ptrdiff_t kMaxWaitersPerUid = 256;

// Never blocks. Gives EAGAIN for a conflict.
ErrnoOr<void> Lock(FdRegistry::Kind kind, borrowed_fd fd, struct flock range) {
    range.l_pid = 0;
    if (kind == FdRegistry::kRecordLocks) return CheckCall(fcntl(fd.get(), F_OFD_SETLK, &range));

    const int taken = range.l_type == F_WRLCK ? LOCK_EX : LOCK_SH;
    return CheckCall(flock(fd.get(), (range.l_type == F_UNLCK ? LOCK_UN : taken) | LOCK_NB));
}

ErrnoOr<struct flock> Conflict(borrowed_fd fd, struct flock range) {
    range.l_pid = 0;
    TRY(CheckCall(fcntl(fd.get(), F_OFD_GETLK, &range)));
    return range;
}

}  // namespace

void FileLocks::Resume(uint8_t view) {
    const MutexLock lock(mutex_);
    for (const FdRegistry::Kind kind : {FdRegistry::kFlock, FdRegistry::kRecordLocks}) {
        for (const FdRegistry::Held& held : registry_.Inherit(kind, view)) {
            holders_.emplace(held.record.lower_ino,
                             Holder{kind, held, Clock::now() + kReleaseDelay});
        }
    }
}

FileLocks::Holders::iterator FileLocks::Find(const Claim& claim) {
    for (auto [it, end] = holders_.equal_range(claim.by.lower_ino); it != end; ++it) {
        const FdRegistry::Record& record = it->second.held.record;
        const bool same = claim.kind == FdRegistry::kFlock ? record.handle == claim.by.handle
                                                           : record.owner == claim.by.owner;
        if (same && it->second.kind == claim.kind && record.view == claim.by.view) return it;
    }
    return holders_.end();
}

ErrnoOr<FileLocks::Holders::iterator> FileLocks::Add(const Claim& claim) {
    if (!registry_.Admit(claim.by.uid).ok()) return Fail(ENOLCK);

    // The owner may go on to ask for a write lock, through another of its open files.
    auto fd = Reopen(*claim.file, claim.kind == FdRegistry::kFlock ? O_RDONLY : O_RDWR);
    if (!fd.ok()) fd = Reopen(*claim.file, O_RDONLY);
    FdRegistry::Held held = TRY(registry_.Hold(claim.kind, TRY(std::move(fd)), claim.by));
    return holders_.emplace(claim.by.lower_ino, Holder{claim.kind, std::move(held), {}});
}

ErrnoOr<void> FileLocks::Try(const Claim& claim) {
    auto holder = Find(claim);
    if (holder == holders_.end()) {
        if (claim.range.l_type == F_UNLCK) return {};
        holder = TRY(Add(claim));
    }
    // The kernel can reuse an owner id before the old file's FUSE_RELEASE arrives. Move the lock to
    // the new handle, so that the release does not end it.
    registry_.SetHandle(&holder->second.held, claim.by.handle);
    return Lock(claim.kind, *holder->second.held.fd, claim.range);
}

FileLocks::Holders::iterator FileLocks::Drop(Holders::iterator holder) {
    struct flock all = {};
    all.l_type = F_UNLCK;
    // Closing is not enough while RunInChildProcess() has a copy of the descriptor.
    std::ignore = Lock(holder->second.kind, *holder->second.held.fd, all);
    registry_.Drop(holder->second.held);
    changed_.notify_one();
    return holders_.erase(holder);
}

ErrnoOr<struct flock> FileLocks::Test(const Claim& claim) {
    const MutexLock lock(mutex_);
    const auto own = Find(claim);
    const SharedFd& fd = own == holders_.end() ? claim.file : own->second.held.fd;
    struct flock found = TRY(Conflict(*fd, claim.range));
    if (found.l_type == F_UNLCK || found.l_pid > 0) return found;

    // We hold these as F_OFD_SETLK locks, which have no pid. To find the holder, ask through each
    // holder's descriptor: F_OFD_GETLK does not report a descriptor's own lock.
    found.l_pid = 0;
    for (auto [it, end] = holders_.equal_range(claim.by.lower_ino); it != end; ++it) {
        if (it == own || it->second.kind != FdRegistry::kRecordLocks) continue;
        const struct flock seen = TRY(Conflict(*it->second.held.fd, claim.range));
        const bool hidden = seen.l_type != found.l_type || seen.l_start != found.l_start;
        if (hidden || found.l_pid == 0) found.l_pid = it->second.held.record.pid;
        if (hidden) break;
    }
    return found;
}

void FileLocks::Set(fuse_req_t req, const Claim& claim, bool wait) {
    const MutexLock lock(mutex_);
    Waiter waiter = {req, claim, wait ? Clock::time_point::max() : Clock::time_point()};
    for (auto [it, end] = holders_.equal_range(claim.by.lower_ino); it != end; ++it) {
        if (it->second.kind != claim.kind) continue;
        waiter.deadline = std::max(waiter.deadline, it->second.closing_until);
    }
    if (TryToAnswer(waiter)) {
        changed_.notify_one();
    } else if (!Enqueue(waiter).ok()) {
        fuse_reply_err(req, ENOLCK);
    }
}

bool FileLocks::TryToAnswer(const Waiter& waiter) {
    const auto taken = Try(waiter.claim);
    int error = taken.ok() ? 0 : taken.error();
    if (error == EAGAIN && Clock::now() < waiter.deadline) {
        if (fuse_req_interrupted(waiter.req) == 0) return false;
        if (waiter.deadline == Clock::time_point::max()) error = EINTR;
    }
    fuse_reply_err(waiter.req, error);
    return true;
}

ErrnoOr<void> FileLocks::Enqueue(const Waiter& waiter) {
    const auto uid_of = [](const Waiter& other) { return other.claim.by.uid; };
    if (std::ranges::count(waiters_, uid_of(waiter), uid_of) >= kMaxWaitersPerUid) {
        return Fail(ENOLCK);
    }
    if (waiters_.empty()) TRY(StartThread([this] { ServeWaiters(); }));
    waiters_.push_back(waiter);
    return {};
}

void FileLocks::ServeWaiters() {
    const MutexLock lock(mutex_);
    while (true) {
        for (auto it = waiters_.begin(); it != waiters_.end();) {
            it = TryToAnswer(*it) ? waiters_.erase(it) : std::next(it);
        }
        if (waiters_.empty()) return;
        mutex_.WaitFor(&changed_, kRetryInterval);
    }
}

void FileLocks::Flush(const FdRegistry::Record& by) {
    const MutexLock lock(mutex_);
    for (auto [it, end] = holders_.equal_range(by.lower_ino); it != end;) {
        Holder& holder = it->second;
        const FdRegistry::Record& record = holder.held.record;
        if (record.view == by.view && record.handle == by.handle) {
            holder.closing_until = Clock::now() + kReleaseDelay;
        }
        const bool ends = record.view == by.view && holder.kind == FdRegistry::kRecordLocks &&
                          record.owner == by.owner;
        it = ends ? Drop(it) : std::next(it);
    }
}

void FileLocks::Release(const FdRegistry::Record& by) {
    const MutexLock lock(mutex_);
    for (auto [it, end] = holders_.equal_range(by.lower_ino); it != end;) {
        const FdRegistry::Record& record = it->second.held.record;
        it = record.view == by.view && record.handle == by.handle ? Drop(it) : std::next(it);
    }
}

}  // namespace android::sdcardfs
