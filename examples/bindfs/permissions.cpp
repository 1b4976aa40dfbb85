// SPDX-License-Identifier: Apache-2.0

#include "permissions.h"

#include <sys/stat.h>

#include <android-base/strings.h>

namespace android::bindfs {
namespace {

bool IsMadeOf(const std::string& text, const char* letters) {
    return text.find_first_not_of(letters) == std::string::npos;
}

// Zero for 'd' and 'f'.
mode_t ClassOf(char letter) {
    return letter == 'u'   ? 0700
           : letter == 'g' ? 0070
           : letter == 'o' ? 0007
           : letter == 'a' ? 0777
                           : 0;
}

// For all three classes. Letters refer to the mode that the file had before any step.
mode_t BitsOf(char letter, mode_t original) {
    switch (letter) {
        case 'r':
            return 0444;
        case 'w':
            return 0222;
        case 'x':
            return 0111;
        case 'X':
            return S_ISDIR(original) || (original & 0111) != 0 ? 0111 : 0;
        case 'D':
            return S_ISDIR(original) ? 0111 : 0;
        case 's':
        case 't':
            return 0;
        default:
            return (original & ClassOf(letter)) / (ClassOf(letter) & 0111) * 0111;
    }
}

}  // namespace

base::Result<void> Permissions::Append(const std::string& list) {
    for (const std::string& item : base::Split(list, ",:")) {
        if (!item.empty() && IsMadeOf(item, "01234567")) {
            const unsigned long bits = strtoul(item.c_str(), nullptr, 8);
            if (bits > 0777) return base::Error() << "takes modes up to 0777, not '" << item << "'";
            steps_.push_back({"a", '=', "", static_cast<mode_t>(bits)});
            continue;
        }
        const size_t at = item.find_first_not_of("ugoadf");
        if (at == std::string::npos || !IsMadeOf(item.substr(at, 1), "+-=") ||
            !IsMadeOf(item.substr(at + 1), "rwxXDstugo")) {
            return base::Error() << "needs changes like chmod's, not '" << item << "'";
        }
        steps_.push_back({at == 0 ? "a" : item.substr(0, at), item[at], item.substr(at + 1)});
    }
    return {};
}

mode_t Permissions::Apply(const mode_t original) const {
    mode_t mode = original;
    for (const Step& step : steps_) {
        if (step.who.find(S_ISDIR(original) ? 'f' : 'd') != std::string::npos) continue;

        mode_t classes = 0;
        mode_t bits = step.bits;
        for (const char letter : step.who) classes |= ClassOf(letter);
        for (const char letter : step.what) bits |= BitsOf(letter, original);
        if (step.action == '=') mode &= ~classes;
        mode = step.action == '-' ? mode & ~(bits & classes) : mode | (bits & classes);
    }
    return mode;
}

}  // namespace android::bindfs
