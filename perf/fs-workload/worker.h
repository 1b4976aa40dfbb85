// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <stdint.h>

#include <algorithm>
#include <chrono>
#include <span>
#include <string>
#include <vector>

#include <android-base/result.h>
#include <android-base/unique_fd.h>

#include "obb-launch/random.h"
#include "obb-launch/renamer.h"
#include "replay.h"

namespace android::fs_workload {

using base::Result;
using Clock = std::chrono::steady_clock;

struct Params {
    std::string dir;
    Script script;
    uint64_t files = 1;
    uint64_t files_per_dir = 100;
    uint64_t file_size = 4096;
    uint64_t io_size = 4096;
    uint64_t threads = 1;
    // How long a workload that repeats one operation goes on.
    uint64_t millis = 100;
    // How many saves to make.
    uint64_t count = 100;
    // Off by default, since reading the clock would add to a count of instructions.
    bool latency = false;
};

// One thread's share of a workload: its file calls, and the tally of them.
class Worker {
  public:
    Worker(const Params& params, uint64_t index, obb_launch::Renamer renamer = {});

    // Runs `operation` and counts it.
    template <typename Operation>
    Result<void> Count(Operation operation) {
        if (auto r = renamer_.Turn(); !r.ok()) return r;
        if (operations_++ % kSamplingPeriod != 0 || !params_.latency) return operation();
        const Clock::time_point start = Clock::now();
        Result<void> result = operation();
        latencies_.push_back(Clock::now() - start);
        return result;
    }

    // Repeats `operation` for params().millis, in growing batches so that the clock is seldom read.
    template <typename Operation>
    Result<void> Repeat(Operation operation) {
        const Clock::time_point end = Clock::now() + std::chrono::milliseconds(params_.millis);
        do {
            for (uint64_t left = std::min(operations_ / 4 + 1, kLargestBatch); left > 0; left--) {
                if (auto r = Count(operation); !r.ok()) return r;
            }
        } while (Clock::now() < end + renamer_.spent());
        return {};
    }

    // Short transfers are errors. `size` is at most io_size.
    Result<void> ReadAt(int fd, const std::string& path, uint64_t size, uint64_t offset);
    Result<void> WriteAt(int fd, const std::string& path, uint64_t size, uint64_t offset);

    // These move the file's offset, io_size at a time.
    Result<void> ReadToEnd(int fd, const std::string& path);
    Result<void> Write(int fd, const std::string& path, uint64_t size);

    Result<void> ReadFile(const std::string& path);
    Result<void> CreateFile(const std::string& path, uint64_t size);

    // For a workload that makes its own calls.
    std::span<char> buffer() { return buffer_; }
    void AddBytes(uint64_t bytes) { bytes_ += bytes; }
    void Diverged(uint64_t line) { diverged_.push_back(line); }

    const Params& params() const { return params_; }
    uint64_t index() const { return index_; }
    uint64_t Below(uint64_t bound) { return random_.Below(bound); }
    uint64_t operations() const { return operations_; }
    uint64_t bytes() const { return bytes_; }
    const std::vector<Clock::duration>& latencies() const { return latencies_; }
    const std::vector<uint64_t>& diverged() const { return diverged_; }
    std::chrono::nanoseconds renaming() const { return renamer_.spent(); }

  private:
    // So that threads end together.
    static constexpr uint64_t kLargestBatch = 1024;
    // A prime, so that the samples do not keep step with read-ahead windows.
    static constexpr uint64_t kSamplingPeriod = 13;

    const Params& params_;
    const uint64_t index_;
    obb_launch::Random random_;
    obb_launch::Renamer renamer_;
    std::vector<char> buffer_;
    uint64_t operations_ = 0;
    uint64_t bytes_ = 0;
    std::vector<Clock::duration> latencies_;
    std::vector<uint64_t> diverged_;
};

// The paths DIR/dNNNNNNNN/fNNNNNNNN of a set of files. Formatting one with printf would cost as
// much as a stat.
class Tree {
  public:
    static constexpr uint64_t kMaxFiles = 100'000'000;

    explicit Tree(const Params& params);

    // Valid until the next call.
    const std::string& File(uint64_t number);
    std::string DirectoryOf(uint64_t number);

  private:
    const uint64_t files_per_dir_;
    std::string path_;
};

Result<base::unique_fd> Open(const std::string& path, int flags);
Result<void> Close(base::unique_fd fd, const std::string& path);
Result<void> Sync(int fd, const std::string& path);
Result<void> Stat(const std::string& path);
Result<void> MakeDirectory(const std::string& path);
Result<void> Unlink(const std::string& path);

}  // namespace android::fs_workload
