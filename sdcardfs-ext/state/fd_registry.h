// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "state/node_table.h"
#include "state/shared.h"
#include "state/uid_budget.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// Stays open for its holder even if the file is released meanwhile.
using SharedFd = std::shared_ptr<const unique_fd>;

// Records which lower descriptors the daemon holds between requests, and for whom. The descriptor
// table outlives the serving process, and the next one learns from this what is in it. It also
// limits how many each uid may hold. Any thread may call.
class FdRegistry {
  public:
    static constexpr int kMaxDescriptors = 1 << 20;

    enum Kind : uint8_t { kUnused, kOpenFile, kPin, kFlock, kRecordLocks };

    struct Record {
        // An sdcard_view, which identifies the connection.
        uint8_t view = 0;
        bool readable = false;
        bool writable = false;
        bool bypasses_cache = false;
        uid_t uid = 0;
        pid_t pid = 0;
        int backing_id = 0;
        NodeId node = 0;
        uint64_t lower_ino = 0;
        // The FUSE file handle, and the kernel's id of a lock's owner.
        uint64_t handle = 0;
        uint64_t owner = 0;
    };
    struct Held {
        SharedFd fd;
        Record record;
    };

    // `limit` is how many descriptors the process can have.
    explicit FdRegistry(size_t limit);

    // Gives EMFILE once `uid` holds half of the descriptors that other uids have left free.
    ErrnoOr<void> Admit(uid_t uid) const;
    ErrnoOr<Held> Hold(Kind kind, unique_fd fd, const Record& record);
    void SetHandle(Held* held, uint64_t handle);
    // The descriptor is closed when its last holder lets go.
    void Drop(const Held& held);

    // For a new serving process, which calls Inherit() once for each kind and view before it
    // serves.
    std::vector<int> Descriptors() const;
    std::vector<Held> Inherit(Kind kind, uint8_t view);

  private:
    struct Row {
        std::atomic<Kind> kind;
        Record record;
    };
    struct Memory {
        std::atomic<int> end;
        // By descriptor.
        std::array<Row, kMaxDescriptors> rows;
    };

    Shared<Memory> memory_;
    mutable Mutex mutex_;
    UidBudget budget_ GUARDED_BY(mutex_);
};

}  // namespace android::sdcardfs
