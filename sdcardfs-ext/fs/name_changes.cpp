// SPDX-License-Identifier: Apache-2.0

#include "fs/name_changes.h"

#include <algorithm>
#include <cstring>

#include "util/mount_info.h"

namespace android::sdcardfs {

ErrnoOr<void> NameChanges::CheckSpelling(const Request& request, NodeId parent,
                                         const char* name) const {
    if (strlen(name) > NAME_MAX) return Fail(ENAMETOOLONG);
    const bool fits = request.uid == 0 || FitsFat(name);
    if (fits && IsPlainName(name)) return {};
    const Tag tag = TRY(tagger.OfPath(TRY(opener.PathOf(parent))));
    if (tagger.IsSpecialAlias(tag, name)) return Fail(EINVAL);
    if (!fits && policy.IsCoveredFolder(tag)) return Fail(EPERM);
    return {};
}

ErrnoOr<void> NameChanges::SpareMarker(const Request& request, borrowed_fd dir,
                                       const char* name) const {
    if (request.uid != 0 && covered.IsMarker(dir, name)) return Fail(EPERM);
    return {};
}

ErrnoOr<std::string> NameChanges::NewPath(NodeId parent, const char* name) const {
    std::string path = JoinPath(TRY(opener.PathOf(parent)), name);
    if (static_cast<size_t>(std::ranges::count(path, '/')) >= kMaxDepth) return Fail(ENAMETOOLONG);
    return path;
}

Intent::End NameChanges::EndOf(borrowed_fd dir, const Entry& entry) const {
    return {dir.get(), entry.parent, nodes.Find(entry.parent, entry.name), FixedName(entry.name),
            FixedName(entry.lower_name)};
}

ErrnoOr<void> NameChanges::Apply(Request& request, const Intent& intent, const Intent::End* victim,
                                 const std::function<ErrnoOr<void>()>& change) const {
    if (victim != nullptr) {
        opener.Pin(victim->fd, victim->lower_name.c_str(), victim->node, request.uid);
    }
    const auto changed = journal.Apply(request, intent, [&]() -> ErrnoOr<uint64_t> {
        TRY(change());
        return 1;
    });
    if (changed.ok()) return {};
    if (victim != nullptr) opener.Unpin(victim->node);
    return Fail(changed.error());
}

}  // namespace android::sdcardfs
