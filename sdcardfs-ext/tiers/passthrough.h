// SPDX-License-Identifier: Apache-2.0

// FUSE passthrough, in upstream's form and in the older one of Android's kernels.

#pragma once

#include <linux/fuse.h>

#include "tiers/fuse.h"
#include "util/errno_or.h"

namespace android::sdcardfs {

enum class Passthrough : uint8_t { kNone, kUpstream, kAndroid };

// Each asks for its form if the kernel offers it, and returns whether it does. Only AOSP's libfuse
// knows Android's, so that one goes by FUSE_INIT itself, and amends libfuse's reply.
bool WantUpstreamPassthrough(fuse_conn_info* connection, bool lower_is_stacked);
bool WantAndroidPassthrough(const fuse_init_in& offer, fuse_init_out* reply);

// For kAndroid: makes this one open use `fd`. The kernel keeps that file until a reply with `file`
// claims it, so nothing may fail in between.
ErrnoOr<void> UseAndroidPassthrough(borrowed_fd fuse_fd, borrowed_fd fd, fuse_file_info* file);

// For kUpstream: registers a lower file, and returns the id for replies to open. libfuse has calls
// for this, but they need a request, and log each failure.
ErrnoOr<int> OpenBackingFile(borrowed_fd fuse_fd, borrowed_fd file);
// Returns whether there was such a file.
bool CloseBackingFile(borrowed_fd fuse_fd, int backing_id);

// Whether this process may register files on a connection that has negotiated `form`.
bool MayUsePassthrough(borrowed_fd fuse_fd, Passthrough form);

}  // namespace android::sdcardfs
