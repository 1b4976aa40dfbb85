// SPDX-License-Identifier: Apache-2.0

#include "zip_diagnosis.h"

#include <algorithm>
#include <string_view>

#include <android-base/memory.h>

namespace android::obb_launch {

using base::Error;
using base::Result;

namespace {

// From PKWARE's APPNOTE.TXT, section 4.3. Fields are little-endian, as is every Android ABI.
constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryHeader = "PK\1\2";
constexpr std::string_view kEndRecord = "PK\5\6";
constexpr std::string_view kZip64EndRecord = "PK\6\6";
constexpr std::string_view kZip64Locator = "PK\6\7";
constexpr size_t kLocalHeaderSize = 30;
constexpr size_t kLocalSizeField = 22;
constexpr size_t kVersionNeededField = 6;
constexpr char kZip64Version = 45;
constexpr size_t kEndRecordSize = 22;
constexpr size_t kEndCountField = 10;
constexpr size_t kZip64EndRecordSize = 56;
constexpr size_t kZip64CountField = 32;
constexpr size_t kZip64LocatorSize = 20;
// The three end records and the longest comment.
constexpr size_t kTailSize = kZip64EndRecordSize + kZip64LocatorSize + kEndRecordSize + UINT16_MAX;

struct Outline {
    bool has_start = false;
    bool has_end = false;
    bool zip64 = false;
    uint64_t entries = 0;
};

Result<Outline> ReadOutline(const File& file) {
    std::string head(std::min<uint64_t>(file.size, kLocalHeaderSize), '\0');
    std::string tail(std::min<uint64_t>(file.size, kTailSize), '\0');
    if (auto r = file.ReadAt(head.data(), head.size(), 0); !r.ok()) return r.error();
    if (auto r = file.ReadAt(tail.data(), tail.size(), file.size - tail.size()); !r.ok()) {
        return r.error();
    }

    Outline outline;
    outline.has_start = head.starts_with(kLocalHeader);
    outline.zip64 = outline.has_start && head.size() == kLocalHeaderSize &&
                    base::get_unaligned<uint32_t>(&head[kLocalSizeField]) == UINT32_MAX;

    const size_t end = tail.rfind(kEndRecord);
    if (end == std::string::npos || tail.size() - end < kEndRecordSize) return outline;
    outline.has_end = true;
    outline.entries = base::get_unaligned<uint16_t>(&tail[end + kEndCountField]);
    // Some writers use zip64 for single entries, with an ordinary end record.
    for (size_t at = 0; (at = tail.find(kDirectoryHeader, at)) < end; at++) {
        outline.zip64 |= tail[at + kVersionNeededField] == kZip64Version;
    }

    if (end < kZip64EndRecordSize + kZip64LocatorSize) return outline;
    const std::string_view record =
            std::string_view(tail).substr(end - kZip64LocatorSize - kZip64EndRecordSize);
    if (record.starts_with(kZip64EndRecord) &&
        record.substr(kZip64EndRecordSize).starts_with(kZip64Locator)) {
        outline.zip64 = true;
        outline.entries = base::get_unaligned<uint64_t>(&record[kZip64CountField]);
    }
    return outline;
}

std::string Zip64Refusal(const File& file, const std::string& reason) {
    return file.path + " is a zip64 archive that this libziparchive cannot read (" + reason + ")";
}

}  // namespace

std::string ExplainRefusal(const File& file, const std::string& reason) {
    auto outline = ReadOutline(file);
    if (!outline.ok()) return outline.error().message();
    if (!outline->has_end) {
        return file.path + (outline->has_start ? " is truncated: its zip directory is missing"
                                               : " is not a zip archive");
    }
    if (outline->entries == 0) return file.path + " holds no files";
    if (outline->zip64) return Zip64Refusal(file, reason);
    return "libziparchive cannot read " + file.path + ": " + reason;
}

Result<void> CheckEntryCount(const File& file, uint64_t seen) {
    if (seen != UINT16_MAX) return {};
    auto outline = ReadOutline(file);
    if (!outline.ok()) return outline.error();
    if (outline->entries <= seen) return {};
    return Error() << Zip64Refusal(file, std::to_string(outline->entries) + " entries");
}

}  // namespace android::obb_launch
