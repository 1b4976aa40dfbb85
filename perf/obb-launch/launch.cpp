// SPDX-License-Identifier: Apache-2.0

#include "launch.h"

#include <utility>

#include "loose.h"
#include "obb.h"
#include "random.h"

namespace android::obb_launch {

using base::Result;

namespace {

uint64_t Mix(uint64_t digest, uint64_t value) {
    return Random(digest ^ value).Next();
}

template <typename Load>
Result<Loaded> LoadAll(const std::vector<Asset>& assets, uint64_t seed, Renamer* renamer,
                       Load load) {
    Loaded loaded;
    for (const Step& step : PlanSteps(assets.size(), seed)) {
        const Asset& asset = assets[step.index];
        if (auto r = renamer ? renamer->Turn() : Result<void>(); !r.ok()) return r.error();
        Result<uint32_t> crc = load(asset, step.path);
        if (!crc.ok()) return crc.error();
        loaded.assets++;
        loaded.bytes += asset.size;
        for (const unsigned char c : asset.name) loaded.digest = Mix(loaded.digest, c);
        loaded.digest = Mix(Mix(loaded.digest, asset.size), *crc);
    }
    return loaded;
}

}  // namespace

std::vector<Step> PlanSteps(size_t count, uint64_t seed) {
    Random random(seed);
    std::vector<Step> steps;
    steps.reserve(count);
    for (size_t i = 0; i < count; i++) {
        steps.push_back({i, random.Below(2) == 0 ? ReadPath::kPread : ReadPath::kMmap});
        std::swap(steps[i], steps[random.Below(i + 1)]);
    }
    return steps;
}

Result<Loaded> LaunchFromObb(const std::string& path, uint64_t seed, Renamer* renamer) {
    auto obb = Obb::Open(path);
    if (!obb.ok()) return obb.error();
    AssetReader reader;
    return LoadAll(obb->assets, seed, renamer, [&](const Asset& asset, ReadPath read_path) {
        return reader.Load(obb->file, asset, read_path);
    });
}

Result<Loaded> LaunchFromLoose(const std::string& dir, uint64_t seed, Renamer* renamer) {
    auto loose = ScanLoose(dir);
    if (!loose.ok()) return loose.error();
    AssetReader reader;
    return LoadAll(loose->assets, seed, renamer,
                   [&](const Asset& asset, ReadPath read_path) -> Result<uint32_t> {
                       auto file = File::Open(loose->root + "/" + asset.name);
                       if (!file.ok()) return file.error();
                       return reader.Load(*file, asset, read_path);
                   });
}

}  // namespace android::obb_launch
