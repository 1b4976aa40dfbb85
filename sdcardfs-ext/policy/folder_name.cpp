// SPDX-License-Identifier: Apache-2.0

#include "policy/folder_name.h"

#include <android-base/stringprintf.h>
#include <android-base/strings.h>

#include "util/unicode.h"

namespace android::sdcardfs {
namespace {

struct Slip {
    std::u32string_view anywhere;
    // In a name of the path.
    std::u32string_view first;
    std::u32string_view last;
    const char* cause;
};

constexpr Slip kSlips[] = {
        {U"\"", U"'`\u2018\u201c\u201e\u00ab", U"", "write it without quotes"},
        {U"*?", U"", U"", "there are no wildcards, and a folder includes all below it"},
        {U"\\", U"", U"", "names are separated by /, and a space needs no escape"},
        {U";#", U"", U"", "a comment starts with a space and #"},
        {U"", U"~$%", U"", "nothing is expanded; write it from the top of the user's storage"},
        {U":<>|=", U"-[{", U",", "write one folder a line, and nothing else"},
        {U"", U" ", U" ", "a name starts or ends with a space"},
        {U"", U"", U".", "a name ends with a dot"},
};

bool IsOddSpace(char32_t code) {
    return code == 0xA0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200A) || code == 0x2028 ||
           code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
}

Result<void> CheckName(std::string_view name) {
    for (char32_t previous = 0; !name.empty();) {
        const std::optional<char32_t> code = TakeCharacter(&name).code;
        if (!code) return Error() << "it is not UTF-8";

        // Emoji and other scripts have a use for these.
        const bool in_script = previous >= 0x100;
        if (*code < ' ' || (*code >= 0x7F && *code <= 0xA0) || (IsIgnorable(*code) && !in_script) ||
            (IsOddSpace(*code) && (!in_script || name.empty()))) {
            return Error() << base::StringPrintf("it has the invisible character U+%04X",
                                                 static_cast<unsigned>(*code));
        }
        const auto in = [&](std::u32string_view set) {
            return set.find(*code) != std::u32string_view::npos;
        };
        for (const Slip& slip : kSlips) {
            if (in(slip.anywhere) || (previous == 0 && in(slip.first)) ||
                (name.empty() && in(slip.last))) {
                return Error() << slip.cause;
            }
        }
        previous = *code;
    }
    return {};
}

}  // namespace

Result<void> CheckFolderSpelling(std::string_view folder) {
    for (const std::string& name : base::Split(std::string(folder), "/")) {
        if (const auto checked = CheckName(name); !checked.ok()) {
            return Error() << "'" << EscapeForTerminal(folder) << "': " << checked.error();
        }
    }
    return {};
}

}  // namespace android::sdcardfs
