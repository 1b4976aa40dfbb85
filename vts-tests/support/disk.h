// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <string>

#include "support/calls.h"
#include "support/process.h"

namespace android::sdcardfs::vts {

// An ext4 on a loop device, in memory, that a test may fill, freeze and break.
class Disk {
  public:
    // Formats it and mounts it at `path`, for media_rw. The caller unmounts it.
    void Mount(const std::string& path, uint64_t mebibytes, const Arguments& mkfs_options = {},
               const std::string& mount_options = "");

    const std::string& device() const { return device_; }

    // Between these, every read and write of the device fails.
    void PullOut() const;
    void PutBack() const;

    // Whether the file system is still there, even if only for a descriptor or in another
    // namespace.
    bool InUse() const;

  private:
    void LimitSize(uint64_t bytes) const;

    std::string device_;
    unique_fd loop_;
};

}  // namespace android::sdcardfs::vts
