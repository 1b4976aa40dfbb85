// SPDX-License-Identifier: Apache-2.0

// Opening files, and I/O where the kernel does not do it by itself.

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/uio.h>
#include <unistd.h>

#include <chrono>

#include <android-base/logging.h>

#include "fs/file_system.h"

namespace android::sdcardfs {
namespace {

using namespace std::chrono_literals;

bool IsForWriting(const fuse_file_info& file) {
    return (file.flags & O_ACCMODE) != O_RDONLY;
}

// Changes whenever the file does. Zero while the clock may still give the next change the same
// time; FAT's ticks every two seconds.
uint64_t DataStamp(borrowed_fd fd) {
    const auto st = Stat(fd);
    if (!st.ok()) return 0;

    const auto changed = std::chrono::seconds(st->st_ctim.tv_sec) +
                         std::chrono::nanoseconds(st->st_ctim.tv_nsec);
    const auto age = std::chrono::system_clock::now().time_since_epoch() - changed;
    return age > (st->st_ctim.tv_nsec == 0 ? 2050ms : 50ms) ? changed.count() : 0;
}

}  // namespace

int FileSystem::OpenBacking(int fd) const {
    if (passthrough_ != Passthrough::kUpstream) return 0;
    const auto id = OpenBackingFile(fuse_fd_, fd);
    if (id.ok()) return *id;

    static std::once_flag logged;
    std::call_once(logged, [&] {
        LOG(WARNING) << "serving some files without passthrough: " << strerror(id.error());
    });
    return 0;
}

void FileSystem::AddOpenFile(fuse_req_t req, NodeId id, unique_fd fd, fuse_file_info* file) {
    if (passthrough_ == Passthrough::kAndroid) EnableAndroidPassthrough(req, fd, file);
    // Never with passthrough: the kernel fails an open that has both.
    if (passthrough_ == Passthrough::kNone) {
        const uint64_t stamp = DataStamp(fd);
        file->keep_cache = nodes_->ExchangeDataStamp(id, stamp) == stamp && stamp != 0;
        file->direct_io =
                volume_.page_caches.Open(LowerInoOf(id), {session_, id}, IsForWriting(*file));
    }
    file->backing_id = open_files_.Add(id, std::move(fd), IsForWriting(*file),
                                       [this](int lower) { return OpenBacking(lower); });
}

void FileSystem::DataChanged(NodeId id, off_t offset, off_t length) {
    if (passthrough_ != Passthrough::kNone) return;
    volume_.page_caches.Changed(LowerInoOf(id), {session_, id}, offset, length);
}

void FileSystem::ReleaseOpenFile(NodeId id, const fuse_file_info& file) {
    if (passthrough_ == Passthrough::kNone) {
        volume_.page_caches.Release(LowerInoOf(id), {session_, id}, IsForWriting(file));
    }
    if (const int backing_id = open_files_.Release(id)) CloseBackingFile(fuse_fd_, backing_id);
}

ErrnoOr<void> FileSystem::Create(fuse_req_t req, NodeId parent, const char* name, mode_t /*mode*/,
                                 fuse_file_info* file) {
    unique_fd fd;
    const auto entry =
            MakeEntry({req, FUSE_CREATE, SDCARD_NEED_RELINK}, parent, name, [&](int dir) {
                const int access = IsForWriting(*file) ? O_RDWR : O_RDONLY;
                fd.reset(openat(dir, name, access | O_CREAT | O_EXCL | O_CLOEXEC, kLowerFileMode));
                return CheckCall(fd.get());
            });
    if (!entry.ok()) {
        // It has appeared in the lower tree since the lookup. ESTALE makes the kernel look again.
        const bool retry = entry.error() == EEXIST && (file->flags & O_EXCL) == 0;
        return Fail(retry ? ESTALE : entry.error());
    }

    AddOpenFile(req, entry->ino, std::move(fd), file);
    if (fuse_reply_create(req, &*entry, file) != 0) {
        ReleaseOpenFile(entry->ino, *file);
        Forget(entry->ino, 1);
    }
    return {};
}

ErrnoOr<void> FileSystem::Open(fuse_req_t req, NodeId id, fuse_file_info* file) {
    const bool writing = IsForWriting(*file);
    TRY(guard_.Check({req, FUSE_OPEN, writing ? SDCARD_NEED_WRITE : SDCARD_NEED_READ}, id));
    // The page cache reads around partial writes, so a writer must be able to read too.
    AddOpenFile(req, id, TRY(locator_.Open(id, writing ? O_RDWR : O_RDONLY)), file);
    if (fuse_reply_open(req, file) != 0) ReleaseOpenFile(id, *file);
    return {};
}

ErrnoOr<void> FileSystem::Release(fuse_req_t req, NodeId id, fuse_file_info* file) {
    ReleaseOpenFile(id, *file);
    fuse_reply_err(req, 0);
    return {};
}

ErrnoOr<void> FileSystem::Read(fuse_req_t req, NodeId id, size_t size, off_t offset,
                               fuse_file_info* /*file*/) {
    guard_.Note(req, FUSE_READ, id);
    const SharedFd fd = TRY(locator_.OpenOrShare(id, O_RDONLY));
    thread_local std::vector<char> buffer;
    if (buffer.size() < size) buffer.resize(size);

    // The kernel takes a short reply for the end of the file.
    size_t done = 0;
    while (done < size) {
        const ssize_t count = TEMP_FAILURE_RETRY(
                pread(fd->get(), &buffer[done], size - done, offset + static_cast<off_t>(done)));
        TRY(CheckCall(count));
        if (count == 0) break;
        done += count;
    }
    // The data is about to be in FUSE's page cache, and once is enough.
    if (done != 0) posix_fadvise(fd->get(), offset, static_cast<off_t>(size), POSIX_FADV_DONTNEED);
    fuse_reply_buf(req, buffer.data(), done);
    return {};
}

ErrnoOr<void> FileSystem::Write(fuse_req_t req, NodeId id, const char* data, size_t size,
                                off_t offset, fuse_file_info* file) {
    guard_.Note(req, FUSE_WRITE, id);
    const SharedFd fd = TRY(locator_.OpenOrShare(id, O_RDWR));
    // The kernel's idea of the end is out of date if the file has grown by another name.
    const bool append = (file->flags & O_APPEND) != 0 && file->writepage == 0;
    DataChanged(id, offset, append ? 0 : static_cast<off_t>(size));
    const iovec part = {const_cast<char*>(data), size};
    const ssize_t count =
            TEMP_FAILURE_RETRY(pwritev2(fd->get(), &part, 1, offset, append ? RWF_APPEND : 0));
    TRY(CheckCall(count));
    DataChanged(id, offset, append ? 0 : count);
    fuse_reply_write(req, count);
    return {};
}

// For directories too.
ErrnoOr<void> FileSystem::Sync(fuse_req_t req, NodeId id, int data_only, fuse_file_info* /*file*/) {
    guard_.Note(req, FUSE_FSYNC, id);
    const SharedFd fd = TRY(locator_.OpenOrShare(id, O_RDONLY));
    TRY(CheckCall(data_only != 0 ? fdatasync(fd->get()) : fsync(fd->get())));
    fuse_reply_err(req, 0);
    return {};
}

ErrnoOr<void> FileSystem::Allocate(fuse_req_t req, NodeId id, int mode, off_t offset, off_t length,
                                   fuse_file_info* /*file*/) {
    const SharedFd fd = TRY(locator_.OpenOrShare(id, O_RDWR));
    DataChanged(id, offset, length);
    TRY(CheckCall(fallocate(fd->get(), mode, offset, length)));
    DataChanged(id, offset, length);
    fuse_reply_err(req, 0);
    return {};
}

// Only SEEK_DATA and SEEK_HOLE get here, and nothing uses the shared descriptor's position.
ErrnoOr<void> FileSystem::Seek(fuse_req_t req, NodeId id, off_t offset, int whence,
                               fuse_file_info* /*file*/) {
    const SharedFd fd = TRY(locator_.OpenOrShare(id, O_RDONLY));
    const off_t found = lseek(fd->get(), offset, whence);
    TRY(CheckCall(found));
    fuse_reply_lseek(req, found);
    return {};
}

}  // namespace android::sdcardfs
