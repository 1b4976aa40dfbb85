// SPDX-License-Identifier: Apache-2.0

// Open files and directories.

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <vector>

#include "file_system.h"
#include "open_file.h"

namespace android::stackfs {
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

}  // namespace

// The kernel sees to O_APPEND, O_SYNC and O_DIRECT above the server.
int FileSystem::LowerFlags(int flags) const {
    int access = flags & O_ACCMODE;
    // The writeback cache reads the rest of a page that is partly written.
    if (access == O_WRONLY && config_ >= Config::kOpt) access = O_RDWR;
    return access | (flags & (O_TRUNC | O_NOATIME)) | O_CLOEXEC;
}

int FileSystem::Open(fuse_req_t req, Node& node, fuse_file_info* file) {
    base::unique_fd fd(open(PathOf(node.fd).c_str(), LowerFlags(file->flags)));
    if (fd < 0) return errno;
    if ((file->flags & O_TRUNC) != 0) cache_.UpdateAll(node);

    file->fh = OpenFile::Handle(fd.get());
    if (fuse_reply_open(req, file) == 0) (void)fd.release();
    return kReplied;
}

int FileSystem::Read(fuse_req_t req, Node& /*node*/, size_t size, off_t offset,
                     fuse_file_info* file) {
    fuse_bufvec range = RangeOf(*file, offset, size);
    fuse_reply_data(req, &range, FUSE_BUF_SPLICE_MOVE);
    return kReplied;
}

int FileSystem::Write(fuse_req_t req, Node& node, fuse_bufvec* data, off_t offset,
                      fuse_file_info* file) {
    fuse_bufvec range = RangeOf(*file, offset, fuse_buf_size(data));
    const ssize_t written = fuse_buf_copy(&range, data, {});
    cache_.UpdateAttributes(node);
    if (written < 0) return static_cast<int>(-written);
    fuse_reply_write(req, written);
    return kReplied;
}

int FileSystem::Fallocate(fuse_req_t /*req*/, Node& node, int mode, off_t offset, off_t size,
                          fuse_file_info* file) {
    const OpenFile lower(node, file, O_WRONLY);
    const int error = lower.fd() >= 0 && fallocate(lower.fd(), mode, offset, size) == 0 ? 0 : errno;
    cache_.UpdateAll(node);
    return error;
}

// Offsets are the lower file system's, so a listing needs no state.
int FileSystem::Readdir(fuse_req_t req, Node& dir, size_t size, off_t offset,
                        fuse_file_info* file) {
    const OpenFile lower(dir, file, O_RDONLY);
    if (lower.fd() < 0 || lseek(lower.fd(), offset, SEEK_SET) < 0) return errno;
    std::vector<char> entries(size);
    const long length = syscall(__NR_getdents64, lower.fd(), entries.data(), size);
    if (length < 0) return errno;

    std::vector<char> reply(size);
    size_t used = 0;
    for (long position = 0; position < length;) {
        const auto* entry = reinterpret_cast<const dirent64*>(&entries[position]);
        struct stat st = {};
        st.st_ino = entry->d_ino;
        st.st_mode = entry->d_type << 12;  // Bionic has no DTTOIF.
        const size_t needed = fuse_add_direntry(req, reply.data() + used, size - used,
                                                entry->d_name, &st, entry->d_off);
        if (needed > size - used) break;
        used += needed;
        position += entry->d_reclen;
    }
    fuse_reply_buf(req, reply.data(), used);
    return kReplied;
}

int FileSystem::Fsync(fuse_req_t /*req*/, Node& node, int data_only, fuse_file_info* file) {
    const OpenFile lower(node, file, O_RDONLY);
    if (lower.fd() < 0) return errno;
    return (data_only != 0 ? fdatasync(lower.fd()) : fsync(lower.fd())) == 0 ? 0 : errno;
}

// Some lower file systems report a failed write only when a descriptor is closed.
int FileSystem::Flush(fuse_req_t /*req*/, Node& /*node*/, fuse_file_info* file) {
    const int copy = fcntl(OpenFile::Descriptor(file->fh), F_DUPFD_CLOEXEC, 0);
    return copy >= 0 && close(copy) == 0 ? 0 : errno;
}

int FileSystem::Release(fuse_req_t /*req*/, Node& node, fuse_file_info* file) {
    close(OpenFile::Descriptor(file->fh));
    // For the access time, which is not worth an update after every read.
    cache_.UpdateAttributes(node);
    return 0;
}

}  // namespace android::stackfs
