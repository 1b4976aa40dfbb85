// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>

namespace android::sdcardfs {

// Zeroed memory that this process shares with those it starts. Only the pages that are touched
// take room. Like operator new, it aborts if there is no address space.
void* MapShared(size_t size);
void UnmapShared(void* memory, size_t size);

// Frees the whole pages in a part of such memory, which are then zero again.
void DiscardShared(void* begin, void* end);

// State that outlives the serving process, which may be killed between any two instructions. `T`
// has no pointers, and is valid when zeroed.
template <typename T>
class Shared {
  public:
    Shared() = default;
    Shared(const Shared&) = delete;
    Shared& operator=(const Shared&) = delete;
    ~Shared() { UnmapShared(value_, sizeof(T)); }

    T& operator*() const { return *value_; }
    T* operator->() const { return value_; }

  private:
    T* const value_ = static_cast<T*>(MapShared(sizeof(T)));
};

}  // namespace android::sdcardfs
