// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>

#include "lower/lower_tree.h"
#include "lower/tagger.h"

namespace android::sdcardfs {

// As under sdcard, the views of a multi-user source show SOURCE/obb in place of each user's
// Android/obb, unless -o is given. Any thread may call.
class SharedObb {
  public:
    static constexpr char kName[] = "obb";

    // `lower` and `tagger` must outlive this.
    SharedObb(const LowerTree& lower, const Tagger& tagger, bool enabled)
        : lower_(lower), tagger_(tagger), enabled_(enabled) {}

    // Whether it is shown in place of the directory with this tag.
    bool Replaces(const Tag& tag) const {
        return enabled_ && sdcard_zone_of(&tag) == SDCARD_ZONE_OBB;
    }
    // Where a file is stored: "obb/game/main.obb" for "10/Android/obb/game/main.obb".
    ErrnoOr<std::string> StoredPath(std::string path) const;
    // The reverse, for a file that was last shown at `before`.
    std::string ShownPath(const std::string& stored, const std::string& before) const;
    // `st` itself, or the shared directory's attributes if that replaces the directory at `tag`.
    ErrnoOr<struct stat> Shown(const struct stat& st, const Tag& tag) const;

  private:
    const LowerTree& lower_;
    const Tagger& tagger_;
    const bool enabled_;
};

}  // namespace android::sdcardfs
