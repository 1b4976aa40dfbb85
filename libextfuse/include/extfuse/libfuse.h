// SPDX-License-Identifier: Apache-2.0

// Joins a Mount to a session of libfuse 3.17. Define FUSE_USE_VERSION first. It is all inline, so
// that the rest of libextfuse does not depend on libfuse.

#pragma once

#include <fcntl.h>
#include <linux/fuse.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>

#include <android-base/result.h>
#include <android-base/unique_fd.h>
#include <fuse_lowlevel.h>

namespace android::extfuse {

// For the file system's init handler, if it is going to bind with backing inodes. The kernel
// refuses those with the writeback cache, since both would own a file's size.
inline void WantBackingInodes(fuse_conn_info* connection) {
    connection->want &= ~FUSE_CAP_WRITEBACK_CACHE;
}

// Takes the place of fuse_session_mount(): gives `session` a copy of `device` and answers
// FUSE_INIT, which runs the init handler. Any of libfuse's loops can follow. libfuse does not get
// to see the FUSE_INIT flags in `declined`, which is the only way to turn some of them off.
inline base::Result<void> AnswerInit(fuse_session* session, base::borrowed_fd device,
                                     uint32_t declined = 0) {
    // Given such a path, libfuse mounts nothing and takes the descriptor over.
    base::unique_fd copy(fcntl(device.get(), F_DUPFD_CLOEXEC, 0));
    if (copy < 0 ||
        fuse_session_mount(session, ("/dev/fd/" + std::to_string(copy.get())).c_str()) != 0) {
        return base::ErrnoError() << "cannot give libfuse the device";
    }
    (void)copy.release();

    fuse_buf buffer = {};
    const int size = fuse_session_receive_buf(session, &buffer);
    const std::unique_ptr<void, decltype(&free)> memory(buffer.mem, free);
    auto* header = static_cast<fuse_in_header*>(buffer.mem);
    if (size <= 0 || header->opcode != FUSE_INIT) {
        return base::Error() << "the kernel sent no FUSE_INIT";
    }
    reinterpret_cast<fuse_init_in*>(header + 1)->flags &= ~declined;
    fuse_session_process_buf(session, &buffer);
    if (fuse_session_exited(session) != 0) return base::Error() << "libfuse refused FUSE_INIT";
    return {};
}

}  // namespace android::extfuse
