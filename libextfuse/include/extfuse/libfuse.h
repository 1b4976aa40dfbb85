// SPDX-License-Identifier: Apache-2.0

// Joins a Mount to a session of libfuse 3.17. Define FUSE_USE_VERSION first. It is all inline, so
// that the rest of libextfuse does not depend on libfuse.

#pragma once

#include <fcntl.h>
#include <linux/fuse.h>
#include <unistd.h>

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include <android-base/result.h>
#include <android-base/unique_fd.h>
#include <fuse_lowlevel.h>

namespace android::extfuse {

// For the file system's init handler, if it is going to bind with backing inodes. The kernel
// refuses those with the writeback cache, since both would own a file's size.
inline void WantBackingInodes(fuse_conn_info* connection) {
    connection->want &= ~FUSE_CAP_WRITEBACK_CACHE;
}

// AOSP's libfuse gives upstream's names to Android's older passthrough. Any other libfuse sends
// `backing_id` in the same field of the reply, with a flag that those kernels ignore.
#ifdef FUSE_CAP_PASSTHROUGH_UPSTREAM
inline constexpr uint64_t kUpstreamPassthroughCapability = FUSE_CAP_PASSTHROUGH_UPSTREAM;
inline constexpr auto kAndroidPassthroughField = &fuse_file_info::passthrough_fh;
#else
inline constexpr uint64_t kUpstreamPassthroughCapability = FUSE_CAP_PASSTHROUGH;
inline constexpr auto kAndroidPassthroughField = &fuse_file_info::backing_id;
#endif

// For the init handler of a file system that will not bind. Returns whether the kernel offers it.
inline bool WantUpstreamPassthrough(fuse_conn_info* connection, bool lower_is_stacked) {
    if ((connection->capable & kUpstreamPassthroughCapability) == 0) return false;
    connection->want |= kUpstreamPassthroughCapability;
    connection->max_backing_stack_depth =
            lower_is_stacked ? FUSE_BACKING_STACKED_OVER : FUSE_BACKING_STACKED_UNDER;
    return true;
}

// Puts an id from OpenAndroidPassthrough() into the reply to an open.
inline void SetAndroidPassthrough(fuse_file_info* file, int id) {
    file->*kAndroidPassthroughField = id;
}

struct InitHooks {
    // FUSE_INIT flags to hide from libfuse, which is the only way to turn some of them off.
    uint32_t declined = 0;
    // Called after the init handler and before the reply is sent, for flags that libfuse does not
    // know. If an older kernel's request is shorter, the rest of `offer` is zero.
    std::function<void(const fuse_init_in& offer, fuse_init_out* reply)> amend = {};
};

namespace internal {

struct InitReply {
    fuse_out_header header;
    fuse_init_out init;
};

// Has libfuse write its reply into a pipe, since its own hook for that differs between versions.
// Returns false with errno set.
inline bool CaptureInitReply(fuse_session* session, const fuse_buf& request, InitReply* reply) {
    const int fd = fuse_session_fd(session);
    const base::unique_fd device(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    base::unique_fd out;
    base::unique_fd in;
    if (device < 0 || !base::Pipe(&out, &in, O_CLOEXEC | O_NONBLOCK) ||
        dup3(in.get(), fd, O_CLOEXEC) < 0) {
        return false;
    }
    fuse_session_process_buf(session, &request);
    if (dup3(device.get(), fd, O_CLOEXEC) < 0) return false;

    const ssize_t size = read(out.get(), reply, sizeof(*reply));
    if (std::cmp_equal(size, reply->header.len) && reply->header.error == 0) return true;
    errno = EPROTO;
    return false;
}

}  // namespace internal

// Takes the place of fuse_session_mount(): gives `session` a copy of `device` and answers
// FUSE_INIT, which runs the init handler. Any of libfuse's loops can follow.
inline base::Result<void> AnswerInit(fuse_session* session, base::borrowed_fd device,
                                     const InitHooks& hooks) {
    // Given such a path, libfuse mounts nothing and takes the descriptor over.
    base::unique_fd copy(fcntl(device.get(), F_DUPFD_CLOEXEC, 0));
    if (copy < 0 ||
        fuse_session_mount(session, ("/dev/fd/" + std::to_string(copy.get())).c_str()) != 0) {
        return base::ErrnoError() << "cannot give libfuse the device";
    }
    (void)copy.release();

    struct {
        fuse_in_header header;
        fuse_init_in init;
        char rest[FUSE_MIN_READ_BUFFER];
    } request = {};
    const ssize_t size = TEMP_FAILURE_RETRY(read(device.get(), &request, sizeof(request)));
    if (size <= 0 || request.header.opcode != FUSE_INIT) {
        return base::Error() << "the kernel sent no FUSE_INIT";
    }
    // Some Android kernels put their passthrough flag in this bit, and sign-extend it into flags2.
    if ((request.init.flags & FUSE_INIT_RESERVED) != 0) request.init.flags2 = 0;
    request.init.flags &= ~hooks.declined;

    fuse_buf buffer = {};
    buffer.mem = &request;
    buffer.size = size;
    internal::InitReply reply = {};
    if (!internal::CaptureInitReply(session, buffer, &reply)) {
        return base::ErrnoError() << "libfuse did not accept FUSE_INIT";
    }
    if (hooks.amend) hooks.amend(request.init, &reply.init);
    if (write(device.get(), &reply, reply.header.len) < 0) {
        return base::ErrnoError() << "cannot answer FUSE_INIT";
    }
    return {};
}

inline base::Result<void> AnswerInit(fuse_session* session, base::borrowed_fd device,
                                     uint32_t declined = 0) {
    return AnswerInit(session, device, InitHooks{.declined = declined});
}

}  // namespace android::extfuse
