// SPDX-License-Identifier: Apache-2.0

#include <extfuse/passthrough.h>

#include <sys/ioctl.h>

#include <cerrno>
#include <cstdint>

namespace android::extfuse {
namespace {

using base::borrowed_fd;
using base::expected;

// The top bit of the last word of FUSE_INIT flags that the kernel has.
constexpr uint32_t kAndroidFlag = 1U << 31;
// FUSE_DEV_IOC_PASSTHROUGH_OPEN.
constexpr auto kAndroidOpen = _IOW(FUSE_DEV_IOC_MAGIC, 126, uint32_t);

expected<int, int> IdOrErrno(int result) {
    if (result < 0) return base::unexpected(errno);
    return result;
}

// For a call with descriptor -1. The kernel checks the caller first, so EBADF means permitted.
bool WasPermitted(const expected<int, int>& result) {
    return !result.ok() && result.error() == EBADF;
}

}  // namespace

expected<int, int> OpenBackingFile(borrowed_fd fuse_fd, borrowed_fd file) {
    fuse_backing_map map = {.fd = file.get(), .flags = 0, .padding = 0};
    return IdOrErrno(ioctl(fuse_fd.get(), FUSE_DEV_IOC_BACKING_OPEN, &map));
}

bool CloseBackingFile(borrowed_fd fuse_fd, int backing_id) {
    return ioctl(fuse_fd.get(), FUSE_DEV_IOC_BACKING_CLOSE, &backing_id) == 0;
}

bool MayOpenBackingFiles(borrowed_fd fuse_fd) {
    return WasPermitted(OpenBackingFile(fuse_fd, -1));
}

bool WantAndroidPassthrough(const fuse_init_in& offer, fuse_init_out* reply) {
    reply->flags |= offer.flags & kAndroidFlag;
    reply->flags2 |= offer.flags2 & kAndroidFlag;
    return ((offer.flags | offer.flags2) & kAndroidFlag) != 0;
}

expected<int, int> OpenAndroidPassthrough(borrowed_fd fuse_fd, borrowed_fd file) {
    uint32_t fd = file.get();
    return IdOrErrno(ioctl(fuse_fd.get(), kAndroidOpen, &fd));
}

bool MayOpenAndroidPassthrough(borrowed_fd fuse_fd) {
    return WasPermitted(OpenAndroidPassthrough(fuse_fd, -1));
}

}  // namespace android::extfuse
