// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <stdint.h>

#include <string>

#include <android-base/result.h>
#include <android-base/unique_fd.h>

namespace android::obb_launch {

// A regular file, open for reading.
struct File {
    static base::Result<File> Open(const std::string& path);

    // Reads exactly `length` bytes.
    base::Result<void> ReadAt(void* buffer, size_t length, uint64_t offset) const;

    std::string path;
    base::unique_fd fd;
    uint64_t size = 0;
};

}  // namespace android::obb_launch
