// SPDX-License-Identifier: Apache-2.0

#include "fs/create_ops.h"

#include <fcntl.h>
#include <unistd.h>

namespace android::sdcardfs {

ErrnoOr<fuse_entry_param> CreateOps::MakeEntry(
        Request& request, uint32_t opcode, NodeId parent, const char* name,
        const std::function<ErrnoOr<void>(int)>& make) const {
    const bool is_directory = opcode == FUSE_MKDIR;
    const sdcard_need need = is_directory ? SDCARD_NEED_MKDIR : SDCARD_NEED_RELINK;
    ReplyCache::Ticket ticket = cache.Begin();
    const Tag tag = TRY(checker.CheckName({request, opcode, need}, parent, name));
    TRY(changes.CheckSpelling(request, parent, name));
    std::string path = TRY(changes.NewPath(parent, name));
    const unique_fd dir = TRY(opener.Open(parent, O_PATH));

    const uint64_t dir_ino = TRY(nodes.LowerIdOf(parent)).ino;
    const WriterLock lock(inode_locks.Directory(dir_ino));
    // The name may have been created since the kernel's FUSE_LOOKUP, perhaps in another case.
    const auto found = lower.Find(dir, name);
    if (!found.ok() && found.error() != ENOENT) return Fail(found.error());
    if (found.ok() && (!changes.AlreadyMade(request) || found->name != name)) return Fail(EEXIST);
    const uid_t uid = request.uid;
    {
        const ReplyCache::Change change(&cache);
        if (!found.ok()) {
            TRY(nodes.Admit(uid));
            Intent intent;
            intent.from.fd = dir.get();
            intent.from.lower_name = FixedName(name);
            TRY(changes.Apply(request, intent, nullptr, [&] { return make(dir.get()); }));
        }

        const auto assigned = quotas.Assign({dir, name, std::move(path), uid}, is_directory);
        if (!assigned.ok()) {
            unlinkat(dir.get(), name, is_directory ? AT_REMOVEDIR : 0);
            return Fail(assigned.error());
        }
        if (is_directory) TRY(MarkNoMedia(dir, name, tag));
    }
    cache.Watch(&ticket, tag, parent, dir);
    return entries.Remember({uid, Payer::kAdmitted}, {parent, name, name},
                            TRY(lower.StatChild(dir, name)), tag, ticket);
}

// As sdcard does, to keep the media scanner out of apps' own files.
ErrnoOr<void> CreateOps::MarkNoMedia(borrowed_fd parent, const char* name, const Tag& tag) const {
    const sdcard_zone zone = sdcard_zone_of(&tag);
    if (!presenter.is_view() || (zone != SDCARD_ZONE_DATA && zone != SDCARD_ZONE_OBB)) return {};

    const bool shared = shared_obb.Replaces(tag);
    const std::string path = std::string(shared ? SharedObb::kName : name) + "/" + kNoMedia;
    TRY(CheckFd(openat((shared ? lower.root() : parent).get(), path.c_str(),
                       O_CREAT | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, kLowerFileMode)));
    return {};
}

ErrnoOr<void> CreateOps::Create(Request& request, NodeId parent, const char* name, mode_t /*mode*/,
                                fuse_file_info* file) const {
    if (!changes.AlreadyMade(request)) TRY(handles.Admit(request.uid));
    const int access = IsForWriting(*file) ? O_RDWR : O_RDONLY;
    unique_fd fd;
    const auto entry = MakeEntry(request, FUSE_CREATE, parent, name, [&](int dir) {
        fd.reset(openat(dir, name, access | O_CREAT | O_EXCL | O_CLOEXEC, kLowerFileMode));
        return CheckCall(fd.get());
    });
    if (!entry.ok()) {
        // It has appeared in the lower tree since the lookup. ESTALE makes the kernel look again.
        const bool retry = entry.error() == EEXIST && (file->flags & O_EXCL) == 0;
        return Fail(retry ? ESTALE : entry.error());
    }

    const auto add = [&]() -> ErrnoOr<void> {
        if (fd < 0) fd = TRY(opener.Open(entry->ino, access));
        return handles.Add(request, entry->ino, std::move(fd), file);
    };
    const auto added = add();
    if (!added.ok() || fuse_reply_create(request.req, &*entry, file) != 0) {
        handles.Release(entry->ino, file->fh);
        entries.Forget(entry->ino, 1);
    }
    return added;
}

ErrnoOr<void> CreateOps::MakeNode(Request& request, NodeId parent, const char* name, mode_t mode,
                                  dev_t /*dev*/) const {
    const auto make = [&](int dir) -> ErrnoOr<void> {
        if (!S_ISREG(mode)) return Fail(EPERM);
        // Not mknod, which FAT lacks.
        TRY(CheckFd(openat(dir, name, O_CREAT | O_EXCL | O_RDONLY | O_CLOEXEC, kLowerFileMode)));
        return {};
    };
    entries.Reply(request, TRY(MakeEntry(request, FUSE_MKNOD, parent, name, make)));
    return {};
}

ErrnoOr<void> CreateOps::MakeDirectory(Request& request, NodeId parent, const char* name,
                                       mode_t /*mode*/) const {
    const auto make = [&](int dir) { return CheckCall(mkdirat(dir, name, kLowerDirectoryMode)); };
    entries.Reply(request, TRY(MakeEntry(request, FUSE_MKDIR, parent, name, make)));
    return {};
}

// Both kinds of link get EPERM, since they would let one file be reached under two places' rules.
// The check comes first, so that a hidden name gives ENOENT in every tier.
ErrnoOr<void> CreateOps::Symlink(Request& request, const char* /*target*/, NodeId parent,
                                 const char* name) const {
    TRY(checker.CheckName({request, FUSE_SYMLINK, SDCARD_NEED_RELINK}, parent, name));
    return Fail(EPERM);
}

ErrnoOr<void> CreateOps::Link(Request& request, NodeId /*id*/, NodeId parent,
                              const char* name) const {
    TRY(checker.CheckName({request, FUSE_LINK, SDCARD_NEED_SEE}, parent, name));
    return Fail(EPERM);
}

}  // namespace android::sdcardfs
