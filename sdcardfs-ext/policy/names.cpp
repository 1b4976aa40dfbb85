// SPDX-License-Identifier: Apache-2.0

#include "policy/names.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include <android-base/logging.h>

namespace android::sdcardfs {
namespace {

// Default_Ignorable_Code_Point, from the Unicode Character Database.
constexpr std::pair<char32_t, char32_t> kIgnorable[] = {
        {0x00AD, 0x00AD},   {0x034F, 0x034F}, {0x061C, 0x061C},   {0x115F, 0x1160},
        {0x17B4, 0x17B5},   {0x180B, 0x180F}, {0x200B, 0x200F},   {0x202A, 0x202E},
        {0x2060, 0x206F},   {0x3164, 0x3164}, {0xFE00, 0xFE0F},   {0xFEFF, 0xFEFF},
        {0xFFA0, 0xFFA0},   {0xFFF0, 0xFFF8}, {0x1BCA0, 0x1BCA3}, {0x1D173, 0x1D17A},
        {0xE0000, 0xE0FFF},
};

sdcard_name Pack(std::string_view text) {
    sdcard_name name = {};
    CHECK_LT(text.size(), sizeof(name.bytes));
    name.len = text.copy(name.bytes, text.size());
    return name;
}

// The length of the ignorable code point that starts `text`, or zero.
size_t IgnorableLength(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const size_t length = std::countl_one(lead);
    if (length < 2 || length > 4 || length > text.size()) return 0;

    char32_t code = lead & (0x7fU >> length);
    for (const char byte : text.substr(1, length - 1)) {
        if ((byte & 0xc0) != 0x80) return 0;
        code = code << 6 | (byte & 0x3f);
    }
    const bool ignorable = std::ranges::any_of(
            kIgnorable, [code](auto range) { return code >= range.first && code <= range.second; });
    return ignorable ? length : 0;
}

}  // namespace

HashKey RandomHashKey() {
    HashKey key;
    arc4random_buf(key.data(), sizeof(key));
    return key;
}

uint64_t HashName(std::string_view name, const HashKey& key, bool fold_case) {
    const sdcard_name packed = Pack(name);
    return sdcard_name_hash(&packed, key.data(), fold_case);
}

bool IsPlainName(std::string_view name) {
    const sdcard_name packed = Pack(name);
    return sdcard_name_is_plain(&packed);
}

Tag TagBySpelling(const Tag& parent, std::string_view name, const HashKey& key) {
    const sdcard_name packed = Pack(name);
    return sdcard_child_tag(&parent, &packed, key.data());
}

std::string WithoutIgnorables(std::string_view name) {
    std::string rest;
    while (!name.empty()) {
        const size_t ignorable = IgnorableLength(name);
        if (ignorable == 0) rest += name[0];
        name.remove_prefix(std::max<size_t>(ignorable, 1));
    }
    rest.erase(rest.find_last_not_of(". ") + 1);
    return rest;
}

}  // namespace android::sdcardfs
