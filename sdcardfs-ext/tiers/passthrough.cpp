// SPDX-License-Identifier: Apache-2.0

#include "tiers/passthrough.h"

#include <sys/ioctl.h>

namespace android::sdcardfs {
namespace {

// AOSP's libfuse gives upstream's names to Android's form. Any other sends `backing_id` in the same
// place, with a flag that those kernels ignore.
#ifdef FUSE_CAP_PASSTHROUGH_UPSTREAM
constexpr uint64_t kUpstreamCapability = FUSE_CAP_PASSTHROUGH_UPSTREAM;
constexpr auto kAndroidId = &fuse_file_info::passthrough_fh;
#else
constexpr uint64_t kUpstreamCapability = FUSE_CAP_PASSTHROUGH;
constexpr auto kAndroidId = &fuse_file_info::backing_id;
#endif

// In the last word of flags that the kernel has.
constexpr uint32_t kAndroidFlag = 1U << 31;
constexpr auto kAndroidOpen = _IOW(FUSE_DEV_IOC_MAGIC, 126, uint32_t);

ErrnoOr<int> OfferFile(borrowed_fd fuse_fd, borrowed_fd file) {
    uint32_t fd = file.get();
    const int id = ioctl(fuse_fd.get(), kAndroidOpen, &fd);
    TRY(CheckCall(id));
    return id;
}

}  // namespace

bool WantUpstreamPassthrough(fuse_conn_info* connection, bool lower_is_stacked) {
    if ((connection->capable & kUpstreamCapability) == 0) return false;
    connection->want |= kUpstreamCapability;
    connection->max_backing_stack_depth =
            lower_is_stacked ? FUSE_BACKING_STACKED_OVER : FUSE_BACKING_STACKED_UNDER;
    return true;
}

bool WantAndroidPassthrough(const fuse_init_in& offer, fuse_init_out* reply) {
    reply->flags |= offer.flags & kAndroidFlag;
    reply->flags2 |= offer.flags2 & kAndroidFlag;
    return ((offer.flags | offer.flags2) & kAndroidFlag) != 0;
}

ErrnoOr<void> UseAndroidPassthrough(borrowed_fd fuse_fd, borrowed_fd fd, fuse_file_info* file) {
    file->*kAndroidId = TRY(OfferFile(fuse_fd, fd));
    return {};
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

bool MayUsePassthrough(borrowed_fd fuse_fd, Passthrough form) {
    // The kernel checks the caller before the descriptor.
    const auto id =
            form == Passthrough::kAndroid ? OfferFile(fuse_fd, -1) : OpenBackingFile(fuse_fd, -1);
    return !id.ok() && id.error() == EBADF;
}

}  // namespace android::sdcardfs
