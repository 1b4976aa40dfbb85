// SPDX-License-Identifier: Apache-2.0

// FUSE passthrough, in upstream's form and in the older one of Android's kernels.

#pragma once

#include "common/errno_or.h"
#include "fs/fuse.h"

namespace android::sdcardfs {

enum class Passthrough : uint8_t { kNone, kUpstream, kAndroid };

// Asks for the best form that the kernel and libfuse both have.
Passthrough NegotiatePassthrough(fuse_conn_info* connection, bool lower_is_stacked);

// For kAndroid: makes this one open use `fd`. If that fails, its I/O comes to the daemon.
void EnableAndroidPassthrough(fuse_req_t req, borrowed_fd fd, fuse_file_info* file);

// For kUpstream: registers a lower file, and returns the id for replies to open. libfuse has calls
// for this, but they need a request, and log each failure.
ErrnoOr<int> OpenBackingFile(borrowed_fd fuse_fd, borrowed_fd file);
// Returns whether there was such a file.
bool CloseBackingFile(borrowed_fd fuse_fd, int backing_id);

// Whether this process may register files on a connection that has negotiated passthrough.
bool MayUsePassthrough(borrowed_fd fuse_fd);

}  // namespace android::sdcardfs
