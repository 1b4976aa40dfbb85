// SPDX-License-Identifier: Apache-2.0

#include "fs/entries.h"

#include "util/heap.h"

namespace android::sdcardfs {

ErrnoOr<fuse_entry_param> Entries::Remember(const Payer& payer, const Entry& entry,
                                            const struct stat& st, const Tag& tag,
                                            const ReplyCache::Ticket& ticket) const {
    const struct stat shown = TRY(shared_obb.Shown(st, tag));
    fuse_entry_param param = {};
    param.ino = TRY(nodes.Remember(entry, opener.Identify(shown), payer));
    if (S_ISDIR(shown.st_mode)) opener.NoteDirectory(param.ino);
    param.attr = presenter.Present(shown, tag);
    cache.SetTimeouts(ticket, entry, tag, shown, &param);
    return param;
}

void Entries::Reply(const Request& request, const fuse_entry_param& entry) const {
    if (fuse_reply_entry(request.req, &entry) != 0 && entry.ino != 0) Forget(entry.ino, 1);
}

void Entries::Forget(NodeId id, uint64_t lookups) const {
    if (!nodes.Forget(id, lookups)) return;
    opener.Unpin(id);
    cache.Forgotten(id);
    // No FUSE_RELEASE comes for an open whose caller was killed together with the serving process.
    handles.ReleaseAll(id);

    if (nodes.Shrink()) {
        lower.DropCaches();
        ReturnFreeMemory();
    }
}

}  // namespace android::sdcardfs
