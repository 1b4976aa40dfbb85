// SPDX-License-Identifier: Apache-2.0

#include "policy/text_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include <android-base/file.h>
#include <android-base/strings.h>

namespace android::sdcardfs {
namespace {

constexpr std::string_view kBlanks = " \t\r\v\f";

std::vector<std::string_view> SplitFields(std::string_view line) {
    std::vector<std::string_view> fields;
    while (true) {
        line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
        if (line.empty() || line[0] == '#') return fields;
        fields.push_back(line.substr(0, line.find_first_of(kBlanks)));
        line.remove_prefix(fields.back().size());
    }
}

}  // namespace

Result<std::string> ReadTextFile(const std::string& path) {
    const unique_fd fd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat st = {};
    if (fd < 0 || fstat(fd.get(), &st) != 0) return ErrnoError() << "cannot open " << path;
    // /dev/null is a handy way to name an empty list.
    if (S_ISCHR(st.st_mode) && path == "/dev/null") return "";
    if (!S_ISREG(st.st_mode)) return Error() << path << " is not a regular file";
    if (static_cast<uint64_t>(st.st_size) > kMaxTextFileSize) {
        return Error() << path << " is larger than " << (kMaxTextFileSize >> 20) << " MiB";
    }

    std::string text;
    text.reserve(st.st_size);
    if (!base::ReadFdToString(fd, &text)) return ErrnoError() << "cannot read " << path;
    if (text.find('\0') != std::string::npos) {
        return Error() << path << " has NUL bytes; it must be ASCII or UTF-8 text";
    }
    return text;
}

Result<void> ForEachLine(std::string_view text,
                         const std::function<Result<void>(const Line&)>& take) {
    base::ConsumePrefix(&text, "\xEF\xBB\xBF");
    const char newline = text.find('\n') == std::string_view::npos ? '\r' : '\n';

    size_t taken = 0;
    const auto split = [&](size_t number, std::string_view whole) -> Result<void> {
        if (whole.size() > kMaxLineSize) {
            return Error() << "it is longer than " << (kMaxLineSize >> 10) << " KiB";
        }
        const Line line = {number, SplitFields(whole)};
        if (line.fields.empty()) return {};
        if (++taken > kMaxLines) return Error() << "there are more than " << kMaxLines << " lines";
        return take(line);
    };
    for (size_t number = 1; !text.empty(); number++) {
        const std::string_view line = text.substr(0, text.find(newline));
        text.remove_prefix(std::min(line.size() + 1, text.size()));
        if (line.empty()) continue;
        if (const auto done = split(number, line); !done.ok()) {
            return Error() << "line " << number << ": " << done.error();
        }
    }
    return {};
}

bool IsPackageName(std::string_view name) {
    const auto allowed = [](unsigned char c) {
        return isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
    };
    return !name.empty() && name.size() <= NAME_MAX && name.front() != '.' && name.back() != '.' &&
           std::ranges::all_of(name, allowed);
}

}  // namespace android::sdcardfs
