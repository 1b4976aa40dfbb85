// SPDX-License-Identifier: Apache-2.0

#include "fs/lookup_ops.h"

#include <fcntl.h>

namespace android::sdcardfs {

ErrnoOr<void> LookupOps::Introduce(Request& request, NodeId id) const {
    fuse_entry_param entry = {};
    entry.attr = TRY(Stat(TRY(opener.Open(id, O_PATH))));
    entry.ino = TRY(nodes.RememberNameless(opener.Identify(entry.attr), {request.uid}));
    entries.Reply(request, entry);
    return {};
}

ErrnoOr<void> LookupOps::Lookup(Request& request, NodeId parent, const char* name) const {
    if (extfuse::IsIntroduction(parent, name)) return Introduce(request, parent);
    // Only NFS export sends these, and ".." would leave the tree.
    if (IsDotOrDotDot(name)) return Fail(ESTALE);

    ReplyCache::Ticket ticket = cache.Begin();
    const Tag tag = TRY(checker.CheckName({request, FUSE_LOOKUP, SDCARD_NEED_SEE}, parent, name));
    const unique_fd dir = TRY(opener.Open(parent, O_PATH));
    cache.Watch(&ticket, tag, parent, dir);

    fuse_entry_param entry = {};
    {
        const uint64_t dir_ino = TRY(nodes.LowerIdOf(parent)).ino;
        const ReaderLock lock(inode_locks.Directory(dir_ino));
        auto found = lower.Find(dir, name);
        SharedFd kept = lost.BeforeEntry(request, dir, &found);
        if (found.ok()) {
            entry = TRY(entries.Remember({request.uid}, {parent, name, found->name}, found->st, tag,
                                         ticket));
            lost.AfterEntry(request, std::move(kept), &entry);
        } else if (found.error() == ENOENT && cache.miss_timeout() != 0) {
            // Node zero is an ENOENT that the kernel may cache.
            entry.entry_timeout = cache.miss_timeout();
        } else {
            return Fail(found.error());
        }
    }
    entries.Reply(request, entry);
    return {};
}

}  // namespace android::sdcardfs
