// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <span>

#include "lower/covered_folders.h"
#include "tiers/access_checker.h"

namespace android::sdcardfs {

// FUSE_IOCTL, by which ExtFUSE asks what its programs cannot answer. Any other ioctl gets ENOTTY.
struct QuestionOps {
    ErrnoOr<void> Answer(Request& request, NodeId id, unsigned int cmd,
                         std::span<const std::byte> in) const;

    const sdcard_config config;
    const Policy& policy;
    const Tagger& tagger;
    const SharedObb& shared_obb;
    const CoveredFolders& covered;
    const NodeTable& nodes;
};

}  // namespace android::sdcardfs
