// SPDX-License-Identifier: Apache-2.0

#include <fcntl.h>
#include <unistd.h>

#include "fs/file_system.h"
#include "util/mount_info.h"

namespace android::sdcardfs {
namespace {

timespec TimeToSet(const timespec& time, bool set, bool now) {
    if (now) return {0, UTIME_NOW};
    return set ? time : timespec{0, UTIME_OMIT};
}

}  // namespace

double FileSystem::AttributeTimeout(const struct stat& st) const {
    // Reads from the page cache check the attributes, and would otherwise each cost a request.
    // On a view they hold the policy, and must show a change made through another.
    return tier_ == Tier::kNone && S_ISREG(st.st_mode) && !checker_.is_view() ? 0.5 : 0;
}

void FileSystem::ReplyAttributes(fuse_req_t req, const struct stat& lower, const Tag& tag) const {
    const struct stat st = checker_.Present(lower, tag);
    fuse_reply_attr(req, &st, AttributeTimeout(st));
}

ErrnoOr<void> FileSystem::GetAttributes(fuse_req_t req, NodeId id, fuse_file_info* /*file*/) {
    // For a file this may be fstat() on a descriptor from another process. Any other caller has
    // been checked on the way here.
    const bool is_directory = S_ISDIR(TRY(nodes_->LowerIdOf(id)).type);
    if (!is_directory) checker_.Note(req, FUSE_GETATTR, id);
    const Tag tag = TRY(is_directory ? checker_.Check({req, FUSE_GETATTR, SDCARD_NEED_SEE}, id)
                                     : checker_.TagOf(id));
    const struct stat st = TRY(Stat(*TRY(opener_.OpenOrShare(id, O_PATH))));
    DropUnsettledData(id, st);
    ReplyAttributes(req, st, tag);
    return {};
}

// Owner and mode are not the caller's to set, and as on the platform that is no error.
ErrnoOr<void> FileSystem::SetAttributes(fuse_req_t req, NodeId id, struct stat* attr, int to_set,
                                        fuse_file_info* file) {
    const auto asked = [to_set](int flags) { return (to_set & flags) != 0; };

    // Only ftruncate() comes with a file, which was checked when it was opened for writing.
    if (file != nullptr) checker_.Note(req, FUSE_SETATTR, id);
    const Tag tag = TRY(file == nullptr ? checker_.Check({req, FUSE_SETATTR, SDCARD_NEED_WRITE}, id)
                                        : checker_.TagOf(id));

    const bool sets_times = asked(FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME);
    int flags = sets_times ? O_RDONLY : O_PATH;
    if (asked(FUSE_SET_ATTR_SIZE)) flags = O_RDWR;
    // The check went by the node's path, so the file must be reached that way too.
    const SharedFd fd = file != nullptr
                                ? TRY(opener_.OpenOrShare(id, flags))
                                : std::make_shared<const unique_fd>(TRY(opener_.Open(id, flags)));

    if (asked(FUSE_SET_ATTR_SIZE)) {
        DataChanged(id, attr->st_size, 0);
        TRY(CheckCall(ftruncate(fd->get(), attr->st_size)));
        DataChanged(id, attr->st_size, 0);
    }
    if (sets_times) {
        const timespec times[] = {
                TimeToSet(attr->st_atim, asked(FUSE_SET_ATTR_ATIME),
                          asked(FUSE_SET_ATTR_ATIME_NOW)),
                TimeToSet(attr->st_mtim, asked(FUSE_SET_ATTR_MTIME),
                          asked(FUSE_SET_ATTR_MTIME_NOW)),
        };
        TRY(CheckCall(futimens(fd->get(), times)));
    }
    ReplyAttributes(req, TRY(Stat(*fd)), tag);
    return {};
}

ErrnoOr<void> FileSystem::Access(fuse_req_t req, NodeId id, int mask) {
    sdcard_need need = (mask & R_OK) != 0 ? SDCARD_NEED_READ : SDCARD_NEED_SEE;
    if ((mask & W_OK) != 0) need = SDCARD_NEED_WRITE;
    TRY(checker_.Check({req, FUSE_ACCESS, need}, id));
    fuse_reply_err(req, 0);
    return {};
}

// A link that somebody put in the lower tree can be listed and removed, but leads nowhere.
ErrnoOr<void> FileSystem::ReadLink(fuse_req_t /*req*/, NodeId /*id*/) {
    return Fail(EPERM);
}

// Android's kernels ask this for each open and inotify watch, and give the events to the file at
// the path in the reply. They follow links on the way, which an app can put in its own lower
// directories at any moment. So the path has only one name after a descriptor of ours.
ErrnoOr<void> FileSystem::CanonicalPath(fuse_req_t req, NodeId id) {
    TRY(checker_.Check({req, kPrecheck, SDCARD_NEED_READ}, id));
    const NodeOpener::Place place = TRY(opener_.PlaceOf(id));
    const std::string path = ProcFdPath(place.dir) + "/" + place.name;
    fuse_reply_buf(req, path.c_str(), path.size() + 1);
    return {};
}

ErrnoOr<void> FileSystem::StatFs(fuse_req_t req, NodeId /*id*/) {
    struct statvfs st = {};
    TRY(CheckCall(fstatvfs(volume_.lower.root().get(), &st)));
    fuse_reply_statfs(req, &st);
    return {};
}

}  // namespace android::sdcardfs
