// SPDX-License-Identifier: Apache-2.0

#include "fs/file_ops.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "fs/splice.h"

namespace android::sdcardfs {
namespace {

// Below this, copying is cheaper than the two more system calls.
constexpr size_t kWorthSplicing = size_t{16} * 1024;

// Retries short reads, since the kernel takes a short reply to FUSE_READ for the end of the file.
ErrnoOr<std::string_view> ReadAll(const Request& request, borrowed_fd fd, off_t offset,
                                  size_t size) {
    std::vector<char>& buffer = *request.scratch;
    if (buffer.size() < size) buffer.resize(size);

    size_t done = 0;
    while (done < size) {
        const ssize_t count = TEMP_FAILURE_RETRY(
                pread(fd.get(), &buffer[done], size - done, offset + static_cast<off_t>(done)));
        TRY(CheckCall(count));
        if (count == 0) break;
        done += count;
    }
    return std::string_view(buffer.data(), done);
}

// Retries short writes, which apps do not expect while the disk has room.
ErrnoOr<uint64_t> WriteAll(borrowed_fd fd, std::string_view data, off_t offset, int flags) {
    size_t done = 0;
    while (done < data.size()) {
        const iovec part = {const_cast<char*>(data.data()) + done, data.size() - done};
        const ssize_t count = TEMP_FAILURE_RETRY(
                pwritev2(fd.get(), &part, 1, offset + static_cast<off_t>(done), flags));
        if (count < 0 && done == 0) return Fail(errno);
        if (count <= 0) break;
        done += count;
    }
    return done;
}

}  // namespace

ErrnoOr<void> FileOps::Open(Request& request, NodeId id, fuse_file_info* file) const {
    const bool writing = IsForWriting(*file);
    TRY(checker.Check({request, FUSE_OPEN, writing ? SDCARD_NEED_WRITE : SDCARD_NEED_READ}, id));
    TRY(handles.Admit(request.uid));
    // The page cache reads around partial writes, so a writer must be able to read too.
    TRY(handles.Add(request, id, TRY(opener.Open(id, writing ? O_RDWR : O_RDONLY)), file));
    if (fuse_reply_open(request.req, file) != 0) handles.Release(id, file->fh);
    return {};
}

ErrnoOr<void> FileOps::Release(Request& request, NodeId id, fuse_file_info* file) const {
    handles.Release(id, file->fh);
    fuse_reply_err(request.req, 0);
    return {};
}

ErrnoOr<void> FileOps::Read(Request& request, NodeId id, size_t size, off_t offset,
                            fuse_file_info* file) const {
    checker.Note(request, FUSE_READ, id);
    const SharedFd fd = TRY(opener.OpenOrShare(id, O_RDONLY));
    const struct stat st = TRY(Stat(*fd));
    TRY(data_path.BeforeRead(id, st));

    const size_t there = std::clamp<off_t>(st.st_size - offset, 0, static_cast<off_t>(size));
    CleanPages& clean = data_path.clean_pages();
    const bool noted = (file->flags & O_DIRECT) == 0 && clean.Wants(id, offset, size);
    if (!noted && there >= kWorthSplicing && SpliceReply(request, fuse_fd, *fd, offset, there)) {
        fuse_reply_none(request.req);
    } else {
        const std::string_view data = TRY(ReadAll(request, *fd, offset, size));
        if (noted) {
            // The kernel fills the rest with zeros.
            char* const pages = request.scratch->data();
            std::fill(pages + data.size(), pages + size, 0);
            clean.Note(id, offset, {pages, size});
        }
        fuse_reply_buf(request.req, data.data(), data.size());
    }
    if (there != 0) data_path.AfterRead(*fd, offset, size);
    return {};
}

ErrnoOr<uint64_t> FileOps::Append(Request& request, NodeId id, borrowed_fd fd,
                                  std::string_view data) const {
    const uint64_t written = journal.Progress(request);
    data.remove_prefix(written);

    const MutexLock lock(inode_locks.Append(nodes.LowerInoOf(id)));
    Intent intent;
    intent.kind = Intent::kAppend;
    intent.from.fd = fd.get();
    intent.size = TRY(Stat(fd)).st_size;
    intent.written = written;
    intent.left = data.size();
    const auto total = journal.Apply(request, intent, [&]() -> ErrnoOr<uint64_t> {
        return written + TRY(WriteAll(fd, data, 0, RWF_APPEND));
    });
    return total.ok() || written == 0 ? total : written;
}

ErrnoOr<uint64_t> FileOps::WriteBack(Request& request, NodeId id, borrowed_fd fd,
                                     std::string_view dirty, off_t offset) const {
    const CleanPages& clean = data_path.clean_pages();
    if (!clean.Wants(id, offset, dirty.size())) return WriteAll(fd, dirty, offset, 0);
    const std::string_view lower = TRY(ReadAll(request, fd, offset, dirty.size()));
    const CleanPages::Patch patch = clean.Merge(id, offset, dirty, lower);
    // The kernel ignores the count of a write-back.
    if (TRY(WriteAll(fd, patch.data, patch.offset, 0)) != patch.data.size()) return Fail(ENOSPC);
    return dirty.size();
}

ErrnoOr<void> FileOps::Write(Request& request, NodeId id, const char* data, size_t size,
                             off_t offset, fuse_file_info* file) const {
    checker.Note(request, FUSE_WRITE, id);
    const SharedFd fd = TRY(opener.OpenOrShare(id, O_RDWR));
    // For O_APPEND, ignore `offset`: the kernel's size is stale if the file has grown through
    // another spelling, another view or the lower tree.
    const bool append = (file->flags & O_APPEND) != 0 && file->writepage == 0;
    uint64_t count = 0;
    const auto write = [&] {
        if (append) return Append(request, id, *fd, {data, size});
        if (file->writepage != 0) return WriteBack(request, id, *fd, {data, size}, offset);
        return WriteAll(*fd, {data, size}, offset, 0);
    };
    TRY(data_path.Change(id, offset, append ? 0 : static_cast<off_t>(size), [&]() -> ErrnoOr<void> {
        count = TRY(write());
        data_path.clean_pages().Note(id, offset, {data, count});
        return {};
    }));
    fuse_reply_write(request.req, count);
    return {};
}

// For directories too.
ErrnoOr<void> FileOps::Sync(Request& request, NodeId id, int data_only,
                            fuse_file_info* /*file*/) const {
    checker.Note(request, FUSE_FSYNC, id);
    const SharedFd fd = TRY(opener.OpenOrShare(id, O_RDONLY));
    TRY(CheckCall(data_only != 0 ? fdatasync(fd->get()) : fsync(fd->get())));
    fuse_reply_err(request.req, 0);
    return {};
}

ErrnoOr<void> FileOps::Allocate(Request& request, NodeId id, int mode, off_t offset, off_t length,
                                fuse_file_info* /*file*/) const {
    const SharedFd fd = TRY(opener.OpenOrShare(id, O_RDWR));
    TRY(data_path.Change(id, offset, length,
                         [&] { return CheckCall(fallocate(fd->get(), mode, offset, length)); }));
    if ((mode & ~FALLOC_FL_KEEP_SIZE) != 0) data_path.clean_pages().Discard(id, offset, length);
    fuse_reply_err(request.req, 0);
    return {};
}

// Only SEEK_DATA and SEEK_HOLE get here, and nothing uses the shared descriptor's position.
ErrnoOr<void> FileOps::Seek(Request& request, NodeId id, off_t offset, int whence,
                            fuse_file_info* /*file*/) const {
    const SharedFd fd = TRY(opener.OpenOrShare(id, O_RDONLY));
    const off_t found = lseek(fd->get(), offset, whence);
    TRY(CheckCall(found));
    fuse_reply_lseek(request.req, found);
    return {};
}

}  // namespace android::sdcardfs
