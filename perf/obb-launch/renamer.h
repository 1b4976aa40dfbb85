// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <chrono>
#include <string>

#include <android-base/result.h>

namespace android::obb_launch {

// A background of renames. A workload gives it a turn before each operation, and leaves spent()
// out of its cost. A process running freely beside the workload would not do: a guest that counts
// instructions would give it all the time that the workload waits for the disk.
class Renamer {
  public:
    // Does nothing in its turns.
    Renamer() = default;
    // Renames a file of its own in `dir`, or nothing if that is empty. `number` tells threads
    // apart.
    static base::Result<Renamer> Create(const std::string& dir, size_t number = 0);

    base::Result<void> Turn() { return from_.empty() ? base::Result<void>() : Rename(); }
    // The CPU time of its turns.
    std::chrono::nanoseconds spent() const { return spent_; }

  private:
    base::Result<void> Rename();

    std::string from_;
    std::string to_;
    std::chrono::nanoseconds spent_{};
};

}  // namespace android::obb_launch
