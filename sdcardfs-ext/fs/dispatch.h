// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <span>

#include "state/request.h"
#include "tiers/fuse.h"

namespace android::sdcardfs {

struct FileSystem;

// The handlers for fuse_session_new(), except `init`. They only work under Dispatch().
fuse_lowlevel_ops Operations();

// Has libfuse decode `message`, which starts with a fuse_in_header, and runs its operation.
void Dispatch(FileSystem& file_system, fuse_session* session, Request& request,
              std::span<std::byte> message);

}  // namespace android::sdcardfs
