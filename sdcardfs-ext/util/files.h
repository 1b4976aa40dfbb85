// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "util/errno_or.h"

namespace android::sdcardfs {

Result<void> SyncDirectory(const std::string& path);

// Like mkdir -p. Only the last directory gets `mode`.
Result<void> MakeDirectories(const std::string& path, mode_t mode);

// After a crash the file is whole, old or new. Only its owner can read it. So that the next
// call works on a full disk, the text is padded with blank lines, and PATH.new stays as a spare.
Result<void> ReplaceFile(const std::string& path, const std::string& text);

// Of this process.
Result<std::vector<int>> OpenDescriptors();

}  // namespace android::sdcardfs
