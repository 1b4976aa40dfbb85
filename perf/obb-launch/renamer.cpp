// SPDX-License-Identifier: Apache-2.0

#include "renamer.h"

#include <stdio.h>
#include <time.h>

#include <android-base/file.h>

namespace android::obb_launch {

using base::ErrnoError;
using base::Result;

namespace {

std::chrono::nanoseconds ThreadTime() {
    timespec now = {};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

Result<Renamer> Renamer::Create(const std::string& dir, size_t number) {
    Renamer renamer;
    if (dir.empty()) return renamer;
    renamer.from_ = dir + "/a" + std::to_string(number);
    renamer.to_ = dir + "/b" + std::to_string(number);
    if (!base::WriteStringToFile("", renamer.from_)) {
        return ErrnoError() << "create " << renamer.from_;
    }
    // The first may have to read the disk.
    if (auto r = renamer.Rename(); !r.ok()) return r.error();
    renamer.spent_ = {};
    return renamer;
}

Result<void> Renamer::Rename() {
    const auto earlier = ThreadTime();
    const auto start = ThreadTime();
    if (rename(from_.c_str(), to_.c_str()) != 0) return ErrnoError() << "rename " << from_;
    from_.swap(to_);
    // Of the three readings of the clock, only one falls between `start` and the end.
    spent_ += ThreadTime() - start + 2 * (start - earlier);
    return {};
}

}  // namespace android::obb_launch
