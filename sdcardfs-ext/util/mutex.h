// SPDX-License-Identifier: Apache-2.0

// The daemon's mutexes, and the order in which to take them.
//
// A thread that holds a lock may only take one that is further down this list:
//
//   1. NodeOpener::moves()              shared by renames, exclusive to retry a path
//      StockVerdicts::mutex_            these two are held while waiting for MediaProvider
//      Covers::detach_mutex_
//   2. InodeLocks::Directory()          two at once only through DirectoryPairLock
//      InodeLocks::Append()
//   3. FileLocks::mutex_
//      UpstreamPassthrough::mutex_
//      PathOpener::pins_mutex_
//      LostNodes::mutex_
//      AuditLog::mutex_
//      CacheKeeper::events_mutex_
//   4. CacheKeeper::mutex_
//      OpenFileWatch::mutex_
//   5. OpenFiles::mutex_
//   6. The mutexes of AuditLog::Listener, CaseIndex, CleanPages, EventQueue, FdRegistry,
//      HeldDirectories, Journal, NodeTable, PageCaches, PerUidQueue and Policy, and of the pipes
//      of SpliceReply()
//
// Locks with the same number are never held together. Hold none during RunInChildProcess(): the
// child waits for requests on our own mount, which may need any of them.
//
// -Wthread-safety checks GUARDED_BY, REQUIRES and EXCLUDES, but not this order. The wrappers exist
// because libstdc++'s mutexes, and std::shared_lock in any library, have no annotations.

#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>

#include <android-base/thread_annotations.h>

namespace android::sdcardfs {

class CAPABILITY("mutex") Mutex {
  public:
    void Lock() ACQUIRE() { mutex_.lock(); }
    bool TryLock() TRY_ACQUIRE(true) { return mutex_.try_lock(); }
    void Unlock() RELEASE() { mutex_.unlock(); }

    // For lambdas, which the analysis cannot follow. Checks nothing at run time.
    void AssertHeld() const ASSERT_CAPABILITY(this) {}

    // Releases the mutex while it waits.
    void WaitFor(std::condition_variable* condition, std::chrono::milliseconds timeout)
            REQUIRES(this) {
        std::unique_lock lock(mutex_, std::adopt_lock);
        condition->wait_for(lock, timeout);
        lock.release();
    }

  private:
    std::mutex mutex_;
};

class CAPABILITY("mutex") SharedMutex {
  public:
    void Lock() ACQUIRE() { mutex_.lock(); }
    void Unlock() RELEASE() { mutex_.unlock(); }
    void AssertHeld() const ASSERT_CAPABILITY(this) {}
    void LockShared() ACQUIRE_SHARED() { mutex_.lock_shared(); }
    void UnlockShared() RELEASE_SHARED() { mutex_.unlock_shared(); }

  private:
    std::shared_mutex mutex_;
};

class SCOPED_CAPABILITY MutexLock {
  public:
    explicit MutexLock(Mutex& mutex) ACQUIRE(mutex) : mutex_(mutex) { mutex_.Lock(); }
    MutexLock(const MutexLock&) = delete;
    MutexLock& operator=(const MutexLock&) = delete;
    ~MutexLock() RELEASE() { mutex_.Unlock(); }

  private:
    Mutex& mutex_;
};

class SCOPED_CAPABILITY WriterLock {
  public:
    explicit WriterLock(SharedMutex& mutex) ACQUIRE(mutex) : mutex_(mutex) { mutex_.Lock(); }
    WriterLock(const WriterLock&) = delete;
    WriterLock& operator=(const WriterLock&) = delete;
    ~WriterLock() RELEASE() { mutex_.Unlock(); }

  private:
    SharedMutex& mutex_;
};

class SCOPED_CAPABILITY ReaderLock {
  public:
    explicit ReaderLock(SharedMutex& mutex) ACQUIRE_SHARED(mutex) : mutex_(mutex) {
        mutex_.LockShared();
    }
    ReaderLock(const ReaderLock&) = delete;
    ReaderLock& operator=(const ReaderLock&) = delete;
    ~ReaderLock() RELEASE() { mutex_.UnlockShared(); }

  private:
    SharedMutex& mutex_;
};

}  // namespace android::sdcardfs
