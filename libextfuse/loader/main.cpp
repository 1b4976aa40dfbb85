// SPDX-License-Identifier: Apache-2.0

#include <getopt.h>

#include <iostream>

#include <android-base/logging.h>
#include <android-base/parseint.h>
#include <android-base/strings.h>
#include <extfuse/loader.h>

namespace {

using android::base::Error;
using android::base::Result;
using android::extfuse::LoadOptions;

constexpr char kUsage[] =
        "usage: sdcardfs-ext-loader [--pin-dir=DIR] [--map-size=MAP=ENTRIES]... OBJECT\n";

constexpr option kOptions[] = {
        {"pin-dir", required_argument, nullptr, 'p'},
        {"map-size", required_argument, nullptr, 'm'},
        {},
};

Result<LoadOptions> ParseArguments(int argc, char** argv) {
    LoadOptions options;
    opterr = 0;
    // The leading dash keeps the arguments in order, and gives each operand as code 1.
    for (int at = optind, code = 0; (code = getopt_long(argc, argv, "-:", kOptions, nullptr)) != -1;
         at = optind) {
        if (code == 'p') {
            options.pin_dir = optarg;
        } else if (code == 'm') {
            const auto fields = android::base::Split(optarg, "=");
            if (fields.size() != 2 ||
                !android::base::ParseUint(fields[1], &options.map_sizes[fields[0]])) {
                return Error() << "--map-size needs MAP=ENTRIES, not '" << optarg << "'";
            }
        } else if (code == 1 && options.object.empty()) {
            options.object = optarg;
        } else if (code == ':') {
            return Error() << argv[at] << " needs a value";
        } else {
            return Error() << "unexpected argument '" << argv[at] << "'";
        }
    }
    // What follows a "--".
    if (optind < argc && options.object.empty()) options.object = argv[optind++];
    if (optind < argc) return Error() << "unexpected argument '" << argv[optind] << "'";
    if (options.object.empty()) return Error() << "no OBJECT given";
    return options;
}

}  // namespace

int main(int argc, char** argv) {
    const auto options = ParseArguments(argc, argv);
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
