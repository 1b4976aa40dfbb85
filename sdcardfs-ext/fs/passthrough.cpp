// SPDX-License-Identifier: Apache-2.0

#include "fs/passthrough.h"

#include <linux/fuse.h>
#include <sys/ioctl.h>

#include <android-base/logging.h>

namespace android::sdcardfs {

ErrnoOr<int> OpenBackingFile(borrowed_fd fuse_fd, borrowed_fd file) {
    fuse_backing_map map = {.fd = file.get(), .flags = 0, .padding = 0};
    const int id = ioctl(fuse_fd.get(), FUSE_DEV_IOC_BACKING_OPEN, &map);
    TRY(CheckCall(id));
    return id;
}

void CloseBackingFile(borrowed_fd fuse_fd, int backing_id) {
    if (ioctl(fuse_fd.get(), FUSE_DEV_IOC_BACKING_CLOSE, &backing_id) != 0) {
        PLOG(WARNING) << "cannot close backing file " << backing_id;
    }
}

bool MayUsePassthrough(borrowed_fd fuse_fd) {
    // The kernel checks the caller before the descriptor.
    const auto id = OpenBackingFile(fuse_fd, -1);
    return !id.ok() && id.error() == EBADF;
}

}  // namespace android::sdcardfs
