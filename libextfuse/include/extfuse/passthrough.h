// SPDX-License-Identifier: Apache-2.0

// FUSE passthrough, for kernels without ExtFUSE: upstream's form (Linux 6.9), and the older one of
// Android's kernels. <extfuse/libfuse.h> has the two calls that need libfuse's types. Errors are
// positive errnos.

#pragma once

#include <linux/fuse.h>

#include <android-base/expected.h>
#include <android-base/unique_fd.h>

namespace android::extfuse {

// Upstream's form. Registers a lower file, and returns the backing_id for replies to FUSE_OPEN.
// libfuse has calls for this, but they need a request, and log each failure.
base::expected<int, int> OpenBackingFile(base::borrowed_fd fuse_fd, base::borrowed_fd file);
// Returns whether the id was registered.
bool CloseBackingFile(base::borrowed_fd fuse_fd, int backing_id);
// Whether this process may register files, once FUSE_INIT has turned passthrough on.
bool MayOpenBackingFiles(base::borrowed_fd fuse_fd);

// Android's form. Only AOSP's libfuse knows its flag, so call this from InitHooks::amend. Returns
// whether the kernel offers it.
bool WantAndroidPassthrough(const fuse_init_in& offer, fuse_init_out* reply);
// Registers a lower file for one open, and returns the id for SetAndroidPassthrough(). The kernel
// keeps the file until a reply carries that id, so nothing may fail in between.
base::expected<int, int> OpenAndroidPassthrough(base::borrowed_fd fuse_fd, base::borrowed_fd file);
bool MayOpenAndroidPassthrough(base::borrowed_fd fuse_fd);

}  // namespace android::extfuse
