// SPDX-License-Identifier: Apache-2.0

#include "fs/volume.h"

namespace android::sdcardfs {

ErrnoOr<std::string> Volume::StoredPath(std::string path) const {
    if (!shares_obb_) return path;

    // The end of USER/Android/obb, if the path is that long.
    size_t end = 0;
    for (int name = 0; name < 3 && end != std::string::npos; name++) end = path.find('/', end + 1);
    if (IsGraft(TRY(tagger.OfPath(std::string_view(path).substr(0, end))))) {
        path.replace(0, end, kSharedObbName);
    }
    return path;
}

ErrnoOr<struct stat> Volume::Shown(const struct stat& st, const Tag& tag) const {
    if (!IsGraft(tag) || !S_ISDIR(st.st_mode)) return st;
    return lower.StatChild(lower.root(), kSharedObbName);
}

}  // namespace android::sdcardfs
