// SPDX-License-Identifier: Apache-2.0

// Upstream FUSE passthrough. libfuse has calls for this, but they need a request, and log each
// failure.

#pragma once

#include "common/errno_or.h"

namespace android::sdcardfs {

// Registers a lower file, and returns the id for replies to open.
ErrnoOr<int> OpenBackingFile(borrowed_fd fuse_fd, borrowed_fd file);
void CloseBackingFile(borrowed_fd fuse_fd, int backing_id);

// Whether this process may register files on a connection that has negotiated passthrough.
bool MayUsePassthrough(borrowed_fd fuse_fd);

}  // namespace android::sdcardfs
