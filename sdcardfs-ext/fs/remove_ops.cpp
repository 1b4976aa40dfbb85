// SPDX-License-Identifier: Apache-2.0

#include "fs/remove_ops.h"

#include <fcntl.h>
#include <unistd.h>

#include "tiers/fuse.h"

namespace android::sdcardfs {

ErrnoOr<void> RemoveOps::RemoveEntry(Request& request, uint32_t opcode, NodeId parent,
                                     const char* name, int flags) const {
    if (!changes.AlreadyMade(request)) {
        const Tag tag = TRY(checker.CheckName({request, opcode, SDCARD_NEED_RELINK}, parent, name));
        // The user's own Android/obb is empty, so rmdir() would succeed whatever the shared one
        // holds.
        if (shared_obb.Replaces(tag)) return Fail(EBUSY);
        const unique_fd dir = TRY(opener.Open(parent, O_PATH));
        TRY(changes.SpareMarker(request, dir, name));

        const ReplyCache::Change change(&cache);
        const uint64_t dir_ino = TRY(nodes.LowerIdOf(parent)).ino;
        const WriterLock lock(inode_locks.Directory(dir_ino));
        const LowerEntry victim = TRY(lower.Find(dir, name));
        Intent intent;
        intent.kind = Intent::kRemove;
        intent.from = changes.EndOf(dir, {parent, name, victim.name});
        intent.ino = victim.st.st_ino;
        // A removed directory can still be somebody's working directory.
        const Intent::End* const kept = flags == AT_REMOVEDIR ? &intent.from : nullptr;
        TRY(changes.Apply(request, intent, kept, [&]() -> ErrnoOr<void> {
            TRY(CheckCall(unlinkat(dir.get(), victim.name.c_str(), flags)));
            nodes.Unlink(intent.from.node);
            if (kept == nullptr) opener.Bury(intent.from.node, victim.st);
            return {};
        }));
    }
    fuse_reply_err(request.req, 0);
    return {};
}

ErrnoOr<void> RemoveOps::Unlink(Request& request, NodeId parent, const char* name) const {
    return RemoveEntry(request, FUSE_UNLINK, parent, name, 0);
}

ErrnoOr<void> RemoveOps::RemoveDirectory(Request& request, NodeId parent, const char* name) const {
    return RemoveEntry(request, FUSE_RMDIR, parent, name, AT_REMOVEDIR);
}

}  // namespace android::sdcardfs
