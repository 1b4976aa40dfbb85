// SPDX-License-Identifier: Apache-2.0

#include "util/unicode.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

namespace android::sdcardfs {
namespace {

constexpr std::pair<char32_t, char32_t> kIgnorable[] = {
        {0x00AD, 0x00AD},   {0x034F, 0x034F}, {0x061C, 0x061C},   {0x115F, 0x1160},
        {0x17B4, 0x17B5},   {0x180B, 0x180F}, {0x200B, 0x200F},   {0x202A, 0x202E},
        {0x2060, 0x206F},   {0x3164, 0x3164}, {0xFE00, 0xFE0F},   {0xFEFF, 0xFEFF},
        {0xFFA0, 0xFFA0},   {0xFFF0, 0xFFF8}, {0x1BCA0, 0x1BCA3}, {0x1D173, 0x1D17A},
        {0xE0000, 0xE0FFF},
};

std::optional<char32_t> Decode(std::string_view bytes) {
    constexpr char32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
    char32_t code = static_cast<unsigned char>(bytes[0]) & (0x7fU >> bytes.size());
    for (const char byte : bytes.substr(1)) {
        if ((byte & 0xc0) != 0x80) return {};
        code = code << 6 | (byte & 0x3f);
    }
    if (code < kSmallest[bytes.size()] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
        return {};
    }
    return code;
}

bool IsPrintable(char32_t code) {
    const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    const bool line_break = code == 0x2028 || code == 0x2029;
    return !control && !line_break && code != '\\' && !IsIgnorable(code);
}

}  // namespace

Character TakeCharacter(std::string_view* text) {
    const auto lead = static_cast<unsigned char>(text->front());
    const size_t length = std::countl_one(lead);

    Character character = {{}, text->substr(0, 1)};
    if (length == 0) {
        character.code = lead;
    } else if (length >= 2 && length <= 4 && length <= text->size()) {
        character.code = Decode(text->substr(0, length));
        if (character.code) character.bytes = text->substr(0, length);
    }
    text->remove_prefix(character.bytes.size());
    return character;
}

bool IsIgnorable(char32_t code) {
    return std::ranges::any_of(
            kIgnorable, [code](auto range) { return code >= range.first && code <= range.second; });
}

std::string EscapeForTerminal(std::string_view text) {
    std::string escaped;
    while (!text.empty()) {
        const Character character = TakeCharacter(&text);
        if (character.code && IsPrintable(*character.code)) {
            escaped += character.bytes;
            continue;
        }
        for (const char& byte : character.bytes) escaped += "\\x" + ToHex({&byte, 1});
    }
    return escaped;
}

std::string ToValidUtf8(std::string_view text) {
    std::string valid;
    while (!text.empty()) {
        const Character character = TakeCharacter(&text);
        valid += character.code ? character.bytes : "\xEF\xBF\xBD";
    }
    return valid;
}

std::string ToHex(std::string_view bytes) {
    constexpr char kDigits[] = "0123456789abcdef";
    std::string hex;
    for (const char byte : bytes) hex += {kDigits[byte >> 4 & 0xf], kDigits[byte & 0xf]};
    return hex;
}

std::optional<std::string> FromHex(std::string_view hex) {
    if (hex.size() % 2 != 0) return {};
    std::string bytes;
    for (size_t i = 0; i < hex.size(); i += 2) {
        unsigned char byte = 0;
        const char* const end = &hex[i + 1] + 1;
        if (std::from_chars(&hex[i], end, byte, 16).ptr != end) return {};
        bytes += static_cast<char>(byte);
    }
    return bytes;
}

}  // namespace android::sdcardfs
