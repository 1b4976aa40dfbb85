// SPDX-License-Identifier: Apache-2.0

#include "loose.h"

#include <dirent.h>
#include <sys/stat.h>

#include <charconv>
#include <memory>
#include <optional>
#include <string_view>

#include <android-base/file.h>

#include "file.h"

namespace android::obb_launch {

using base::ErrnoError;
using base::Error;
using base::Result;

namespace {

// After this line, "CRC SIZE NAME" for each asset, ended by NUL since a name may hold a newline.
constexpr std::string_view kManifestHeader = "obb-launch manifest 1\n";

std::string ManifestPath(const std::string& dir) {
    return dir + "/manifest";
}

template <typename T>
std::optional<T> TakeNumber(std::string_view& text) {
    T value;
    const char* begin = text.data();
    const char* end = begin + text.size();
    const auto [next, error] = std::from_chars(begin, end, value);
    if (error != std::errc() || next == end || *next != ' ') return std::nullopt;
    text.remove_prefix(next + 1 - begin);
    return value;
}

std::optional<std::vector<Asset>> ParseManifest(std::string_view text) {
    if (!text.starts_with(kManifestHeader)) return std::nullopt;
    text.remove_prefix(kManifestHeader.size());
    std::vector<Asset> assets;
    while (!text.empty()) {
        const auto crc = TakeNumber<uint32_t>(text);
        const auto size = TakeNumber<uint64_t>(text);
        const size_t length = text.find('\0');
        if (!crc || !size || length == std::string_view::npos) return std::nullopt;
        assets.push_back({.name = std::string(text.substr(0, length)),
                          .size = *size,
                          .crc = *crc,
                          .stored_size = *size});
        text.remove_prefix(length + 1);
    }
    return assets;
}

Result<std::vector<Asset>> ReadManifest(const std::string& dir) {
    auto file = File::Open(ManifestPath(dir));
    if (!file.ok()) return file.error();
    std::string text(file->size, '\0');
    if (auto r = file->ReadAt(text.data(), text.size(), 0); !r.ok()) return r.error();
    auto assets = ParseManifest(text);
    if (!assets) return Error() << file->path << " is damaged: unpack the OBB again";
    return std::move(*assets);
}

struct Totals {
    uint64_t files = 0;
    uint64_t bytes = 0;
};

// By whole paths, as a game's engine does, so that every component is looked up each time.
Result<Totals> Walk(const std::string& root) {
    Totals totals;
    std::vector<std::string> pending = {root};
    while (!pending.empty()) {
        const std::string dir = std::move(pending.back());
        pending.pop_back();
        const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(dir.c_str()), closedir);
        if (!stream) return ErrnoError() << "opendir " << dir;
        while (true) {
            errno = 0;
            const dirent* entry = readdir(stream.get());
            if (!entry && errno != 0) return ErrnoError() << "readdir " << dir;
            if (!entry) break;
            const std::string_view name = entry->d_name;
            if (name == "." || name == "..") continue;

            std::string path = dir + "/" + entry->d_name;
            struct stat64 st;
            if (lstat64(path.c_str(), &st) != 0) return ErrnoError() << "stat " << path;
            if (S_ISDIR(st.st_mode)) {
                pending.push_back(std::move(path));
            } else {
                totals.files++;
                totals.bytes += st.st_size;
            }
        }
    }
    return totals;
}

}  // namespace

std::string LooseRoot(const std::string& dir) {
    return dir + "/files";
}

std::string LoosePath(const std::string& dir, const Asset& asset) {
    return LooseRoot(dir) + "/" + asset.name;
}

Result<void> WriteManifest(const std::string& dir, std::span<const Asset> assets) {
    std::string text(kManifestHeader);
    for (const Asset& asset : assets) {
        text += std::to_string(asset.crc) + ' ' + std::to_string(asset.size) + ' ' + asset.name;
        text += '\0';
    }
    const std::string path = ManifestPath(dir);
    if (!base::WriteStringToFile(text, path)) return ErrnoError() << "write " << path;
    return {};
}

Result<std::vector<Asset>> ScanLoose(const std::string& dir) {
    auto assets = ReadManifest(dir);
    if (!assets.ok()) return assets;
    auto found = Walk(LooseRoot(dir));
    if (!found.ok()) return found.error();

    // Not by name: with casefolding, a directory lists in the spelling that first created it.
    uint64_t bytes = 0;
    for (const Asset& asset : *assets) bytes += asset.size;
    if (found->files != assets->size() || found->bytes != bytes) {
        return Error() << LooseRoot(dir) << " lists " << found->files << " files of "
                       << found->bytes << " bytes, but its manifest has " << assets->size()
                       << " of " << bytes;
    }
    return assets;
}

}  // namespace android::obb_launch
