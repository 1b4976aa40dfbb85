// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include "state/request.h"
#include "util/errno_or.h"

namespace android::sdcardfs {

// Answers `request` with exactly `size` bytes of `file`, which never pass through our memory.
// Returns false, having sent nothing, if it cannot get them all. Any thread may call.
//
// libfuse can splice too, but would send what it had read before an I/O error, and the kernel takes
// a short reply for the end of the file.
bool SpliceReply(const Request& request, borrowed_fd fuse_fd, borrowed_fd file, off_t offset,
                 size_t size);

}  // namespace android::sdcardfs
