// SPDX-License-Identifier: Apache-2.0

#include "fs/passthrough.h"

#include <linux/fuse.h>
#include <sys/ioctl.h>

#include <android-base/logging.h>

namespace android::sdcardfs {

// AOSP's libfuse gives upstream's name to Android's form.
#ifdef FUSE_CAP_PASSTHROUGH_UPSTREAM
constexpr uint64_t kUpstreamCapability = FUSE_CAP_PASSTHROUGH_UPSTREAM;
constexpr uint64_t kAndroidCapability = FUSE_CAP_PASSTHROUGH;

void EnableAndroidPassthrough(fuse_req_t req, borrowed_fd fd, fuse_file_info* file) {
    const int id = fuse_passthrough_enable(req, fd.get());
    if (id > 0) file->passthrough_fh = id;
}
#else
constexpr uint64_t kUpstreamCapability = FUSE_CAP_PASSTHROUGH;
constexpr uint64_t kAndroidCapability = 0;

void EnableAndroidPassthrough(fuse_req_t /*req*/, borrowed_fd /*fd*/, fuse_file_info* /*file*/) {
    LOG(FATAL) << "this libfuse cannot have negotiated Android's passthrough";
}
#endif

Passthrough NegotiatePassthrough(fuse_conn_info* connection, bool lower_is_stacked) {
    if ((connection->capable & kUpstreamCapability) != 0) {
        connection->want |= kUpstreamCapability;
        connection->max_backing_stack_depth =
                lower_is_stacked ? FUSE_BACKING_STACKED_OVER : FUSE_BACKING_STACKED_UNDER;
        return Passthrough::kUpstream;
    }
    connection->want |= connection->capable & kAndroidCapability;
    return (connection->capable & kAndroidCapability) != 0 ? Passthrough::kAndroid
                                                           : Passthrough::kNone;
}

ErrnoOr<int> OpenBackingFile(borrowed_fd fuse_fd, borrowed_fd file) {
    fuse_backing_map map = {.fd = file.get(), .flags = 0, .padding = 0};
    const int id = ioctl(fuse_fd.get(), FUSE_DEV_IOC_BACKING_OPEN, &map);
    TRY(CheckCall(id));
    return id;
}

bool CloseBackingFile(borrowed_fd fuse_fd, int backing_id) {
    return ioctl(fuse_fd.get(), FUSE_DEV_IOC_BACKING_CLOSE, &backing_id) == 0;
}

bool MayUsePassthrough(borrowed_fd fuse_fd) {
    // The kernel checks the caller before the descriptor.
    const auto id = OpenBackingFile(fuse_fd, -1);
    return !id.ok() && id.error() == EBADF;
}

}  // namespace android::sdcardfs
