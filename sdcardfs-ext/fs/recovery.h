// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "fs/handles.h"
#include "fs/rename_ops.h"
#include "state/journal.h"

namespace android::sdcardfs {

// Takes a connection over from a serving process that was killed. Call both, in this order, before
// serving. In between, descriptors that are not in the FdRegistry may be closed.
struct Recovery {
    // Finds out from the lower tree which of the journalled changes were made.
    void SettleChanges() const;
    void ResumeOpenFiles() const;

    const LowerTree& lower;
    const Handles& handles;
    const RenameOps& renames;
    NodeTable& nodes;
    Journal& journal;
    NodeOpener& opener;

  private:
    // Gives the journal's progress.
    uint64_t Settle(const Intent& intent) const;
};

}  // namespace android::sdcardfs
