// SPDX-License-Identifier: Apache-2.0

#include "obb.h"

#include <sys/stat.h>

#include <algorithm>

#include <android-base/scopeguard.h>
#include <ziparchive/zip_archive.h>

#include "zip_diagnosis.h"

namespace android::obb_launch {

using base::ErrnoError;
using base::Error;
using base::Result;

namespace {

constexpr int32_t kIterationEnd = -1;
constexpr uint16_t kEncryptedFlag = 1;

Result<std::vector<Asset>> ReadDirectory(const File& file) {
    const auto refusal = [&](int32_t status) -> Result<std::vector<Asset>> {
        return Error() << ExplainRefusal(file, ErrorCodeString(status));
    };
    ZipArchiveHandle archive;
    int32_t status = OpenArchiveFd(file.fd.get(), file.path.c_str(), &archive, false);
    // The handle exists after a failure too.
    auto close_archive = base::make_scope_guard([&] { CloseArchive(archive); });
    if (status != 0) return refusal(status);
    if (auto r = CheckEntryCount(file, GetArchiveInfo(archive).entry_count); !r.ok()) {
        return r.error();
    }

    void* cookie;
    if (status = StartIteration(archive, &cookie); status != 0) return refusal(status);
    auto end_iteration = base::make_scope_guard([&] { EndIteration(cookie); });

    std::vector<Asset> assets;
    ZipEntry entry;
    std::string name;
    while ((status = Next(cookie, &entry, &name)) == 0) {
        if (name.ends_with('/')) continue;
        if (entry.gpbf & kEncryptedFlag) {
            return Error() << file.path << ": asset " << name << " is encrypted";
        }
        if (entry.method != kCompressStored && entry.method != kCompressDeflated) {
            return Error() << file.path << ": asset " << name << " uses compression method "
                           << entry.method << ", and Android reads only stored and deflated ones";
        }
        assets.push_back({.name = name,
                          .size = entry.uncompressed_length,
                          .crc = entry.crc32,
                          .offset = static_cast<uint64_t>(entry.offset),
                          .stored_size = entry.compressed_length,
                          .deflated = entry.method == kCompressDeflated});
    }
    if (status != kIterationEnd) return refusal(status);
    if (assets.empty()) return Error() << file.path << " holds no files";
    // The order of iteration is that of a hash table, and differs between versions.
    std::sort(assets.begin(), assets.end(),
              [](const Asset& a, const Asset& b) { return a.name < b.name; });
    return assets;
}

}  // namespace

Result<Obb> Obb::Open(const std::string& path) {
    // A game first looks whether its OBB has been downloaded.
    struct stat64 st;
    if (stat64(path.c_str(), &st) != 0) return ErrnoError() << "stat " << path;
    if (!S_ISREG(st.st_mode)) return Error() << path << " is not a regular file";

    auto file = File::Open(path);
    if (!file.ok()) return file.error();
    auto assets = ReadDirectory(*file);
    if (!assets.ok()) return assets.error();
    return Obb{std::move(*file), std::move(*assets)};
}

}  // namespace android::obb_launch
