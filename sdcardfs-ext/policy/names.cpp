// SPDX-License-Identifier: Apache-2.0

#include "policy/names.h"

#include <random>

#include <android-base/logging.h>

#include "util/unicode.h"

namespace android::sdcardfs {
namespace {

// All that Unicode's canonical decomposition and full case folding turn into ASCII alone.
constexpr std::pair<char32_t, std::string_view> kFoldsToAscii[] = {
        {0x00DF, "ss"},  {0x017F, "s"},  {0x037E, ";"},  {0x1E9E, "ss"}, {0x1FEF, "`"},
        {0x212A, "k"},   {0xFB00, "ff"}, {0xFB01, "fi"}, {0xFB02, "fl"}, {0xFB03, "ffi"},
        {0xFB04, "ffl"}, {0xFB05, "st"}, {0xFB06, "st"},
};

sdcard_name Pack(std::string_view text) {
    sdcard_name name = {};
    CHECK_LT(text.size(), sizeof(name.bytes));
    name.len = text.copy(name.bytes, text.size());
    return name;
}

std::string_view Fold(const Character& character) {
    if (!character.code) return character.bytes;
    for (const auto& [code, ascii] : kFoldsToAscii) {
        if (code == *character.code) return ascii;
    }
    return IsIgnorable(*character.code) ? "" : character.bytes;
}

}  // namespace

HashKey RandomHashKey() {
    // Not arc4random(), which sdcardfs-ext-check's C library may lack.
    std::random_device device;
    std::uniform_int_distribution<__u64> any;
    return {any(device), any(device)};
}

uint64_t HashName(std::string_view name, const HashKey& key, bool fold_case) {
    const sdcard_name packed = Pack(name);
    return sdcard_name_hash(&packed, key.data(), fold_case);
}

bool IsPlainName(std::string_view name) {
    const sdcard_name packed = Pack(name);
    return sdcard_name_is_plain(&packed);
}

bool FitsFat(std::string_view name) {
    const sdcard_name packed = Pack(name);
    return sdcard_name_fits_fat(&packed);
}

Tag TagBySpelling(const Tag& parent, std::string_view name, const HashKey& key) {
    const sdcard_name packed = Pack(name);
    return sdcard_child_tag(&parent, &packed, key.data());
}

std::string WithoutAliases(std::string_view name) {
    std::string rest;
    while (!name.empty()) rest += Fold(TakeCharacter(&name));
    rest.erase(rest.find_last_not_of(". ") + 1);
    return rest;
}

}  // namespace android::sdcardfs
