// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

struct fuse_req;

namespace android::sdcardfs {

// The most that one FUSE_READ or FUSE_WRITE carries.
inline constexpr size_t kMaxRequestData = size_t{256} * 1024;

// One FUSE request. It lives on the serving thread's stack, and every operation is handed it.
struct Request {
    // For fuse_reply_*(), which frees it.
    fuse_req* req = nullptr;
    // The caller.
    uid_t uid = 0;
    gid_t gid = 0;
    pid_t pid = 0;

    // The kernel's id, without FUSE_UNIQUE_RESEND. It is never reused on this connection.
    uint64_t unique = 0;
    // Sent again after a restart, so the last serving process may have carried it out already.
    bool resent = false;
    // Set by the Journal.
    std::optional<size_t> journal_slot = {};

    // The counter to raise if the access rules refuse it.
    std::atomic<uint64_t>* refusals = nullptr;
    // A buffer that the thread keeps from one request to the next.
    std::vector<char>* scratch = nullptr;
};

}  // namespace android::sdcardfs
