// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "util/errno_or.h"

namespace android::sdcardfs {

// One folder a line, relative to a user's storage, or "." for all of it. Any mistake is an error
// that names its line.
Result<std::vector<std::string>> ParseCovers(std::string_view text);

// Where to ask MediaProvider who may use a covered folder. Paths are from a user's storage.
struct ProbeSite {
    // MediaProvider lets only callers with access to all files write to a top-level folder.
    std::string top;
    // The folder that has the .nomedia marker.
    std::string marked;
    // Whether it is Android/data or Android/obb, where MediaProvider indexes nothing, and takes
    // .nomedia for some other package's file.
    bool holds_packages;
};

// `folder` is one of ParseCovers(), but not ".".
ProbeSite ProbeSiteOf(const std::string& folder);

}  // namespace android::sdcardfs
