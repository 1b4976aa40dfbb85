// SPDX-License-Identifier: Apache-2.0

// Looking up, making and removing names.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "fs/file_system.h"
#include "util/heap.h"

namespace android::sdcardfs {
namespace {

// The kernel takes a cached entry for granted for this long, unless it has a gate and backing
// inodes to check it with. Without them each caller has to ask.
constexpr double kForever = 1e9;

}  // namespace

ErrnoOr<fuse_entry_param> FileSystem::Remember(const Payer& payer, const Entry& entry,
                                               const struct stat& st, const Tag& tag) {
    const struct stat shown = TRY(volume_.Shown(st, tag));
    fuse_entry_param param = {};
    param.ino = TRY(nodes_->Remember(entry, opener_.Identify(shown), payer));
    param.attr = checker_.Present(shown, tag);
    param.attr_timeout = AttributeTimeout(st);
    param.entry_timeout = checker_.gated() ? kForever : 0;
    return param;
}

ErrnoOr<void> FileSystem::ReplyEntry(fuse_req_t req, const fuse_entry_param& entry) {
    if (fuse_reply_entry(req, &entry) != 0 && entry.ino != 0) Forget(entry.ino, 1);
    return {};
}

ErrnoOr<void> FileSystem::Lookup(fuse_req_t req, NodeId parent, const char* name) {
    // Only NFS export sends these, and ".." would leave the tree.
    if (IsDotOrDotDot(name)) return Fail(ESTALE);

    const Tag tag = TRY(checker_.CheckName({req, FUSE_LOOKUP, SDCARD_NEED_SEE}, parent, name));
    const unique_fd dir = TRY(opener_.Open(parent, O_PATH));

    std::shared_lock lock(*TRY(LockOf(parent)));
    const auto found = volume_.lower.Find(dir, name);
    fuse_entry_param entry = {};
    if (found.ok()) {
        entry = TRY(
                Remember({fuse_req_ctx(req)->uid}, {parent, name, found->name}, found->st, tag));
    } else if (found.error() == ENOENT && checker_.gated()) {
        entry.entry_timeout = kForever;
    } else {
        return Fail(found.error());
    }
    lock.unlock();
    return ReplyEntry(req, entry);
}

void FileSystem::Forget(NodeId id, uint64_t lookups) {
    if (!nodes_->Forget(id, lookups)) return;
    opener_.Unpin(id);
    // Those whose callers were killed while the serving process was.
    for (const uint64_t handle : open_files_.HandlesOf(id)) ReleaseOpenFile(id, handle);

    if (nodes_->Shrink()) {
        volume_.lower.DropCaches();
        ReturnFreeMemory();
    }
}

ErrnoOr<std::string> FileSystem::NewPath(NodeId parent, const char* name) const {
    std::string path = TRY(nodes_->PathOf(parent)).Child(name);
    if (static_cast<size_t>(std::ranges::count(path, '/')) >= kMaxDepth) return Fail(ENAMETOOLONG);
    return path;
}

Intent::End FileSystem::EndOf(borrowed_fd dir, const Entry& entry) const {
    return {dir.get(), entry.parent, nodes_->Find(entry.parent, entry.name), FixedName(entry.name),
            FixedName(entry.lower_name)};
}

ErrnoOr<void> FileSystem::ChangeNames(fuse_req_t req, const Intent& intent,
                                      const Intent::End* victim,
                                      const std::function<ErrnoOr<void>()>& change) {
    if (victim != nullptr) {
        opener_.Pin(victim->fd, victim->lower_name.c_str(),
                    {.view = view_, .uid = fuse_req_ctx(req)->uid, .node = victim->node});
    }
    const auto changed = journal_.Apply(intent, [&]() -> ErrnoOr<uint64_t> {
        TRY(change());
        return 1;
    });
    if (changed.ok()) return {};
    if (victim != nullptr) opener_.Unpin(victim->node);
    return Fail(changed.error());
}

ErrnoOr<fuse_entry_param> FileSystem::MakeEntry(const Operation& operation, NodeId parent,
                                                const char* name,
                                                const std::function<ErrnoOr<void>(int)>& make) {
    const Tag tag = TRY(checker_.CheckName(operation, parent, name));
    TRY(checker_.CheckSpelling(parent, name));
    std::string path = TRY(NewPath(parent, name));
    const unique_fd dir = TRY(opener_.Open(parent, O_PATH));

    const std::unique_lock lock(*TRY(LockOf(parent)));
    // Any spelling may have been made since the kernel's lookup.
    const auto found = volume_.lower.Find(dir, name);
    if (!found.ok() && found.error() != ENOENT) return Fail(found.error());
    if (found.ok() && (journal_.Progress() == 0 || found->name != name)) return Fail(EEXIST);
    const uid_t uid = fuse_req_ctx(operation.req)->uid;
    if (!found.ok()) {
        TRY(nodes_->Admit(uid));
        Intent intent;
        intent.from.fd = dir.get();
        intent.from.lower_name = FixedName(name);
        TRY(ChangeNames(operation.req, intent, nullptr, [&] { return make(dir.get()); }));
    }

    const bool is_directory = operation.opcode == FUSE_MKDIR;
    const auto assigned = volume_.quotas.Assign({dir, name, std::move(path), uid}, is_directory);
    if (!assigned.ok()) {
        unlinkat(dir.get(), name, is_directory ? AT_REMOVEDIR : 0);
        return Fail(assigned.error());
    }
    if (is_directory) TRY(MarkNoMedia(dir, name, tag));
    return Remember({uid, Payer::kAdmitted}, {parent, name, name},
                    TRY(volume_.lower.StatChild(dir, name)), tag);
}

// As sdcard does, to keep the media scanner out of apps' own files.
ErrnoOr<void> FileSystem::MarkNoMedia(borrowed_fd parent, const char* name, const Tag& tag) const {
    const sdcard_zone zone = sdcard_zone_of(&tag);
    if (!checker_.is_view() || (zone != SDCARD_ZONE_DATA && zone != SDCARD_ZONE_OBB)) return {};

    const bool shared = volume_.IsGraft(tag);
    const std::string path = std::string(shared ? kSharedObbName : name) + "/.nomedia";
    TRY(CheckFd(openat((shared ? volume_.lower.root() : parent).get(), path.c_str(),
                       O_CREAT | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, kLowerFileMode)));
    return {};
}

ErrnoOr<void> FileSystem::MakeNode(fuse_req_t req, NodeId parent, const char* name, mode_t mode,
                                   dev_t /*dev*/) {
    const auto make = [&](int dir) -> ErrnoOr<void> {
        if (!S_ISREG(mode)) return Fail(EPERM);
        // Not mknod, which FAT lacks.
        TRY(CheckFd(openat(dir, name, O_CREAT | O_EXCL | O_RDONLY | O_CLOEXEC, kLowerFileMode)));
        return {};
    };
    return ReplyEntry(req,
                      TRY(MakeEntry({req, FUSE_MKNOD, SDCARD_NEED_RELINK}, parent, name, make)));
}

ErrnoOr<void> FileSystem::MakeDirectory(fuse_req_t req, NodeId parent, const char* name,
                                        mode_t /*mode*/) {
    const auto make = [&](int dir) { return CheckCall(mkdirat(dir, name, kLowerDirectoryMode)); };
    return ReplyEntry(req,
                      TRY(MakeEntry({req, FUSE_MKDIR, SDCARD_NEED_MKDIR}, parent, name, make)));
}

// Links would give a file two places, and so two verdicts. The checks come first so that a hidden
// name gives the same error in every tier.
ErrnoOr<void> FileSystem::Symlink(fuse_req_t req, const char* /*target*/, NodeId parent,
                                  const char* name) {
    TRY(checker_.CheckName({req, FUSE_SYMLINK, SDCARD_NEED_RELINK}, parent, name));
    return Fail(EPERM);
}

ErrnoOr<void> FileSystem::Link(fuse_req_t req, NodeId /*id*/, NodeId parent, const char* name) {
    TRY(checker_.CheckName({req, FUSE_LINK, SDCARD_NEED_SEE}, parent, name));
    return Fail(EPERM);
}

ErrnoOr<void> FileSystem::RemoveEntry(const Operation& operation, NodeId parent, const char* name,
                                      int flags) {
    if (journal_.Progress() == 0) {
        // What is stored under that name is empty, whatever it shows.
        if (volume_.IsGraft(TRY(checker_.CheckName(operation, parent, name)))) return Fail(EBUSY);
        const unique_fd dir = TRY(opener_.Open(parent, O_PATH));

        const std::unique_lock lock(*TRY(LockOf(parent)));
        const LowerEntry victim = TRY(volume_.lower.Find(dir, name));
        Intent intent;
        intent.kind = Intent::kRemove;
        intent.from = EndOf(dir, {parent, name, victim.name});
        intent.ino = victim.st.st_ino;
        // A removed directory can still be somebody's working directory.
        const Intent::End* const kept = flags == AT_REMOVEDIR ? &intent.from : nullptr;
        TRY(ChangeNames(operation.req, intent, kept, [&]() -> ErrnoOr<void> {
            TRY(CheckCall(unlinkat(dir.get(), victim.name.c_str(), flags)));
            nodes_->Unlink(intent.from.node);
            return {};
        }));
    }
    fuse_reply_err(operation.req, 0);
    return {};
}

ErrnoOr<void> FileSystem::Unlink(fuse_req_t req, NodeId parent, const char* name) {
    return RemoveEntry({req, FUSE_UNLINK, SDCARD_NEED_RELINK}, parent, name, 0);
}

ErrnoOr<void> FileSystem::RemoveDirectory(fuse_req_t req, NodeId parent, const char* name) {
    return RemoveEntry({req, FUSE_RMDIR, SDCARD_NEED_RELINK}, parent, name, AT_REMOVEDIR);
}

}  // namespace android::sdcardfs
