// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string_view>

#include "util/errno_or.h"

namespace android::sdcardfs {

// For a folder that a person wrote in the covers or grants file. Refuses what would be taken
// literally but was hardly meant so, and says why.
Result<void> CheckFolderSpelling(std::string_view folder);

}  // namespace android::sdcardfs
