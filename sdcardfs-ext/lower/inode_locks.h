// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "util/mutex.h"

namespace android::sdcardfs {

// Locks by lower inode number, so that they cover every view and every spelling of a name.
// Different inodes may share one. See util/mutex.h for the order.
class InodeLocks {
  public:
    // Held shared to look a name up, and exclusively to change one. The kernel's own lock does not
    // cover revalidation, or the same directory under another spelling or in another view.
    SharedMutex& Directory(uint64_t ino) { return directories_[ino % kStripes]; }

    // Held while appending, so that after a restart the file's size shows how much of the
    // interrupted FUSE_WRITE is in it.
    Mutex& Append(uint64_t ino) { return appends_[ino % kStripes]; }

  private:
    static constexpr size_t kStripes = 127;

    std::array<SharedMutex, kStripes> directories_;
    std::array<Mutex, kStripes> appends_;
};

// Holds two directories' locks exclusively, taken in address order. They may be the same lock,
// which the analysis cannot express.
class DirectoryPairLock {
  public:
    DirectoryPairLock(SharedMutex& one, SharedMutex& other) NO_THREAD_SAFETY_ANALYSIS
        : first_(std::min(&one, &other)),
          second_(std::max(&one, &other)) {
        first_->Lock();
        if (second_ != first_) second_->Lock();
    }
    DirectoryPairLock(const DirectoryPairLock&) = delete;
    DirectoryPairLock& operator=(const DirectoryPairLock&) = delete;
    ~DirectoryPairLock() NO_THREAD_SAFETY_ANALYSIS {
        if (second_ != first_) second_->Unlock();
        first_->Unlock();
    }

  private:
    SharedMutex* const first_;
    SharedMutex* const second_;
};

}  // namespace android::sdcardfs
