// SPDX-License-Identifier: Apache-2.0

#include "lower/covered_folders.h"

#include <fcntl.h>

#include <algorithm>

#include <android-base/strings.h>

#include "policy/names.h"

namespace android::sdcardfs {

void CoveredFolders::Set(std::vector<std::string> marked, std::function<void()> detach_stale) {
    marked_ = std::move(marked);
    detach_stale_ = std::move(detach_stale);
}

bool CoveredFolders::IsMarker(borrowed_fd dir, const char* name) const {
    if (marked_.empty() || (IsPlainName(name) && !base::EqualsIgnoreCase(name, kNoMedia))) {
        return false;
    }
    const auto found = lower_.Find(dir, name);
    return found.ok() && std::ranges::any_of(marked_, [&](const std::string& folder) {
               const auto marked = lower_.OpenFolder(folder);
               if (!marked.ok()) return false;
               const auto marker = lower_.Find(*marked, kNoMedia);
               return marker.ok() && marker->st.st_ino == found->st.st_ino;
           });
}

}  // namespace android::sdcardfs
