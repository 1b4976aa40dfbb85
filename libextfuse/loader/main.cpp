// SPDX-License-Identifier: Apache-2.0

#include <iostream>
#include <string_view>
#include <vector>

#include <android-base/logging.h>
#include <android-base/parseint.h>
#include <android-base/strings.h>
#include <extfuse/loader.h>

namespace {

using android::base::ConsumePrefix;
using android::base::Error;
using android::base::Result;
using android::extfuse::LoadOptions;

constexpr char kUsage[] =
        "usage: sdcardfs-ext-loader [--pin-dir=DIR] [--map-size=MAP=ENTRIES]... OBJECT\n";

Result<LoadOptions> ParseArguments(const std::vector<std::string_view>& arguments) {
    LoadOptions options;
    for (std::string_view argument : arguments) {
        if (ConsumePrefix(&argument, "--pin-dir=")) {
            options.pin_dir = argument;
        } else if (ConsumePrefix(&argument, "--map-size=")) {
            const auto fields = android::base::Split(std::string(argument), "=");
            if (fields.size() != 2 ||
                !android::base::ParseUint(fields[1], &options.map_sizes[fields[0]])) {
                return Error() << "--map-size needs MAP=ENTRIES, not '" << argument << "'";
            }
        } else if (argument.starts_with("-") || !options.object.empty()) {
            return Error() << "unexpected argument '" << argument << "'";
        } else {
            options.object = argument;
        }
    }
    if (options.object.empty()) return Error() << "no OBJECT given";
    return options;
}

}  // namespace

int main(int argc, char** argv) {
    const auto options = ParseArguments({argv + 1, argv + argc});
    if (!options.ok()) {
        std::cerr << "sdcardfs-ext-loader: " << options.error() << "\n" << kUsage;
        return 1;
    }
    if (const auto loaded = android::extfuse::LoadAndPin(*options); !loaded.ok()) {
        std::cerr << "sdcardfs-ext-loader: " << loaded.error() << "\n";
#ifdef __ANDROID__
        // init discards what a service prints.
        LOG(WARNING) << loaded.error();
#endif
        return 1;
    }
    return 0;
}
