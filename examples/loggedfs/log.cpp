// SPDX-License-Identifier: Apache-2.0

#include "log.h"

#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <utility>

#include <android-base/stringprintf.h>
#include <extfuse/mirror.h>

namespace android::loggedfs {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;
// In bytes. More than a read of the kernel's queue can come to.
constexpr size_t kMostUnwritten = 1 << 20;

// The length of the UTF-8 character that `text` starts with, or zero if that is not valid.
size_t Decode(std::string_view text, char32_t* code) {
    const unsigned char first = text[0];
    const size_t size = first < 0x80   ? 1
                        : first < 0xc2 ? 0
                        : first < 0xe0 ? 2
                        : first < 0xf0 ? 3
                                       : 4;
    if (size == 0 || size > text.size() || first > 0xf4) return 0;

    *code = size == 1 ? first : first & (0x7f >> size);
    for (const unsigned char next : text.substr(1, size - 1)) {
        if ((next & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (next & 0x3f);
    }
    constexpr char32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < kSmallest[size] || *code > 0x10ffff || is_surrogate ? 0 : size;
}

// Whether it could end a line, steer a terminal, or reorder or hide what is around it.
bool IsUnsafe(char32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0xfeff ||
           (code >= 0x200b && code <= 0x200f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2060 && code <= 0x206f);
}

// Whether all is printable ASCII, with no quote or backslash. It looks at 16 bytes at a time.
bool IsPlain(std::string_view text) {
    using Bytes = signed char __attribute__((vector_size(16)));
    Bytes special = {};
    for (size_t at = 0; at < text.size(); at += sizeof(Bytes)) {
        Bytes bytes = Bytes{} + 'a';
        if (text.size() >= sizeof(bytes)) {
            memcpy(&bytes, &text[std::min(at, text.size() - sizeof(bytes))], sizeof(bytes));
        } else {
            memcpy(&bytes, text.data(), text.size());
        }
        special |= (bytes < ' ') | (bytes == 0x7f) | (bytes == '"') | (bytes == '\\');
    }
    return std::bit_cast<std::array<uint64_t, 2>>(special) == std::array<uint64_t, 2>{};
}

// For a JSON string. A byte that is not UTF-8 becomes U+DC80 to U+DCFF, as in Python's file names.
void AppendEscaped(std::string_view text, std::string* out) {
    if (IsPlain(text)) out->append(std::exchange(text, {}));
    while (!text.empty()) {
        char32_t code = 0;
        const size_t size = Decode(text, &code);
        if (size == 0 || IsUnsafe(code)) {
            base::StringAppendF(out, "\\u%04x", size != 0 ? code : 0xdc00U + (text[0] & 0xff));
        } else {
            out->append(code == '"' || code == '\\' ? "\\" : "").append(text.substr(0, size));
        }
        text.remove_prefix(std::max<size_t>(size, 1));
    }
}

void AppendNumber(std::string_view label, uint64_t number, std::string* out) {
    char digits[20];
    out->append(label).append(digits, std::to_chars(digits, std::end(digits), number).ptr - digits);
}

}  // namespace

void Log::BeginLine(uint64_t time_ns) {
    if (const time_t second = time_ns / kSecond; second != second_) {
        char text[32];
        tm parts;
        strftime(text, sizeof(text), "%FT%T", gmtime_r(&second, &parts));
        prefix_ = std::string(json_ ? R"({"time":")" : "") + text;
        second_ = second;
    }
    // The leading 1 keeps the zeros, and becomes the point.
    AppendNumber(prefix_, 1'000'000 + time_ns % kSecond / 1000, &batch_);
    batch_[batch_.size() - 7] = '.';
}

void Log::Add(const extfuse::Event& event, std::string_view new_path) {
    using namespace std::string_view_literals;
    if (batch_.size() > kMostUnwritten) return AddDropped(1);
    ReportDropped(event.time_ns);

    BeginLine(event.time_ns);
    // One caller's events come in runs.
    if (const std::pair ids(event.uid, event.pid); ids != ids_ || caller_.empty()) {
        caller_.clear();
        AppendNumber(json_ ? R"(Z","uid":)" : "Z uid=", event.uid, &caller_);
        AppendNumber(json_ ? R"(,"pid":)" : " pid=", event.pid, &caller_);
        caller_.append(json_ ? R"(,"operation":")" : " ");
        ids_ = ids;
    }
    batch_.append(caller_).append(extfuse::OpcodeName(event.opcode));
    AppendEscaped(event.path, &batch_.append(json_ ? R"(","path":")"sv : " \""sv));
    if (!new_path.empty()) {
        AppendEscaped(new_path, &batch_.append(json_ ? R"(","new_path":")" : R"(" ")"));
    }
    batch_ += '"';
    if (event.error != 0) AppendNumber(json_ ? R"(,"errno":)" : " errno=", event.error, &batch_);
    if (json_) batch_ += '}';
    batch_ += '\n';
}

void Log::ReportDropped(uint64_t time_ns) {
    if (dropped_ == 0) return;
    BeginLine(time_ns);
    AppendNumber(json_ ? R"(Z","dropped":)" : "Z dropped=", std::exchange(dropped_, 0), &batch_);
    batch_.append(json_ ? "}\n" : "\n");
}

void Log::Flush(uint64_t time_ns) {
    if (batch_.size() <= kMostUnwritten) ReportDropped(time_ns);
    std::string_view rest = batch_;
    while (fd_ < 0 && !rest.empty()) {
        const size_t end = rest.find('\n');
        syslog(LOG_INFO, "%s", std::string(rest.substr(0, end)).c_str());
        rest.remove_prefix(end + 1);
    }
    while (!rest.empty()) {
        const ssize_t written = TEMP_FAILURE_RETRY(write(fd_.get(), rest.data(), rest.size()));
        if (written <= 0) break;
        rest.remove_prefix(written);
    }
    batch_.erase(0, batch_.size() - rest.size());
}

}  // namespace android::loggedfs
