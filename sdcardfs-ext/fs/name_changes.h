// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <string>

#include "lower/covered_folders.h"
#include "state/journal.h"
#include "tiers/node_opener.h"

namespace android::sdcardfs {

// The steps that creating, removing and renaming have in common. Any thread may call.
struct NameChanges {
    // Call these after the access check. The first gives EINVAL for a new name that only looks like
    // a special directory's, such as "Android.", and under a cover EPERM for one that FAT forbids.
    ErrnoOr<void> CheckSpelling(const Request& request, NodeId parent, const char* name) const;
    // Gives EPERM if removing or replacing the name would take a covered folder's .nomedia away.
    ErrnoOr<void> SpareMarker(const Request& request, borrowed_fd dir, const char* name) const;
    // Where a new name would be. Gives ENAMETOOLONG if that is too deep.
    ErrnoOr<std::string> NewPath(NodeId parent, const char* name) const;
    Intent::End EndOf(borrowed_fd dir, const Entry& entry) const;

    // Whether this is a resent request whose change an earlier serving process has made.
    bool AlreadyMade(Request& request) const { return journal.Progress(request) != 0; }
    // Journals `intent` and runs `change`. Unless null, `victim` is a file that loses its name and
    // must stay within reach of requests.
    ErrnoOr<void> Apply(Request& request, const Intent& intent, const Intent::End* victim,
                        const std::function<ErrnoOr<void>()>& change) const;

    const Policy& policy;
    const CoveredFolders& covered;
    const Tagger& tagger;
    const NodeTable& nodes;
    NodeOpener& opener;
    Journal& journal;
};

}  // namespace android::sdcardfs
