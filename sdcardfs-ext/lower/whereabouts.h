// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>

#include "lower/lower_tree.h"

namespace android::sdcardfs {

// These find a lower file that has been moved behind the daemon's back.

// The file handle of the directory at `path`, which has this inode number. Unlike a descriptor it
// costs nothing to keep. Gives EOPNOTSUPP unless it has 64 bits, as on ext4 and f2fs.
ErrnoOr<uint64_t> HandleOfDirectory(const LowerTree& lower, const std::string& path, uint64_t ino);
// Needs CAP_DAC_READ_SEARCH. The directory may have left the tree.
ErrnoOr<unique_fd> OpenDirectoryByHandle(const LowerTree& lower, uint64_t handle);

// Whether `path` leads to `file`.
bool IsAt(const LowerTree& lower, borrowed_fd file, const std::string& path);
// The path of `file` now. Gives ENOENT if it has been deleted, and ESTALE if it is not in the tree.
ErrnoOr<std::string> WhereIs(const LowerTree& lower, borrowed_fd file);

}  // namespace android::sdcardfs
