// SPDX-License-Identifier: Apache-2.0

#include "generate.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <vector>

#include <android-base/scopeguard.h>
#include <android-base/stringprintf.h>
#include <ziparchive/zip_writer.h>

#include "random.h"

namespace android::obb_launch {

using base::ErrnoError;
using base::Error;
using base::Result;

namespace {

constexpr uint32_t kAlignment = 4096;
constexpr size_t kChunkSize = 64 << 10;
constexpr uint32_t kAssetsPerLevel = 100;

struct Kind {
    const char* folder;
    const char* extension;
    uint32_t percent;
    // Sizes are spread from 2^scale to 2^(scale + 7), in units that make them add up.
    uint32_t scale;
    bool deflated;
};

// Media is compressed already, so games store it and map it. Their many small texts are deflated.
constexpr std::array<Kind, 6> kKinds = {{
        {"textures", "ktx", 35, 5, false},
        {"meshes", "mesh", 20, 3, false},
        {"audio", "ogg", 18, 4, false},
        {"bundles", "bundle", 2, 9, false},
        {"scripts", "lua", 15, 1, true},
        {"config", "json", 10, 0, true},
}};

struct Entry {
    std::string name;
    uint64_t size;
    bool deflated;
};

const Kind& PickKind(Random& random) {
    uint64_t roll = random.Below(100);
    for (const Kind& kind : kKinds) {
        if (roll < kind.percent) return kind;
        roll -= kind.percent;
    }
    return kKinds.back();
}

// Roughly log-normal, in integers, since libm's results vary between machines.
uint64_t PickWeight(const Kind& kind, Random& random) {
    uint64_t exponent = kind.scale;
    for (int i = 0; i < 3; i++) exponent += random.Below(3);
    return (256 + random.Below(256)) << exponent;
}

std::vector<Entry> PlanEntries(const ObbSpec& spec, Random& random) {
    std::vector<Entry> entries;
    uint64_t weight_left = 0;
    for (uint32_t i = 0; i < spec.assets; i++) {
        const Kind& kind = PickKind(random);
        entries.push_back({base::StringPrintf("assets/level%03u/%s/%05u.%s", i / kAssetsPerLevel,
                                              kind.folder, i, kind.extension),
                           PickWeight(kind, random), kind.deflated});
        weight_left += entries.back().size;
    }
    uint64_t bytes_left = spec.bytes;
    for (Entry& entry : entries) {
        const uint64_t weight = entry.size;
        entry.size = bytes_left * weight / weight_left;
        bytes_left -= entry.size;
        weight_left -= weight;
    }
    return entries;
}

// Noise for media. For text, words from a small vocabulary, which deflate to half or less.
void Fill(std::span<uint64_t> words, bool text, Random& random) {
    for (uint64_t& word : words) {
        word = random.Next();
        if (text) word = (Random(word % 512).Next() & 0x000f0f0f0f0f0f0f) + 0x2061616161616161;
    }
}

// ZipWriter stores local time, so the same date in every zone gives the same bytes.
time_t FixedTime() {
    struct tm date = {};
    date.tm_year = 2020 - 1900;
    date.tm_mday = 1;
    date.tm_hour = 12;
    date.tm_isdst = -1;
    return mktime(&date);
}

// Returns ZipWriter's status.
int32_t WriteZip(FILE* file, const ObbSpec& spec) {
    Random random(spec.seed);
    ZipWriter writer(file);
    const time_t time = FixedTime();
    std::vector<uint64_t> chunk(kChunkSize / sizeof(uint64_t));
    for (const Entry& entry : PlanEntries(spec, random)) {
        int32_t status =
                entry.deflated ? writer.StartEntryWithTime(entry.name, ZipWriter::kCompress, time)
                               : writer.StartAlignedEntryWithTime(entry.name, 0, time, kAlignment);
        for (uint64_t done = 0; status == 0 && done < entry.size; done += kChunkSize) {
            const size_t length = std::min<uint64_t>(kChunkSize, entry.size - done);
            const size_t words = (length + sizeof(uint64_t) - 1) / sizeof(uint64_t);
            Fill({chunk.data(), words}, entry.deflated, random);
            status = writer.WriteBytes(chunk.data(), length);
        }
        if (status == 0) status = writer.FinishEntry();
        if (status != 0) return status;
    }
    return writer.Finish();
}

}  // namespace

Result<void> Generate(const std::string& path, const ObbSpec& spec) {
    // The rename below would replace a device node, too.
    if (struct stat64 st; stat64(path.c_str(), &st) == 0 && !S_ISREG(st.st_mode)) {
        return Error() << path << " is not a regular file";
    }
    const std::string partial = path + "." + std::to_string(getpid());
    std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(partial.c_str(), "wbxe"), fclose);
    if (!file) return ErrnoError() << "create " << path;
    auto undo = base::make_scope_guard([&] { unlink(partial.c_str()); });

    errno = 0;
    if (const int32_t status = WriteZip(file.get(), spec); status != 0) {
        const char* reason = errno != 0 ? strerror(errno) : ZipWriter::ErrorCodeString(status);
        return Error() << "write " << path << ": " << reason;
    }
    if (fclose(file.release()) != 0) return ErrnoError() << "write " << path;
    if (rename(partial.c_str(), path.c_str()) != 0) return ErrnoError() << "rename to " << path;
    undo.Disable();
    return {};
}

}  // namespace android::obb_launch
