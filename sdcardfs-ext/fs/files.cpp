// SPDX-License-Identifier: Apache-2.0

// Opening files, and I/O where the kernel does not do it by itself.

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "fs/file_system.h"
#include "fs/splice.h"
#include "state/request.h"

namespace android::sdcardfs {
namespace {

using namespace std::chrono_literals;

bool IsForWriting(const fuse_file_info& file) {
    return (file.flags & O_ACCMODE) != O_RDONLY;
}

// Changes whenever the file does. Zero while the clock may still give the next change the same
// time; FAT's ticks every two seconds.
uint64_t DataStamp(const struct stat& st) {
    const auto changed =
            std::chrono::seconds(st.st_ctim.tv_sec) + std::chrono::nanoseconds(st.st_ctim.tv_nsec);
    const auto age = std::chrono::system_clock::now().time_since_epoch() - changed;
    return age > (st.st_ctim.tv_nsec == 0 ? 2050ms : 50ms) ? changed.count() : 0;
}

// In place of a stamp: the page cache has data that was read while there was none.
constexpr uint64_t kUnsettled = 1;
// Below this, copying is cheaper than the two more system calls.
constexpr size_t kWorthSplicing = size_t{16} * 1024;

// The kernel takes a short reply for the end of the file.
ErrnoOr<void> ReplyByCopy(fuse_req_t req, borrowed_fd fd, off_t offset, size_t size) {
    thread_local std::vector<char> buffer;
    if (buffer.size() < size) buffer.resize(size);

    size_t done = 0;
    while (done < size) {
        const ssize_t count = TEMP_FAILURE_RETRY(
                pread(fd.get(), &buffer[done], size - done, offset + static_cast<off_t>(done)));
        TRY(CheckCall(count));
        if (count == 0) break;
        done += count;
    }
    fuse_reply_buf(req, buffer.data(), done);
    return {};
}

// A short count would reach the app as one, which it does not expect while there is room.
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

FdRegistry::Record FileSystem::RecordOf(fuse_req_t req, NodeId id,
                                        const fuse_file_info& file) const {
    return {.view = view_,
            .uid = fuse_req_ctx(req)->uid,
            .node = id,
            .lower_ino = LowerInoOf(id),
            .handle = file.fh,
            .owner = file.lock_owner};
}

ErrnoOr<void> FileSystem::AddOpenFile(fuse_req_t req, NodeId id, unique_fd fd,
                                      fuse_file_info* file) {
    file->fh = current_request.unique;
    if (current_request.resent) ReleaseOpenFile(id, file->fh);

    FdRegistry::Record open = RecordOf(req, id, *file);
    open.writable = IsForWriting(*file);
    // The kernel's own opens of this file use the lower page cache, and exclude any other.
    if (tier_ == Tier::kBpf) file->direct_io = true;
    if (uses_page_cache()) {
        const uint64_t stamp = DataStamp(TRY(Stat(fd)));
        file->keep_cache = nodes_->ExchangeDataStamp(id, stamp) == stamp && stamp != 0;
        open.bypasses_cache =
                volume_.page_caches.Open(open.lower_ino, {session_, id}, open.writable);
        file->direct_io = open.bypasses_cache;
    }
    const borrowed_fd lower = fd;
    const auto added = open_files_.Add(std::move(fd), open, passthrough_ == Passthrough::kUpstream);
    if (!added.ok() && uses_page_cache()) {
        volume_.page_caches.Release(open.lower_ino, {session_, id}, open.writable);
    }
    file->backing_id = TRY(added);
    if (passthrough_ != Passthrough::kAndroid) return {};

    // EINVAL is for a source that is stacked too deep, all of whose I/O then comes to us. After any
    // other error, this open alone would have a page cache, and miss what the others write.
    const auto passed = UseAndroidPassthrough(fuse_session_fd(session_), lower, file);
    if (passed.ok() || passed.error() == EINVAL) return {};
    ReleaseOpenFile(id, file->fh);
    return passed;
}

void FileSystem::DataChanged(NodeId id, off_t offset, off_t length) {
    if (!uses_page_cache()) return;
    volume_.page_caches.Changed(LowerInoOf(id), {session_, id}, offset, length);
}

// The kernel drops its pages when it sees another time or size. A change in the lower tree within
// one tick of the last brings neither.
void FileSystem::DropUnsettledData(NodeId id, const struct stat& st) {
    if (!uses_page_cache() || !S_ISREG(st.st_mode) || DataStamp(st) == 0) return;
    if (nodes_->ReplaceDataStamp(id, kUnsettled, 0) &&
        !volume_.page_caches.Drop({session_, id}, 0, 0)) {
        nodes_->ExchangeDataStamp(id, kUnsettled);
    }
}

void FileSystem::ReleaseOpenFile(NodeId id, uint64_t handle) {
    // First, so that no kill leaves a lock without its open file.
    volume_.locks.Release({.view = view_, .lower_ino = LowerInoOf(id), .handle = handle});
    const auto open = open_files_.Release(id, handle);
    if (open && uses_page_cache()) {
        volume_.page_caches.Release(open->lower_ino, {session_, id}, open->writable);
    }
}

ErrnoOr<void> FileSystem::Create(fuse_req_t req, NodeId parent, const char* name, mode_t /*mode*/,
                                 fuse_file_info* file) {
    if (journal_.Progress() == 0) TRY(volume_.registry.Admit(fuse_req_ctx(req)->uid));
    const int access = IsForWriting(*file) ? O_RDWR : O_RDONLY;
    unique_fd fd;
    const auto entry =
            MakeEntry({req, FUSE_CREATE, SDCARD_NEED_RELINK}, parent, name, [&](int dir) {
                fd.reset(openat(dir, name, access | O_CREAT | O_EXCL | O_CLOEXEC, kLowerFileMode));
                return CheckCall(fd.get());
            });
    if (!entry.ok()) {
        // It has appeared in the lower tree since the lookup. ESTALE makes the kernel look again.
        const bool retry = entry.error() == EEXIST && (file->flags & O_EXCL) == 0;
        return Fail(retry ? ESTALE : entry.error());
    }

    const auto add = [&]() -> ErrnoOr<void> {
        if (fd < 0) fd = TRY(opener_.Open(entry->ino, access));
        return AddOpenFile(req, entry->ino, std::move(fd), file);
    };
    const auto added = add();
    if (!added.ok() || fuse_reply_create(req, &*entry, file) != 0) {
        ReleaseOpenFile(entry->ino, file->fh);
        Forget(entry->ino, 1);
    }
    return added;
}

ErrnoOr<void> FileSystem::Open(fuse_req_t req, NodeId id, fuse_file_info* file) {
    const bool writing = IsForWriting(*file);
    TRY(checker_.Check({req, FUSE_OPEN, writing ? SDCARD_NEED_WRITE : SDCARD_NEED_READ}, id));
    TRY(volume_.registry.Admit(fuse_req_ctx(req)->uid));
    // The page cache reads around partial writes, so a writer must be able to read too.
    TRY(AddOpenFile(req, id, TRY(opener_.Open(id, writing ? O_RDWR : O_RDONLY)), file));
    if (fuse_reply_open(req, file) != 0) ReleaseOpenFile(id, file->fh);
    return {};
}

ErrnoOr<void> FileSystem::Release(fuse_req_t req, NodeId id, fuse_file_info* file) {
    ReleaseOpenFile(id, file->fh);
    fuse_reply_err(req, 0);
    return {};
}

ErrnoOr<void> FileSystem::Read(fuse_req_t req, NodeId id, size_t size, off_t offset,
                               fuse_file_info* /*file*/) {
    checker_.Note(req, FUSE_READ, id);
    const SharedFd fd = TRY(opener_.OpenOrShare(id, O_RDONLY));
    const struct stat st = TRY(Stat(*fd));
    if (DataStamp(st) == 0) nodes_->ExchangeDataStamp(id, kUnsettled);

    const size_t there = std::clamp<off_t>(st.st_size - offset, 0, static_cast<off_t>(size));
    if (there >= kWorthSplicing && SpliceReply(fuse_session_fd(session_), *fd, offset, there)) {
        fuse_reply_none(req);
    } else {
        TRY(ReplyByCopy(req, *fd, offset, size));
    }
    // Caching the data once is enough. In the other tiers, reads need the lower copy.
    if (there != 0 && uses_page_cache()) {
        posix_fadvise(fd->get(), offset, static_cast<off_t>(size), POSIX_FADV_DONTNEED);
    }
    return {};
}

ErrnoOr<uint64_t> FileSystem::Append(NodeId id, borrowed_fd fd, std::string_view data) {
    const uint64_t written = journal_.Progress();
    data.remove_prefix(written);

    const std::lock_guard lock(volume_.AppendLock(LowerInoOf(id)));
    Intent intent;
    intent.kind = Intent::kAppend;
    intent.from.fd = fd.get();
    intent.size = TRY(Stat(fd)).st_size;
    intent.written = written;
    intent.left = data.size();
    const auto total = journal_.Apply(intent, [&]() -> ErrnoOr<uint64_t> {
        return written + TRY(WriteAll(fd, data, 0, RWF_APPEND));
    });
    return total.ok() || written == 0 ? total : written;
}

ErrnoOr<void> FileSystem::Write(fuse_req_t req, NodeId id, const char* data, size_t size,
                                off_t offset, fuse_file_info* file) {
    checker_.Note(req, FUSE_WRITE, id);
    const SharedFd fd = TRY(opener_.OpenOrShare(id, O_RDWR));
    // The kernel's idea of the end is out of date if the file has grown by another name.
    const bool append = (file->flags & O_APPEND) != 0 && file->writepage == 0;
    DataChanged(id, offset, append ? 0 : static_cast<off_t>(size));
    const uint64_t count =
            TRY(append ? Append(id, *fd, {data, size}) : WriteAll(*fd, {data, size}, offset, 0));
    DataChanged(id, offset, append ? 0 : static_cast<off_t>(count));
    fuse_reply_write(req, count);
    return {};
}

// For directories too.
ErrnoOr<void> FileSystem::Sync(fuse_req_t req, NodeId id, int data_only, fuse_file_info* /*file*/) {
    checker_.Note(req, FUSE_FSYNC, id);
    const SharedFd fd = TRY(opener_.OpenOrShare(id, O_RDONLY));
    TRY(CheckCall(data_only != 0 ? fdatasync(fd->get()) : fsync(fd->get())));
    fuse_reply_err(req, 0);
    return {};
}

ErrnoOr<void> FileSystem::Allocate(fuse_req_t req, NodeId id, int mode, off_t offset, off_t length,
                                   fuse_file_info* /*file*/) {
    const SharedFd fd = TRY(opener_.OpenOrShare(id, O_RDWR));
    DataChanged(id, offset, length);
    TRY(CheckCall(fallocate(fd->get(), mode, offset, length)));
    DataChanged(id, offset, length);
    fuse_reply_err(req, 0);
    return {};
}

// Only SEEK_DATA and SEEK_HOLE get here, and nothing uses the shared descriptor's position.
ErrnoOr<void> FileSystem::Seek(fuse_req_t req, NodeId id, off_t offset, int whence,
                               fuse_file_info* /*file*/) {
    const SharedFd fd = TRY(opener_.OpenOrShare(id, O_RDONLY));
    const off_t found = lseek(fd->get(), offset, whence);
    TRY(CheckCall(found));
    fuse_reply_lseek(req, found);
    return {};
}

}  // namespace android::sdcardfs
