// SPDX-License-Identifier: Apache-2.0

#include "fs/attribute_ops.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "util/mount_info.h"

namespace android::sdcardfs {
namespace {

timespec TimeToSet(const timespec& time, bool set, bool now) {
    if (now) return {0, UTIME_NOW};
    return set ? time : timespec{0, UTIME_OMIT};
}

}  // namespace

void AttributeOps::ReplyAttributes(const Request& request, NodeId id, const struct stat& lower_st,
                                   const Tag& tag, const ReplyCache::Ticket& ticket) const {
    const struct stat st = presenter.Present(lower_st, tag);
    fuse_reply_attr(request.req, &st, cache.AttributeTimeout(ticket, id, lower_st));
}

ErrnoOr<void> AttributeOps::GetAttributes(Request& request, NodeId id,
                                          fuse_file_info* /*file*/) const {
    ReplyCache::Ticket ticket = cache.Begin();
    // A file is not checked, since this may be fstat() on a descriptor that another process passed
    // on. A stat() by path has been checked at its FUSE_LOOKUP.
    const bool is_directory = S_ISDIR(TRY(nodes.LowerIdOf(id)).type);
    if (!is_directory) checker.Note(request, FUSE_GETATTR, id);
    const Tag tag = TRY(is_directory ? checker.Check({request, FUSE_GETATTR, SDCARD_NEED_SEE}, id)
                                     : checker.TagOf(id));
    const auto opened = opener.OpenOrShare(id, O_PATH);
    if (const auto remains = opened.ok() ? std::nullopt : opener.Remains(id)) {
        ReplyAttributes(request, id, *remains, tag, {});
        return {};
    }
    const SharedFd fd = TRY(opened);
    if (is_directory) cache.Watch(&ticket, tag, id, *fd);
    const struct stat st = TRY(Stat(*fd));
    data_path.OnGetAttributes(id, st);
    ReplyAttributes(request, id, st, tag, ticket);
    return {};
}

// chmod() and chown() succeed and change nothing, as on stock Android.
ErrnoOr<void> AttributeOps::SetAttributes(Request& request, NodeId id, struct stat* attr,
                                          int to_set, fuse_file_info* file) const {
    const auto asked = [to_set](int flags) { return (to_set & flags) != 0; };

    // Only ftruncate() comes with a file, which was checked when it was opened for writing.
    if (file != nullptr) checker.Note(request, FUSE_SETATTR, id);
    const Tag tag =
            TRY(file == nullptr ? checker.Check({request, FUSE_SETATTR, SDCARD_NEED_WRITE}, id)
                                : checker.TagOf(id));

    const bool sets_times = asked(FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME);
    int flags = sets_times ? O_RDONLY : O_PATH;
    if (asked(FUSE_SET_ATTR_SIZE)) flags = O_RDWR;
    // The check went by the node's path, so the file must be reached that way too.
    const SharedFd fd = file != nullptr
                                ? TRY(opener.OpenOrShare(id, flags))
                                : std::make_shared<const unique_fd>(TRY(opener.Open(id, flags)));

    if (sets_times || asked(FUSE_SET_ATTR_SIZE)) {
        const ReplyCache::Change change(&cache);
        if (asked(FUSE_SET_ATTR_SIZE)) {
            TRY(data_path.Change(id, attr->st_size, 0,
                                 [&] { return CheckCall(ftruncate(fd->get(), attr->st_size)); }));
            data_path.clean_pages().Discard(id, attr->st_size, 0);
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
    }
    struct stat st = TRY(Stat(*fd));
    if (presenter.is_view() || !S_ISREG(st.st_mode) ||
        !asked(FUSE_SET_ATTR_UID | FUSE_SET_ATTR_MTIME) ||
        asked(FUSE_SET_ATTR_SIZE | FUSE_SET_ATTR_MTIME_NOW)) {
        ReplyAttributes(request, id, st, tag, {});
        return {};
    }
    // GNU cp -p sets an ACL next. The kernel gives anyone but the owner EPERM, which cp takes for a
    // failure, before it gives EOPNOTSUPP. No stat() shows this owner, since it expires at once.
    st = presenter.Present(st, tag);
    st.st_uid = request.uid;
    fuse_reply_attr(request.req, &st, 0);
    return {};
}

ErrnoOr<void> AttributeOps::Access(Request& request, NodeId id, int mask) const {
    sdcard_need need = (mask & R_OK) != 0 ? SDCARD_NEED_READ : SDCARD_NEED_SEE;
    if ((mask & W_OK) != 0) need = SDCARD_NEED_WRITE;
    const Tag tag = TRY(checker.Check({request, FUSE_ACCESS, need}, id));
    // The name may have come from the cache, and be gone.
    if (cache.Keeps(tag)) TRY(opener.OpenOrShare(id, O_PATH));
    fuse_reply_err(request.req, 0);
    return {};
}

// A symbolic link that somebody put in the lower tree can be listed and removed, but not followed.
ErrnoOr<void> AttributeOps::ReadLink(Request& /*request*/, NodeId /*id*/) const {
    return Fail(EPERM);
}

// Android's kernels send FUSE_CANONICAL_PATH for each open and inotify watch, and put the watch on
// the path in the reply. They follow symbolic links in it, which an app can put in its own lower
// directories at any moment. So the reply is /proc/self/fd/N/NAME, with no directory that an app
// could swap.
ErrnoOr<void> AttributeOps::CanonicalPath(Request& request, NodeId id) const {
    TRY(checker.Check({request, kPrecheck, SDCARD_NEED_READ}, id));
    const NodeOpener::Place place = TRY(opener.PlaceOf(id));
    const std::string path = ProcFdPath(place.dir) + "/" + place.name;
    fuse_reply_buf(request.req, path.c_str(), path.size() + 1);
    return {};
}

ErrnoOr<void> AttributeOps::StatFs(Request& request, NodeId /*id*/) const {
    struct statvfs st = {};
    TRY(CheckCall(fstatvfs(lower.root().get(), &st)));
    fuse_reply_statfs(request.req, &st);
    return {};
}

}  // namespace android::sdcardfs
