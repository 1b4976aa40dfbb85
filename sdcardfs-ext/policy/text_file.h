// SPDX-License-Identifier: Apache-2.0

// Reading the line-based files: packages.list, the grants and the covers.

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "util/decimal.h"
#include "util/errno_or.h"

namespace android::sdcardfs {

// A device with a thousand packages has a packages.list of about 150 KiB.
inline constexpr size_t kMaxTextFileSize = size_t{16} << 20;
inline constexpr size_t kMaxLines = 100'000;
inline constexpr size_t kMaxLineSize = size_t{64} << 10;

Result<std::string> ReadTextFile(const std::string& path);

struct Line {
    size_t number;
    // Not empty; they point into the text.
    std::vector<std::string_view> fields;

    // From a field to the end of the last, for names that may have spaces in them.
    std::string_view From(size_t field) const {
        return {fields[field].begin(), fields.back().end()};
    }
};

// Splits at any white space. A byte order mark, blank lines and `#` comments are dropped. Stops at
// the first error, a limit's or `take`'s, and puts the line's number before it.
Result<void> ForEachLine(std::string_view text,
                         const std::function<Result<void>(const Line&)>& take);

bool IsPackageName(std::string_view name);

}  // namespace android::sdcardfs
