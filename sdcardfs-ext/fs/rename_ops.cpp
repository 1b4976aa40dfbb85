// SPDX-License-Identifier: Apache-2.0

#include "fs/rename_ops.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include <android-base/logging.h>

#include "tiers/fuse.h"
#include "util/mount_info.h"

namespace android::sdcardfs {
namespace {

ErrnoOr<void> RenameAt(const Intent::End& from, const Intent::End& to, unsigned int flags) {
    return CheckCall(syscall(__NR_renameat2, from.fd, from.lower_name.c_str(), to.fd,
                             to.lower_name.c_str(), flags));
}

// The temporary name for a case-only rename: NAME.renaming-NUMBER, so that the owner can still
// recognise the file after a power cut.
FixedName DetourTo(std::string_view name) {
    constexpr size_t kKeptBytes = 200;
    size_t kept = std::min(name.size(), kKeptBytes);
    while (kept > 0 && kept < name.size() && (name[kept] & 0xc0) == 0x80) kept--;
    return FixedName(std::string(name.substr(0, kept)) + ".renaming-" +
                     std::to_string(arc4random()));
}

Intent::End DetourOf(const Intent& intent) {
    Intent::End detour = intent.from;
    detour.lower_name = intent.detour;
    return detour;
}

ErrnoOr<void> TakeDetour(const Intent& intent) {
    const Intent::End detour = DetourOf(intent);
    TRY(RenameAt(intent.from, detour, RENAME_NOREPLACE));
    const auto arrived = RenameAt(detour, intent.to, RENAME_NOREPLACE);
    if (!arrived.ok() && !RenameAt(detour, intent.from, RENAME_NOREPLACE).ok()) {
        LOG(ERROR) << "a rename failed half way; the file is now called " << intent.detour.c_str();
    }
    return arrived;
}

// Whether both names are one directory entry. Two hard links, which only the lower tree can have,
// are not.
ErrnoOr<bool> IsRespelling(borrowed_fd dir, const LowerEntry& from, borrowed_fd new_dir,
                           const LowerEntry& to) {
    if (from.st.st_ino != to.st.st_ino) return false;
    if (!S_ISDIR(from.st.st_mode) && from.st.st_nlink > 1 &&
        strcasecmp(from.name.c_str(), to.name.c_str()) != 0) {
        return false;
    }
    return TRY(Stat(dir)).st_ino == TRY(Stat(new_dir)).st_ino;
}

}  // namespace

struct RenameOps::Move {
    struct Side {
        NodeId parent;
        const char* name;
        unique_fd dir;
        std::string path;
    };

    Request& request;
    Side from;
    Side to;
    unsigned int flags;
    // Whether a file's project may have been changed to let it move.
    bool prepared;

    QuotaAssigner::Name NameAt(const Side& side, const char* lower_name) const {
        return {side.dir, lower_name, side.path, request.uid};
    }
};

// Changes only the case of a name.
ErrnoOr<void> RenameOps::Respell(const Intent& intent) const {
    // The two may differ only in how their directory is spelt.
    if (strcmp(intent.from.lower_name.c_str(), intent.to.lower_name.c_str()) == 0) return {};
    const auto direct = RenameAt(intent.from, intent.to, RENAME_NOREPLACE);
    if (direct.ok() || direct.error() != EEXIST) return direct;

    // A case-folding file system sees one file under both names, so go by way of a third.
    const DetourLog::Detour detour = {
            TRY(shared_obb.StoredPath(TRY(opener.PathOf(intent.from.parent)))),
            intent.detour.c_str(), intent.to.lower_name.c_str()};
    return detours.Record(detour, intent.from.fd, [&] { return TakeDetour(intent); });
}

// After a restart: completes a Respell() that may have been cut off between its two steps.
bool RenameOps::FinishRespelling(const Intent& intent) const {
    if (RenameAt(DetourOf(intent), intent.to, RENAME_NOREPLACE).ok()) return true;
    // If the old spelling has gone, the new one is there.
    const auto respelled = Respell(intent);
    return respelled.ok() || respelled.error() == ENOENT;
}

void RenameOps::FollowRename(const Intent& intent) const {
    nodes.Rename(intent.from.node, intent.from.entry(), intent.to.node, intent.to.entry(),
                 intent.kind == Intent::kExchange, intent.uid);
}

bool RenameOps::Settle(const Intent& intent) const {
    const auto source = lower.StatChild(intent.from.fd, intent.from.lower_name.c_str());
    const auto target = lower.StatChild(intent.to.fd, intent.to.lower_name.c_str());
    // FAT may have renumbered the file, so a missing source counts as proof too.
    const bool gone = !source.ok() && source.error() == ENOENT;
    const bool made = intent.kind == Intent::kRespell
                              ? FinishRespelling(intent)
                              : target.ok() && (gone || target->st_ino == intent.ino);
    if (made) FollowRename(intent);
    return made;
}

ErrnoOr<Intent> RenameOps::PlanRename(const Move& move) const {
    const LowerEntry source = TRY(lower.Find(move.from.dir, move.from.name));
    const auto target = lower.Find(move.to.dir, move.to.name);
    if (!target.ok() && target.error() != ENOENT) return Fail(target.error());
    if (target.ok() && move.flags == RENAME_NOREPLACE) return Fail(EEXIST);

    Intent intent;
    intent.kind = move.flags == RENAME_EXCHANGE ? Intent::kExchange : Intent::kRename;
    intent.ino = source.st.st_ino;
    intent.uid = move.request.uid;
    Entry to = {move.to.parent, move.to.name, move.to.name};
    if (target.ok() && move.flags == 0 &&
        TRY(IsRespelling(move.from.dir, source, move.to.dir, *target))) {
        intent.kind = Intent::kRespell;
        intent.detour = DetourTo(move.to.name);
    } else if (target.ok()) {
        // Keep the target's spelling: renaming over "a.txt" as "A.TXT" would take two steps.
        to.lower_name = target->name;
    }
    intent.from = changes.EndOf(move.from.dir, {move.from.parent, move.from.name, source.name});
    intent.to = changes.EndOf(move.to.dir, to);
    return intent;
}

ErrnoOr<void> RenameOps::RenameLower(Move* move) const {
    const ReaderLock moving(opener.moves());
    const uint64_t from_ino = TRY(nodes.LowerIdOf(move->from.parent)).ino;
    const uint64_t to_ino = TRY(nodes.LowerIdOf(move->to.parent)).ino;
    const DirectoryPairLock lock(inode_locks.Directory(from_ino), inode_locks.Directory(to_ino));

    const Intent intent = TRY(PlanRename(*move));
    // A FUSE_OPEN that has already looked up the replaced file must still get it.
    const Intent::End* const kept = intent.kind == Intent::kRename ? &intent.to : nullptr;
    const auto rename = [&]() -> ErrnoOr<void> {
        TRY(intent.kind == Intent::kRespell ? Respell(intent)
                                            : RenameAt(intent.from, intent.to, move->flags));
        FollowRename(intent);
        return {};
    };
    auto renamed = changes.Apply(move->request, intent, kept, rename);
    if (renamed.ok() || renamed.error() != EXDEV) return renamed;

    // EXDEV: the target directory has FS_XFLAG_PROJINHERIT and another project id. Give the file
    // that id, and try again.
    move->prepared = true;
    const QuotaAssigner::Name from = move->NameAt(move->from, intent.from.lower_name.c_str());
    const QuotaAssigner::Name to = move->NameAt(move->to, intent.to.lower_name.c_str());
    const uint32_t project = TRY(quotas.PrepareMove(from, to.dir));
    ErrnoOr<uint32_t> other_project = Fail(ENOENT);
    if (intent.kind == Intent::kExchange) other_project = quotas.PrepareMove(to, from.dir);

    renamed = changes.Apply(move->request, intent, kept, rename);
    if (renamed.ok()) return {};
    quotas.UndoMove(from, project);
    if (other_project.ok()) quotas.UndoMove(to, *other_project);
    return renamed;
}

// `done` is for a rename that an earlier serving process has made.
ErrnoOr<void> RenameOps::Perform(Move* move, bool done, bool retags) const {
    const ReplyCache::Change change(&cache);
    if (!done) {
        TRY(changes.SpareMarker(move->request, move->from.dir, move->from.name));
        TRY(changes.SpareMarker(move->request, move->to.dir, move->to.name));
        TRY(RenameLower(move));
    }

    // No lock is held, since changing the owners of a whole tree can take long.
    bool moved_directory = false;
    const auto reassign = [&](const Move::Side& side, const Move::Side& came_from) {
        const auto found = lower.Find(side.dir, side.name);
        if (!found.ok()) return;
        moved_directory |= S_ISDIR(found->st.st_mode);
        quotas.Reassign(move->NameAt(side, found->name.c_str()), came_from.path, move->prepared);
    };
    reassign(move->to, move->from);
    if (move->flags == RENAME_EXCHANGE) reassign(move->from, move->to);
    cache.Renamed(moved_directory && retags);
    if (moved_directory) covered.DetachStale();
    return {};
}

ErrnoOr<void> RenameOps::Rename(Request& request, NodeId parent, const char* name,
                                NodeId new_parent, const char* new_name, unsigned int flags) const {
    const bool done = changes.AlreadyMade(request);
    bool retags = done;
    if (!done) {
        // Check the target's visibility first. In the bpf tier its lookup fails before the rename
        // is checked, and every tier must give the same errno.
        TRY(checker.CheckName({request, kPrecheck, SDCARD_NEED_SEE}, new_parent, new_name));
        const Operation operation = {request, FUSE_RENAME, SDCARD_NEED_RELINK};
        const Tag tag = TRY(checker.CheckName(operation, parent, name));
        const Tag new_tag = TRY(checker.CheckName(operation, new_parent, new_name));
        TRY(changes.CheckSpelling(request, new_parent, new_name));
        // Files moved to the user's own Android/obb would be hidden by the shared one.
        if (shared_obb.Replaces(tag) || shared_obb.Replaces(new_tag)) return Fail(EBUSY);
        if ((flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE)) != 0) return Fail(EINVAL);
        TRY(nodes.Admit(request.uid));
        retags = tag.kind != new_tag.kind ||
                 (sdcard_is_package(sdcard_zone_of(&tag)) && tag.id != new_tag.id);
    }

    Move move = {
            request, {parent, name, {}, {}}, {new_parent, new_name, {}, {}}, flags, request.resent};
    move.from.path = JoinPath(TRY(opener.PathOf(parent)), name);
    move.to.path = TRY(changes.NewPath(new_parent, new_name));
    move.from.dir = TRY(opener.Open(parent, O_PATH));
    move.to.dir = TRY(opener.Open(new_parent, O_PATH));
    TRY(Perform(&move, done, retags));
    fuse_reply_err(request.req, 0);
    return {};
}

}  // namespace android::sdcardfs
