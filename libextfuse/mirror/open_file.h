// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <fcntl.h>

#include "request.h"

namespace android::extfuse {

// The lower file for one request. A handle is the server's descriptor plus one. What the kernel
// opened on its backing inode comes with a zero handle, and is opened again for the request.
class OpenFile {
  public:
    OpenFile(const Node& node, const fuse_file_info* file, int flags) {
        if (file != nullptr && file->fh != 0) {
            fd_ = Descriptor(file->fh);
            return;
        }
        owned_.reset(open(node.file.ProcPath().c_str(), flags | O_CLOEXEC));
        fd_ = owned_.get();
    }

    static uint64_t Handle(int fd) { return static_cast<uint64_t>(fd) + 1; }
    static int Descriptor(uint64_t handle) { return static_cast<int>(handle - 1); }

    // Negative, with errno set, if the file could not be opened.
    int fd() const { return fd_; }

  private:
    base::unique_fd owned_;
    int fd_;
};

}  // namespace android::extfuse
