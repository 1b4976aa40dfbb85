// SPDX-License-Identifier: Apache-2.0

// Include this for libfuse, so that every file sees the same version of its API.

#pragma once

#define FUSE_USE_VERSION 317

#include <extfuse/libfuse.h>
#include <fuse_lowlevel.h>

namespace android::sdcardfs {

// As the offset of FUSE_NOTIFY_INVAL_INODE, this drops only the attributes, and never blocks.
inline constexpr off_t kNoPages = -1;

}  // namespace android::sdcardfs
