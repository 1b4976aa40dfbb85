// SPDX-License-Identifier: Apache-2.0

#include "fs/splice.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <unistd.h>

#include <array>

#include "util/mutex.h"

namespace android::sdcardfs {
namespace {

// Room for a header and the largest read, at any offset.
constexpr int kPipeSize = 2 * kMaxRequestData;

struct Pipe {
    Mutex mutex;
    // Empty while the mutex is free.
    unique_fd out GUARDED_BY(mutex);
    unique_fd in GUARDED_BY(mutex);
};

bool Send(Pipe* pipe, const Request& request, borrowed_fd fuse_fd, borrowed_fd file, off64_t offset,
          size_t size) REQUIRES(pipe->mutex) {
    if (pipe->in < 0 && (!base::Pipe(&pipe->out, &pipe->in, O_CLOEXEC | O_NONBLOCK) ||
                         fcntl(pipe->in.get(), F_SETPIPE_SZ, kPipeSize) < 0)) {
        return false;
    }
    const fuse_out_header header = {
            .len = static_cast<uint32_t>(sizeof(header) + size),
            .error = 0,
            .unique = request.unique | (request.resent ? FUSE_UNIQUE_RESEND : 0)};
    if (write(pipe->in.get(), &header, sizeof(header)) != sizeof(header)) return false;

    for (size_t left = size; left != 0;) {
        const ssize_t count =
                splice(file.get(), &offset, pipe->in.get(), nullptr, left, SPLICE_F_NONBLOCK);
        if (count <= 0) return false;
        left -= count;
    }
    return splice(pipe->out.get(), nullptr, fuse_fd.get(), nullptr, header.len, 0) ==
           static_cast<ssize_t>(header.len);
}

}  // namespace

bool SpliceReply(const Request& request, borrowed_fd fuse_fd, borrowed_fd file, off_t offset,
                 size_t size) {
    // Not one for each thread, which would take too many descriptors.
    static std::array<Pipe, 4> pipes;
    for (Pipe& pipe : pipes) {
        if (!pipe.mutex.TryLock()) continue;
        const bool sent = Send(&pipe, request, fuse_fd, file, offset, size);
        if (!sent) {
            pipe.in.reset();
            pipe.out.reset();
        }
        pipe.mutex.Unlock();
        return sent;
    }
    return false;
}

}  // namespace android::sdcardfs
