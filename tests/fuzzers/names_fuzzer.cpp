// SPDX-License-Identifier: Apache-2.0

// Folding a word at a time must agree with folding a byte at a time, and no spelling of a name may
// get another tag.

#include <algorithm>
#include <climits>
#include <cstring>

#include <android-base/logging.h>

#include "policy/names.h"
#include "util/unicode.h"

using namespace android::sdcardfs;

namespace {

constexpr HashKey kKey = {1, 2};

std::string Lower(std::string name) {
    for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return name;
}

void CheckTags(const std::string& name) {
    for (int zone = SDCARD_ZONE_SYSTEM; zone <= SDCARD_ZONE_SHARED; zone++) {
        const Tag parent = sdcard_tag(static_cast<sdcard_zone>(zone), 10, 3);
        const Tag given = TagBySpelling(parent, name, kKey);
        const Tag lower = TagBySpelling(parent, Lower(name), kKey);
        CHECK_EQ(memcmp(&given, &lower, sizeof(Tag)), 0) << zone;
    }
}

void CheckText(const std::string& name) {
    CHECK(FromHex(ToHex(name)) == name);
    const std::string valid = ToValidUtf8(name);
    CHECK_EQ(ToValidUtf8(valid), valid);
    const std::string escaped = EscapeForTerminal(name);
    CHECK_EQ(ToValidUtf8(escaped), escaped);
    CHECK(std::ranges::none_of(escaped, [](unsigned char c) { return c < ' ' || c == 0x7f; }));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    const std::string name(reinterpret_cast<const char*>(data), size);
    if (name.empty() || size > NAME_MAX || name.find('\0') != std::string::npos) return -1;

    CHECK_EQ(HashName(name, kKey, true), HashName(Lower(name), kKey, false));
    const bool plain = std::ranges::all_of(name, [](unsigned char c) { return c < '~'; }) &&
                       !name.ends_with('.') && !name.ends_with(' ');
    CHECK_EQ(IsPlainName(name), plain);

    // It goes to functions that take NAME_MAX bytes at most.
    const std::string folded = WithoutAliases(name);
    CHECK_LE(folded.size(), name.size());
    CHECK(!plain || folded == name);
    if (ToValidUtf8(name) == name) CHECK_EQ(WithoutAliases(folded), folded);

    CheckTags(name);
    CheckText(name);
    return 0;
}
