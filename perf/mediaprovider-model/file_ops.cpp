// SPDX-License-Identifier: Apache-2.0

// Requests that open a file or use an open one. A handle is the lower descriptor.

#include <fcntl.h>
#include <unistd.h>

#include <android-base/unique_fd.h>
#include <extfuse/passthrough.h>

#include "volume.h"

namespace android::mediaprovider_model {
namespace {

int Descriptor(const fuse_file_info* file) {
    return static_cast<int>(file->fh);
}

bool IsForWrite(const fuse_file_info* file) {
    return (file->flags & O_ACCMODE) != O_RDONLY;
}

// The writeback cache reads from a file that is open for writing, and chooses its own offsets.
int LowerFlags(const fuse_file_info* file) {
    return (file->flags & ~(O_ACCMODE | O_APPEND | O_DIRECT)) | O_CLOEXEC |
           (IsForWrite(file) ? O_RDWR : O_RDONLY);
}

// MediaProvider locks the lower files that it hands to apps, and then bypasses the page cache.
bool IsLocked(int fd) {
    struct flock lock = {};
    lock.l_type = F_WRLCK;
    return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

int MakeHandle(Volume& volume, fuse_ino_t id, base::unique_fd fd, fuse_file_info* file) {
    const int device = fuse_session_fd(volume.session);
    file->direct_io = (file->flags & O_DIRECT) != 0;
    file->keep_cache = volume.passthrough != Passthrough::kUpstream;
    if (volume.passthrough == Passthrough::kUpstream) {
        file->backing_id = volume.nodes.BackingId(
                id, [&] { return extfuse::OpenBackingFile(device, fd).value_or(0); });
        if (file->backing_id == 0) return EFAULT;
    } else if (volume.passthrough == Passthrough::kAndroid) {
        const auto passthrough_id = extfuse::OpenAndroidPassthrough(device, fd);
        if (!passthrough_id.ok()) return EFAULT;
        extfuse::SetAndroidPassthrough(file, *passthrough_id);
    } else if (IsLocked(fd.get())) {
        file->direct_io = true;
    }
    file->fh = fd.release();
    return 0;
}

int Open(fuse_req_t req, fuse_ino_t id, fuse_file_info* file) {
    const Call call(req, id);
    if (!call.IsVisible()) return ENOENT;
    if (const int error = call.volume.store.MayOpen(call.uid, call.path, IsForWrite(file))) {
        return error;
    }
    base::unique_fd fd(open(call.Lower().c_str(), LowerFlags(file)));
    if (fd < 0) return errno;
    if (const int error = MakeHandle(call.volume, id, std::move(fd), file)) return error;
    if (fuse_reply_open(req, file) != 0) close(Descriptor(file));
    return kReplied;
}

int Create(fuse_req_t req, fuse_ino_t parent, const char* name, mode_t /*mode*/,
           fuse_file_info* file) {
    const Call call(req, parent);
    if (!call.IsVisible()) return ENOENT;
    Volume& volume = call.volume;
    const std::string path = call.Child(name);
    if (const int error = volume.store.MayCreate(call.uid, path)) return error;
    base::unique_fd fd(open(volume.Lower(path).c_str(), LowerFlags(file) | O_CREAT, 0664));
    if (fd < 0) return errno;
    volume.store.Created(call.uid, path);

    fuse_entry_param entry;
    if (const int error = volume.MakeEntry(parent, name, path, &entry)) return error;
    if (const int error = MakeHandle(volume, entry.ino, std::move(fd), file)) {
        volume.Forget(entry.ino, 1);
        return error;
    }
    if (fuse_reply_create(req, &entry, file) != 0) close(Descriptor(file));
    return kReplied;
}

fuse_bufvec Range(const fuse_file_info* file, off_t offset, size_t size) {
    fuse_bufvec range = {};
    range.count = 1;
    range.buf[0].size = size;
    range.buf[0].flags = static_cast<fuse_buf_flags>(FUSE_BUF_IS_FD | FUSE_BUF_FD_SEEK);
    range.buf[0].fd = Descriptor(file);
    range.buf[0].pos = offset;
    return range;
}

void Read(fuse_req_t req, fuse_ino_t /*id*/, size_t size, off_t offset, fuse_file_info* file) {
    Volume::Of(req).trimmer.Transferred(Descriptor(file), size);
    fuse_bufvec range = Range(file, offset, size);
    fuse_reply_data(req, &range, {});
}

int Write(fuse_req_t req, fuse_ino_t /*id*/, const char* data, size_t size, off_t offset,
          fuse_file_info* file) {
    const ssize_t written = pwrite(Descriptor(file), data, size, offset);
    if (written < 0) return errno;
    Volume::Of(req).trimmer.Transferred(Descriptor(file), written);
    fuse_reply_write(req, written);
    return kReplied;
}

// Any answer but ENOSYS keeps the kernel asking at each close.
void Flush(fuse_req_t req, fuse_ino_t /*id*/, fuse_file_info* /*file*/) {
    fuse_reply_err(req, 0);
}

int Release(fuse_req_t req, fuse_ino_t /*id*/, fuse_file_info* file) {
    Volume::Of(req).trimmer.Closed(Descriptor(file));
    close(Descriptor(file));
    return 0;
}

int Sync(fuse_req_t /*req*/, fuse_ino_t /*id*/, int only_data, fuse_file_info* file) {
    return ErrnoOf(only_data ? fdatasync(Descriptor(file)) : fsync(Descriptor(file)));
}

int Allocate(fuse_req_t /*req*/, fuse_ino_t /*id*/, int mode, off_t offset, off_t size,
             fuse_file_info* file) {
    return ErrnoOf(fallocate(Descriptor(file), mode, offset, size));
}

}  // namespace

void AddFileOperations(fuse_lowlevel_ops* ops) {
    ops->open = Serve<Open>;
    ops->create = Serve<Create>;
    ops->read = Read;
    ops->write = Serve<Write>;
    ops->flush = Flush;
    ops->release = Serve<Release>;
    ops->fsync = Serve<Sync>;
    ops->fallocate = Serve<Allocate>;
}

}  // namespace android::mediaprovider_model
