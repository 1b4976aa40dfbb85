// SPDX-License-Identifier: Apache-2.0

#include "lower/shared_obb.h"

namespace android::sdcardfs {

ErrnoOr<std::string> SharedObb::StoredPath(std::string path) const {
    if (!enabled_) return path;

    // The end of USER/Android/obb, if the path is that long.
    size_t end = 0;
    for (int name = 0; name < 3 && end != std::string::npos; name++) end = path.find('/', end + 1);
    if (Replaces(TRY(tagger_.OfPath(std::string_view(path).substr(0, end))))) {
        path.replace(0, end, kName);
    }
    return path;
}

std::string SharedObb::ShownPath(const std::string& stored, const std::string& before) const {
    const std::string shown = before.substr(0, before.find('/')) + "/Android/" + stored;
    return StoredPath(shown).value_or("") == stored ? shown : stored;
}

ErrnoOr<struct stat> SharedObb::Shown(const struct stat& st, const Tag& tag) const {
    if (!Replaces(tag) || !S_ISDIR(st.st_mode)) return st;
    return lower_.StatChild(lower_.root(), kName);
}

}  // namespace android::sdcardfs
