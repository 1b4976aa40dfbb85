// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace android::sdcardfs {

// The name that reports use for an enum fuse_opcode. Variants of an operation share one.
std::string_view OpcodeName(uint32_t opcode);

// "EACCES", for the errors that a verdict can be, and a number for the rest.
std::string ErrnoName(int error);

}  // namespace android::sdcardfs
