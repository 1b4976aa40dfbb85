// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string_view>

#include <android-base/logging.h>

#include "state/shared.h"

namespace android::sdcardfs {

// Saves bytes for the next serving process. After a kill during Save(), Load() gives either the old
// or the new bytes, never a mixture. For one thread.
template <size_t kCapacity>
class Checkpoint {
  public:
    void Save(std::string_view bytes) {
        CHECK_LE(bytes.size(), kCapacity);
        Copy& old = memory_->copies[memory_->saves % 2];
        Copy& next = memory_->copies[(memory_->saves + 1) % 2];
        next.size = bytes.copy(next.bytes.data(), kCapacity);
        memory_->saves++;
        DiscardShared(old.bytes.data(), old.bytes.data() + kCapacity);
    }

    // Valid until the next Save(), and unset before the first.
    std::optional<std::string_view> Load() const {
        if (memory_->saves == 0) return {};
        const Copy& copy = memory_->copies[memory_->saves % 2];
        return std::string_view(copy.bytes.data(), copy.size);
    }

  private:
    struct Copy {
        size_t size;
        std::array<char, kCapacity> bytes;
    };
    struct Memory {
        std::atomic<size_t> saves;
        std::array<Copy, 2> copies;
    };

    Shared<Memory> memory_;
};

}  // namespace android::sdcardfs
