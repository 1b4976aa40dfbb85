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

// A fence is a write lock on the range, held for a node. Its owners lock a stand-in far behind.
constexpr off_t kBehindFence = off_t{1} << 62;

FileLocks::Claim FenceOf(const FileLocks::Claim& claim) {
    FileLocks::Claim fence = {claim.kind, claim.by, claim.file, claim.range};
    fence.by.handle = 0;
    fence.by.owner = claim.by.node;
    fence.range.l_type = F_WRLCK;
    return fence;
}

bool IsFence(const FdRegistry::Record& record) {
    return record.handle == 0;
}

struct flock RangeOf(const FileLocks::Claim& claim) {
    struct flock range = claim.range;
    if (claim.fenced) range.l_start += kBehindFence;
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
    if (claim.fenced && claim.range.l_type != F_UNLCK) TRY(Try(FenceOf(claim)));
    auto holder = Find(claim);
    if (holder == holders_.end()) {
        if (claim.range.l_type == F_UNLCK) return {};
        holder = TRY(Add(claim));
    }
    // The kernel can reuse an owner id before the old file's FUSE_RELEASE arrives. Move the lock to
    // the new handle, so that the release does not end it.
    registry_.SetHandle(&holder->second.held, claim.by.handle);
    return Lock(claim.kind, *holder->second.held.fd, RangeOf(claim));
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
    struct flock found = TRY(Conflict(*fd, RangeOf(claim)));
    if (claim.fenced) {
        found.l_start = claim.range.l_start;
        found.l_len = claim.range.l_len;
        found.l_pid = std::max(found.l_pid, 0);
        return found;
    }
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
    Waiter waiter = {req, claim, wait ? Clock::time_point::max() : Clock::time_point()};
    {
        const MutexLock lock(mutex_);
        for (auto [it, end] = holders_.equal_range(claim.by.lower_ino); it != end; ++it) {
            if (it->second.kind != claim.kind) continue;
            waiter.deadline = std::max(waiter.deadline, it->second.closing_until);
        }
        if (Settle(&waiter)) {
            changed_.notify_one();
        } else {
            if (Enqueue(waiter).ok()) return;
            waiter.error = ENOLCK;
        }
    }
    Answer(waiter);
}

bool FileLocks::Settle(Waiter* waiter) {
    const auto taken = Try(waiter->claim);
    waiter->error = taken.ok() ? 0 : taken.error();
    if (waiter->error == EAGAIN && Clock::now() < waiter->deadline) {
        if (fuse_req_interrupted(waiter->req) == 0) return false;
        if (waiter->deadline == Clock::time_point::max()) waiter->error = EINTR;
    }
    return true;
}

void FileLocks::Answer(const Waiter& waiter) {
    if (waiter.error == 0 && waiter.claim.range.l_type != F_UNLCK) waiter.claim.on_locked();
    fuse_reply_err(waiter.req, waiter.error);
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
    for (bool last = false; !last;) {
        std::list<Waiter> settled;
        {
            const MutexLock lock(mutex_);
            for (auto it = waiters_.begin(); it != waiters_.end();) {
                const auto waiter = it++;
                if (Settle(&*waiter)) settled.splice(settled.end(), waiters_, waiter);
            }
            last = waiters_.empty();
            if (settled.empty() && !last) mutex_.WaitFor(&changed_, kRetryInterval);
        }
        for (const Waiter& waiter : settled) Answer(waiter);
    }
}

void FileLocks::DropIdleFences(uint64_t lower_ino) {
    for (auto [it, end] = holders_.equal_range(lower_ino); it != end;) {
        const FdRegistry::Record& fence = it->second.held.record;
        const auto is_behind = [&fence](const Holders::value_type& holder) {
            const FdRegistry::Record& record = holder.second.held.record;
            return !IsFence(record) && record.view == fence.view && record.node == fence.node;
        };
        const bool idle =
                IsFence(fence) && std::none_of(holders_.lower_bound(lower_ino), end, is_behind);
        it = idle ? Drop(it) : std::next(it);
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
    DropIdleFences(by.lower_ino);
}

void FileLocks::Release(const FdRegistry::Record& by) {
    const MutexLock lock(mutex_);
    for (auto [it, end] = holders_.equal_range(by.lower_ino); it != end;) {
        const FdRegistry::Record& record = it->second.held.record;
        it = record.view == by.view && record.handle == by.handle ? Drop(it) : std::next(it);
    }
    DropIdleFences(by.lower_ino);
}

}  // namespace android::sdcardfs
