// SPDX-License-Identifier: Apache-2.0

#include "loose.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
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

// Nothing if the folder is not one that we unpacked.
Result<std::optional<std::string>> ReadManifest(const std::string& dir) {
    const std::string path = ManifestPath(dir);
    struct stat64 st;
    if (stat64(path.c_str(), &st) == 0 ? !S_ISREG(st.st_mode) : errno == ENOENT)
        return std::nullopt;
    auto file = File::Open(path);
    if (!file.ok()) return file.error();
    std::string text(file->size, '\0');
    if (auto r = file->ReadAt(text.data(), text.size(), 0); !r.ok()) return r.error();
    // One that was cut short is still ours.
    if (!text.starts_with(kManifestHeader.substr(0, text.size()))) return std::nullopt;
    return text;
}

// Calls visit(path, status) for all but directories. By whole paths, as a game's engine does, so
// that every component is looked up each time.
template <typename Visit>
Result<void> Walk(const std::string& root, Visit visit) {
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
                visit(path, st);
            }
        }
    }
    return {};
}

Result<Loose> ScanForeign(const std::string& dir) {
    Loose loose = {.root = dir, .assets = {}};
    auto walked = Walk(dir, [&](const std::string& path, const struct stat64& st) {
        if (!S_ISREG(st.st_mode)) return;
        const uint64_t size = st.st_size;
        loose.assets.push_back(
                {.name = path.substr(dir.size() + 1), .size = size, .stored_size = size});
    });
    if (!walked.ok()) return walked.error();
    if (loose.assets.empty()) return Error() << dir << " holds no files";
    std::ranges::sort(loose.assets, {}, &Asset::name);
    return loose;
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
        text += std::to_string(asset.crc.value_or(0)) + ' ' + std::to_string(asset.size) + ' ' +
                asset.name;
        text += '\0';
    }
    const std::string path = ManifestPath(dir);
    if (!base::WriteStringToFile(text, path)) return ErrnoError() << "write " << path;
    return {};
}

Result<Loose> ScanLoose(const std::string& dir) {
    auto manifest = ReadManifest(dir);
    if (!manifest.ok()) return manifest.error();
    const std::optional<std::string>& text = *manifest;
    if (!text) return ScanForeign(dir);
    auto assets = ParseManifest(*text);
    if (!assets) return Error() << ManifestPath(dir) << " is damaged: unpack the OBB again";

    // Not by name: with casefolding, a directory lists in the spelling that first created it.
    uint64_t found_files = 0;
    uint64_t found_bytes = 0;
    auto walked = Walk(LooseRoot(dir), [&](const std::string&, const struct stat64& st) {
        found_files++;
        found_bytes += st.st_size;
    });
    if (!walked.ok()) return walked.error();
    uint64_t bytes = 0;
    for (const Asset& asset : *assets) bytes += asset.size;
    if (found_files != assets->size() || found_bytes != bytes) {
        return Error() << LooseRoot(dir) << " lists " << found_files << " files of " << found_bytes
                       << " bytes, but its manifest has " << assets->size() << " of " << bytes;
    }
    return Loose{LooseRoot(dir), std::move(*assets)};
}

}  // namespace android::obb_launch
