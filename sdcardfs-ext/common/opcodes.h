// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <string_view>

namespace android::sdcardfs {

// The name that reports use for an enum fuse_opcode. Variants of an operation share one.
std::string_view OpcodeName(uint32_t opcode);

}  // namespace android::sdcardfs
