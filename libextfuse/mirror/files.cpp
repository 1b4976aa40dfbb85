// SPDX-License-Identifier: Apache-2.0

// Open files.

#include <fcntl.h>
#include <unistd.h>

#include "open_file.h"
#include "server.h"

namespace android::extfuse {
namespace {

fuse_bufvec RangeOf(const fuse_file_info& file, off_t offset, size_t size) {
    fuse_bufvec range = {};
    range.count = 1;
    range.buf[0].size = size;
    range.buf[0].flags = static_cast<fuse_buf_flags>(FUSE_BUF_IS_FD | FUSE_BUF_FD_SEEK);
    range.buf[0].fd = OpenFile::Descriptor(file.fh);
    range.buf[0].pos = offset;
    return range;
}

// FUSE clears set-id bits before a change of a file's data, but leaves O_TRUNC to the server. The
// lower file system would not clear them either, since the server has CAP_FSETID.
int ClearSetId(const Caller& caller, const File& file) {
    if (caller.uid == 0) return 0;
    const auto st = file.Stat();
    if (!st.ok()) return st.error();

    mode_t mode = st->st_mode & ~S_ISUID;
    if ((mode & S_ISGID) != 0 && ((mode & S_IXGRP) != 0 || !caller.InGroup(st->st_gid))) {
        mode &= ~S_ISGID;
    }
    return mode == st->st_mode || chmod(file.ProcPath().c_str(), mode) == 0 ? 0 : errno;
}

}  // namespace

// The kernel sees to O_APPEND, O_SYNC and O_DIRECT above the server.
int Server::LowerFlags(int flags) const {
    int access = flags & O_ACCMODE;
    // The writeback cache reads the rest of a page that is partly written.
    if (access == O_WRONLY && settings_.writeback_cache) access = O_RDWR;
    return access | (flags & (O_TRUNC | O_NOATIME)) | O_CLOEXEC;
}

int Server::Open(Request& r, fuse_file_info* file) {
    if (const int error = hooks_.CheckOpen(r.caller, r.node.file, file->flags)) return error;
    base::unique_fd fd(open(r.node.file.ProcPath().c_str(), LowerFlags(file->flags)));
    if (fd < 0) return errno;
    if ((file->flags & O_TRUNC) != 0) {
        const int error = ClearSetId(r.caller, r.node.file);
        cache_.UpdateAll(r.node);
        if (error != 0) return error;
    }

    file->fh = OpenFile::Handle(fd.get());
    if (fuse_reply_open(r.Finish(), file) == 0) (void)fd.release();
    return 0;
}

int Server::Read(Request& r, size_t size, off_t offset, fuse_file_info* file) {
    fuse_bufvec range = RangeOf(*file, offset, size);
    fuse_reply_data(r.Finish(), &range, FUSE_BUF_SPLICE_MOVE);
    return 0;
}

int Server::Write(Request& r, fuse_bufvec* data, off_t offset, fuse_file_info* file) {
    fuse_bufvec range = RangeOf(*file, offset, fuse_buf_size(data));
    const ssize_t written = fuse_buf_copy(&range, data, {});
    cache_.UpdateAttributes(r.node);
    if (written < 0) return static_cast<int>(-written);
    fuse_reply_write(r.Finish(), written);
    return 0;
}

int Server::Fallocate(Request& r, int mode, off_t offset, off_t size, fuse_file_info* file) {
    const OpenFile lower(r.node, file, O_WRONLY);
    const int error = lower.fd() >= 0 && fallocate(lower.fd(), mode, offset, size) == 0 ? 0 : errno;
    cache_.UpdateAll(r.node);
    return error;
}

int Server::Fsync(Request& r, int data_only, fuse_file_info* file) {
    const OpenFile lower(r.node, file, O_RDONLY);
    if (lower.fd() < 0) return errno;
    return (data_only != 0 ? fdatasync(lower.fd()) : fsync(lower.fd())) == 0 ? 0 : errno;
}

// Some lower file systems report a failed write only when a descriptor is closed.
int Server::Flush(Request& /*r*/, fuse_file_info* file) {
    const int copy = fcntl(OpenFile::Descriptor(file->fh), F_DUPFD_CLOEXEC, 0);
    return copy >= 0 && close(copy) == 0 ? 0 : errno;
}

int Server::Release(Request& r, fuse_file_info* file) {
    close(OpenFile::Descriptor(file->fh));
    // For the access time, which is not worth an update after every read.
    cache_.UpdateAttributes(r.node);
    return 0;
}

}  // namespace android::extfuse
