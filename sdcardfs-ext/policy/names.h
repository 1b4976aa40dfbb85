// SPDX-License-Identifier: Apache-2.0

// The functions of sdcard_name.h and sdcard_tag.h, for C++ strings. A name must have at most
// NAME_MAX bytes.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <sdcard_tag.h>

namespace android::sdcardfs {

using HashKey = std::array<__u64, 2>;
using Tag = extfuse_tag;

HashKey RandomHashKey();

uint64_t HashName(std::string_view name, const HashKey& key, bool fold_case);
bool IsPlainName(std::string_view name);
bool FitsFat(std::string_view name);
Tag TagBySpelling(const Tag& parent, std::string_view name, const HashKey& key);

// The plain name that a case-folding file system may take `name` for, as far as it has one: without
// ignorable code points or trailing dots and spaces, and with ASCII for what folds to ASCII.
std::string WithoutAliases(std::string_view name);

}  // namespace android::sdcardfs
