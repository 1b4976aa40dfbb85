// SPDX-License-Identifier: Apache-2.0

#include "daemon/options.h"

#include <getopt.h>

#include <algorithm>
#include <limits>

#include "policy/text_file.h"

namespace android::sdcardfs {

const char kUsage[] =
        R"(usage: sdcardfs-ext -u UID -g GID [-m] [-w] [-G] [-i] [-o] [-U USER] [OPTIONS] SOURCE LABEL
  -u UID, -g GID          run as, and own the lower files as, these; not 0
  -m                      SOURCE has a directory for each Android user
  -U USER                 the Android user of a SOURCE without -m, or of the covers (0)
  -w                      the write view is writable
  -i                      the default view's group differs by user
  -o                      users do not share Android/obb
  -G                      give lower files the owners that sdcardfs's derive_gid does
  --runtime-root=DIR      the views go to DIR/<view>/LABEL (/mnt/runtime)
  --mount=DIR             in place of the views, one mount that checks each caller's uid
  --packages-list=FILE    (/data/system/packages.list)
  --grants=FILE           lines of PACKAGE LEVEL [FOLDER]
  --default-grant=LEVEL   none, read, write, installer or full (none)
  --state-dir=DIR         keeps sdcardctl's grants (/data/misc/sdcardfs_ext, or without /data
                          /var/lib/sdcardfs-ext)
  --covers=FILE           folders of the mount to bind over the same folders of...
  --cover-root=DIR        ...the user's storage in another mount
  --accel=TIER            auto, bpf, passthrough or none (auto)
  --foreground            do not return until everything is unmounted
  --version, --help
)";

namespace {

enum LongOption : uint16_t {
    kMount = 256,
    kRuntimeRoot,
    kPackagesList,
    kGrants,
    kDefaultGrant,
    kStateDir,
    kCovers,
    kCoverRoot,
    kAccel,
    kForeground,
    kShowVersion,
};

constexpr option kLongOptions[] = {
        {"mount", required_argument, nullptr, kMount},
        {"runtime-root", required_argument, nullptr, kRuntimeRoot},
        {"packages-list", required_argument, nullptr, kPackagesList},
        {"grants", required_argument, nullptr, kGrants},
        {"default-grant", required_argument, nullptr, kDefaultGrant},
        {"state-dir", required_argument, nullptr, kStateDir},
        {"covers", required_argument, nullptr, kCovers},
        {"cover-root", required_argument, nullptr, kCoverRoot},
        {"accel", required_argument, nullptr, kAccel},
        {"foreground", no_argument, nullptr, kForeground},
        {"version", no_argument, nullptr, kShowVersion},
        {"help", no_argument, nullptr, 'h'},
        {},
};

constexpr std::pair<int, std::string Options::*> kPathOptions[] = {
        {kMount, &Options::mount_point},          {kRuntimeRoot, &Options::runtime_root},
        {kPackagesList, &Options::packages_list}, {kGrants, &Options::grants},
        {kStateDir, &Options::state_dir},         {kCovers, &Options::covers},
        {kCoverRoot, &Options::cover_root},
};

// To setresuid() and chown(), (uid_t)-1 means "leave as it is".
constexpr uint32_t kMaxId = std::numeric_limits<uint32_t>::max() - 1;
constexpr uint32_t kMaxUser = kMaxId / SDCARD_AID_USER_OFFSET;

Result<uint32_t> ParseNumber(char flag, std::string_view text, uint32_t min, uint32_t max) {
    const std::optional<uint32_t> number = ParseDecimal(text);
    if (!number || *number < min || *number > max) {
        return Error() << "-" << flag << " needs a number from " << min << " to " << max
                       << ", not '" << text << "'";
    }
    return *number;
}

Result<std::optional<Tier>> ParseTier(std::string_view name) {
    if (name == "auto") return std::optional<Tier>();
    for (const Tier tier : kTiers) {
        if (name == TierName(tier)) return std::optional(tier);
    }
    return Error() << "--accel: '" << name << "' is not one of auto, bpf, passthrough and none";
}

Result<std::string> ParsePath(std::string_view flag, const std::string& path) {
    if (path.empty()) return Error() << flag << " needs a path";
    return path;
}

Result<void> Apply(int code, const std::string& value, Options* options) {
    for (const auto& [path_code, path] : kPathOptions) {
        if (code != path_code) continue;
        const char* name = std::ranges::find(kLongOptions, code, &option::val)->name;
        options->*path = TRY(ParsePath(std::string("--") + name, value));
    }
    switch (code) {
        case 'u':
            options->uid = TRY(ParseNumber('u', value, 1, kMaxId));
            break;
        case 'g':
            options->gid = TRY(ParseNumber('g', value, 1, kMaxId));
            break;
        case 'U':
            options->user = TRY(ParseNumber('U', value, 0, kMaxUser));
            break;
        case 'm':
            options->view_flags |= SDCARD_MULTI_USER;
            break;
        case 'w':
            options->view_flags |= SDCARD_FULL_WRITE;
            break;
        case 'i':
            options->view_flags |= SDCARD_DEFAULT_NORMAL;
            break;
        case 'G':
            options->derive_gid = true;
            break;
        case 'o':
            options->unshared_obb = true;
            break;
        case 'h':
            options->help = true;
            break;
        case kDefaultGrant: {
            const auto level = ParseGrantLevel(value);
            if (!level.ok()) return Error() << "--default-grant: " << level.error();
            options->default_grant = *level;
            break;
        }
        case kAccel:
            options->tier = TRY(ParseTier(value));
            break;
        case kForeground:
            options->foreground = true;
            break;
        case kShowVersion:
            options->version = true;
            break;
        default:
            break;
    }
    return {};
}

}  // namespace

Result<Options> ParseOptions(std::vector<std::string> arguments) {
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string& argument : arguments) argv.push_back(argument.data());
    const int argc = static_cast<int>(argv.size());
    argv.push_back(nullptr);

    Options options;
    optind = 0;
    int code = 0;
    while ((code = getopt_long(argc, argv.data(), ":u:g:U:mwGioh", kLongOptions, nullptr)) != -1) {
        if (code == ':') return Error() << argv[optind - 1] << " needs a value";
        if (code == '?') {
            const bool is_short = optopt > 0 && optopt < kMount;
            return Error() << "unknown option "
                           << (is_short ? std::string{'-', static_cast<char>(optopt)}
                                        : argv[optind - 1]);
        }
        TRY(Apply(code, optarg == nullptr ? "" : optarg, &options));
    }
    if (options.help || options.version) return options;

    if (options.uid == 0 || options.gid == 0) return Error() << "-u and -g are required";
    if (argc - optind < 2) return Error() << "SOURCE and LABEL are required";
    if (argc - optind > 2) return Error() << "unexpected argument '" << argv[optind + 2] << "'";
    options.source = TRY(ParsePath("SOURCE", argv[optind]));
    options.label = argv[optind + 1];
    if (options.label.empty() || options.label.find('/') != std::string::npos ||
        options.label == "." || options.label == "..") {
        return Error() << "LABEL must be a file name, not '" << options.label << "'";
    }
    if (options.covers.empty() != options.cover_root.empty()) {
        return Error() << "--covers and --cover-root go together";
    }
    if (!options.per_uid() && !options.covers.empty()) return Error() << "--covers needs --mount";
    return options;
}

}  // namespace android::sdcardfs
