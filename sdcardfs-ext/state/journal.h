// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <climits>
#include <functional>
#include <string_view>

#include "state/node_table.h"
#include "state/request.h"
#include "state/shared.h"
#include "util/mutex.h"

namespace android::sdcardfs {

class FixedName {
  public:
    FixedName() = default;
    explicit FixedName(std::string_view name) { name.copy(bytes_.data(), NAME_MAX); }

    const char* c_str() const { return bytes_.data(); }

  private:
    std::array<char, NAME_MAX + 1> bytes_ = {};
};

// A change that must not be made twice, with what it takes to find out whether it was made. The
// next serving process can still use its descriptors.
struct Intent {
    enum Kind : uint8_t { kMake, kRemove, kRename, kExchange, kRespell, kAppend };

    struct End {
        // The lower directory, or for kAppend the file.
        int fd = -1;
        NodeId parent = 0;
        // Zero if the kernel has none under this name.
        NodeId node = 0;
        FixedName name;
        FixedName lower_name;

        Entry entry() const { return {parent, name.c_str(), lower_name.c_str()}; }
    };

    Kind kind = kMake;
    End from;
    End to;
    // Of the file that is removed or renamed.
    uint64_t ino = 0;
    // Who renames it.
    uid_t uid = 0;
    // For kRespell, which changes only the case of a name: the temporary name between its two
    // steps.
    FixedName detour;
    // For kAppend: the file's size, and how much of the request is in it and still to come.
    uint64_t size = 0;
    uint64_t written = 0;
    uint64_t left = 0;
};

// Remembers each Intent on one connection until its request is answered. After a restart the kernel
// resends unanswered requests, and a second mkdir() or append would be wrong. Progress is zero for
// a change that was not made, and otherwise 1, or for an append the number of bytes.
//
// Any thread may call.
class Journal {
  public:
    // Before any request is served, while the lower tree is as the last process left it.
    void Recover(const std::function<uint64_t(const Intent&)>& settle);

    // How far an earlier process got.
    uint64_t Progress(Request& request);
    // Runs `change`, which returns the progress.
    ErrnoOr<uint64_t> Apply(Request& request, const Intent& intent,
                            const std::function<ErrnoOr<uint64_t>()>& change);
    // After the reply.
    void Finish(Request& request);

  private:
    // Far more than there are threads, since a kill between a reply and Finish() leaks a slot.
    static constexpr size_t kSlots = 512;

    enum State : uint8_t { kFree, kPending, kSettled };
    struct Slot {
        uint64_t unique;
        uint64_t progress;
        std::atomic<State> state;
    };
    struct Memory {
        std::array<Slot, kSlots> slots;
        std::array<Intent, kSlots> intents;
    };

    size_t FindOwn(Request& request);
    size_t Allocate(Request& request);

    Shared<Memory> memory_;
    Mutex mutex_;
    // The slots of the requests that this process is serving.
    std::bitset<kSlots> in_use_ GUARDED_BY(mutex_);
};

}  // namespace android::sdcardfs
