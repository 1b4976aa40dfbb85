// SPDX-License-Identifier: Apache-2.0

// File names are bytes, and mostly UTF-8.

#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace android::sdcardfs {

struct Character {
    // Unset for a byte that starts no well-formed sequence.
    std::optional<char32_t> code;
    std::string_view bytes;
};

// Removes the first character from `text`, which must not be empty.
Character TakeCharacter(std::string_view* text);

// Unicode's Default_Ignorable_Code_Point: these do not show, and case folding may drop them.
bool IsIgnorable(char32_t code);

// Writes backslashes, control and invisible characters and stray bytes as \xNN.
std::string EscapeForTerminal(std::string_view text);

// Replaces stray bytes with U+FFFD.
std::string ToValidUtf8(std::string_view text);

std::string ToHex(std::string_view bytes);
std::optional<std::string> FromHex(std::string_view hex);

}  // namespace android::sdcardfs
