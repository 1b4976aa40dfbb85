// SPDX-License-Identifier: Apache-2.0

// The stackable file system of the papers, which changes nothing, in their four configurations.

#include <algorithm>
#include <string_view>

#include <extfuse/main.h>

namespace android::stackfs {
namespace {

using base::Error;
using base::Result;
using extfuse::Acceleration;

struct Config {
    std::string_view name;
    Acceleration acceleration;
    bool concurrent;
    bool writeback_cache;
};

// Each adds to the one before, but backing inodes take the place of the writeback cache.
constexpr Config kConfigs[] = {
        {"base", Acceleration::kNone, false, false},
        {"opt", Acceleration::kNone, true, true},
        {"mdopt", Acceleration::kCaches, true, true},
        {"allopt", Acceleration::kBackingInodes, true, false},
};

// Only the default falls back to plain FUSE: whoever names a configuration is measuring it.
Result<void> Apply(const Config* chosen, extfuse::Settings* settings) {
    const Config& config = chosen != nullptr ? *chosen : *std::rbegin(kConfigs);
    settings->config = config.name;
    settings->acceleration = config.acceleration;
    settings->acceleration_required = chosen != nullptr;
    settings->concurrent = config.concurrent;
    settings->writeback_cache = config.writeback_cache;

    if (config.acceleration != Acceleration::kCaches) {
        settings->map_sizes = {{"attrs", 1}, {"xattrs", 1}};
    } else if (settings->timeout) {
        return Error() << "mdopt has no --timeout: it caches until a change through the mount";
    }
    return {};
}

int Main(int argc, char** argv) {
    const Config* chosen = nullptr;
    const auto choose = [&](const std::string& name) -> Result<void> {
        chosen = std::ranges::find(kConfigs, name, &Config::name);
        if (chosen != std::end(kConfigs)) return {};
        return Error() << "has no configuration called '" << name << "'";
    };
    const auto configure = [&](const auto& operands, extfuse::Settings* settings) {
        auto taken = extfuse::TakeSourceAndMountPoint(operands, settings);
        return taken.ok() ? Apply(chosen, settings) : taken;
    };

    extfuse::MirrorFs mirror;
    return extfuse::Main(
            argc, argv, mirror,
            {.name = "stackfs",
             .summary = "Mirrors SOURCE at MOUNTPOINT until that is unmounted.",
             .options = {{"config", "NAME",
                          "base, opt, mdopt or allopt (the default); the last two need ExtFUSE",
                          choose}},
             .configure = configure});
}

}  // namespace
}  // namespace android::stackfs

int main(int argc, char** argv) {
    return android::stackfs::Main(argc, argv);
}
