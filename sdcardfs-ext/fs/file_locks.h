// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <fcntl.h>

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>

#include "state/fd_registry.h"
#include "tiers/fuse.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// flock() and fcntl() locks, for the tiers without ExtFUSE. They are taken on the lower file,
// through a descriptor for each owner. So they hold against other views, other spellings and the
// lower tree, and outlive the serving process. Any thread may call.
class FileLocks {
  public:
    struct Claim {
        // kFlock or kRecordLocks.
        FdRegistry::Kind kind;
        // Who asks, and on which file.
        FdRegistry::Record by;
        SharedFd file;
        // For kFlock only the type counts.
        struct flock range;
        // Makes the range that node's alone, for as long as an owner has locks through it. Only
        // its owners then share the range as they ask.
        bool fenced = false;
        // Runs between getting the lock and the reply, with no mutex held.
        std::function<void()> on_locked = {};
    };

    // `registry` must outlive this.
    explicit FileLocks(FdRegistry* registry) : registry_(*registry) {}

    void Resume(uint8_t view);

    // The lock that is in the way, as F_GETLK gives it.
    ErrnoOr<struct flock> Test(const Claim& claim);
    // Replies to `req`. If it has to wait, a separate thread does that, so waiters cannot use up
    // the threads that the unlock needs.
    void Set(fuse_req_t req, const Claim& claim, bool wait);

    // For FUSE_FLUSH, which is a close() by `by.owner`, and for the FUSE_RELEASE of `by.handle`.
    void Flush(const FdRegistry::Record& by);
    void Release(const FdRegistry::Record& by);

  private:
    using Clock = std::chrono::steady_clock;

    struct Holder {
        FdRegistry::Kind kind;
        FdRegistry::Held held;
        // Its file has had a close(), so until this time a FUSE_RELEASE may be on the way.
        Clock::time_point closing_until;
    };
    // By lower inode.
    using Holders = std::multimap<uint64_t, Holder>;

    struct Waiter {
        fuse_req_t req;
        Claim claim;
        Clock::time_point deadline;
        // Once it is settled.
        int error = 0;
    };

    Holders::iterator Find(const Claim& claim) REQUIRES(mutex_);
    ErrnoOr<Holders::iterator> Add(const Claim& claim) REQUIRES(mutex_);
    ErrnoOr<void> Try(const Claim& claim) REQUIRES(mutex_);
    ErrnoOr<void> Enqueue(const Waiter& waiter) REQUIRES(mutex_);
    bool Settle(Waiter* waiter) REQUIRES(mutex_);
    void Answer(const Waiter& waiter) EXCLUDES(mutex_);
    void DropIdleFences(uint64_t lower_ino) REQUIRES(mutex_);
    Holders::iterator Drop(Holders::iterator holder) REQUIRES(mutex_);

    void ServeWaiters();

    FdRegistry& registry_;
    Mutex mutex_;
    std::condition_variable changed_;
    Holders holders_ GUARDED_BY(mutex_);
    // A thread serves them for as long as there are any.
    std::list<Waiter> waiters_ GUARDED_BY(mutex_);
};

}  // namespace android::sdcardfs
