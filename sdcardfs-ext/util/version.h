// SPDX-License-Identifier: Apache-2.0

#pragma once

namespace android::sdcardfs {

// Of the daemon and its tools. CHANGELOG.md has a section for each.
inline constexpr char kVersion[] = "0.2.0";

}  // namespace android::sdcardfs
