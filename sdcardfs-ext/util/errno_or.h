// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cerrno>
#include <utility>

#include <android-base/expected.h>
#include <android-base/result.h>
#include <android-base/unique_fd.h>

namespace android::sdcardfs {

// Result carries a message for a person. ErrnoOr carries the exact errno for a file system caller.
using base::borrowed_fd;
using base::ErrnoError;
using base::Error;
using base::Result;
using base::unique_fd;

template <typename T>
using ErrnoOr = base::expected<T, int>;

inline base::unexpected<int> Fail(int error) {
    return base::unexpected(error);
}

// For system calls that return a negative number and set errno.
inline ErrnoOr<void> CheckCall(long result) {
    if (result < 0) return Fail(errno);
    return {};
}

inline ErrnoOr<unique_fd> CheckFd(long result) {
    if (result < 0) return Fail(errno);
    return unique_fd(static_cast<int>(result));
}

template <typename T, typename E>
T TakeValue(base::expected<T, E>&& result) {
    if constexpr (!std::is_void_v<T>) return *std::move(result);
}

}  // namespace android::sdcardfs

// The value of a Result or ErrnoOr; its error is returned from the calling function.
#define TRY(expression)                                                        \
    ({                                                                         \
        auto try_result = (expression);                                        \
        if (!try_result.ok()) {                                                \
            return ::android::base::unexpected(std::move(try_result).error()); \
        }                                                                      \
        ::android::sdcardfs::TakeValue(std::move(try_result));                 \
    })
