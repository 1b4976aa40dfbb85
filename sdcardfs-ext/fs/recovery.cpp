// SPDX-License-Identifier: Apache-2.0

#include "fs/recovery.h"

#include <algorithm>

namespace android::sdcardfs {

void Recovery::SettleChanges() const {
    nodes.Resume();
    journal.Recover([this](const Intent& intent) { return Settle(intent); });
}

// The dead process held the InodeLocks for this change, so no other request has come in between.
uint64_t Recovery::Settle(const Intent& intent) const {
    if (intent.kind == Intent::kAppend) {
        const auto st = Stat(intent.from.fd);
        const uint64_t size = st.ok() ? std::max<uint64_t>(st->st_size, intent.size) : intent.size;
        return intent.written + std::min(size - intent.size, intent.left);
    }
    if (intent.kind != Intent::kMake && intent.kind != Intent::kRemove) {
        return renames.Settle(intent) ? 1 : 0;
    }

    const auto found = lower.StatChild(intent.from.fd, intent.from.lower_name.c_str());
    if (intent.kind == Intent::kMake) return found.ok() ? 1 : 0;

    const bool removed = found.ok() ? found->st_ino != intent.ino : found.error() == ENOENT;
    if (removed) nodes.Unlink(intent.from.node);
    return removed ? 1 : 0;
}

void Recovery::ResumeOpenFiles() const {
    opener.Resume();
    handles.Resume();
}

}  // namespace android::sdcardfs
