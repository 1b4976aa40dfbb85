// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace android::sdcardfs {

// The most that one read or write carries.
inline constexpr size_t kMaxRequestData = size_t{256} * 1024;

// What libfuse does not tell an operation about its request.
struct Request {
    // Never used again on this connection, and the same if the request is resent.
    uint64_t unique = 0;
    // A serving process that has since died may have carried it out.
    bool resent = false;
    // It is Android's FUSE_CANONICAL_PATH, which libfuse has been given as FUSE_READLINK.
    bool canonical_path = false;
    // To be raised if the access rules refuse it.
    std::atomic<uint64_t>* refusals = nullptr;
};

// The one that this thread is serving.
inline thread_local Request current_request;

}  // namespace android::sdcardfs
