// SPDX-License-Identifier: Apache-2.0

#include "options.h"

#include <getopt.h>
#include <inttypes.h>

#include <algorithm>
#include <charconv>
#include <string_view>
#include <vector>

#include <android-base/stringprintf.h>

namespace android::obb_launch {

using base::Error;
using base::Result;

namespace {

constexpr option kOptions[] = {
        {"obb", required_argument, nullptr, 0},
        {"loose", required_argument, nullptr, 0},
        {"size", required_argument, nullptr, 0},
        {"assets", required_argument, nullptr, 0},
        {"seed", required_argument, nullptr, 0},
        {"uid", required_argument, nullptr, 0},
        {"gid", required_argument, nullptr, 0},
        {"rename-in", required_argument, nullptr, 0},
        // Optional, so that we can say what is wrong with a value.
        {"json", optional_argument, nullptr, 0},
        {},
};

struct Syntax {
    Command command;
    std::vector<std::string_view> flags;
};

Result<Syntax> FindSyntax(const std::string& name) {
    if (name == "generate") {
        return Syntax{Command::kGenerate, {"--obb", "--size", "--assets", "--seed"}};
    }
    if (name == "unpack") return Syntax{Command::kUnpack, {"--obb", "--loose"}};
    if (name == "run") {
        return Syntax{Command::kRun,
                      {"--obb", "--loose", "--seed", "--uid", "--gid", "--rename-in", "--json"}};
    }
    return Error() << "unknown command '" << name << "'";
}

Result<uint64_t> ParseNumber(const std::string& flag, const std::string& text, uint64_t min,
                             uint64_t max) {
    uint64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [next, error] = std::from_chars(text.data(), end, value);
    if (error == std::errc() && next == end && value >= min && value <= max) return value;
    return Error() << flag << " takes a number from " << min << " to " << max << ", not '" << text
                   << "'";
}

Result<void> SetValue(Options& options, const std::string& flag, const std::string& value) {
    const auto number = [&](uint64_t min, uint64_t max, auto store) -> Result<void> {
        auto parsed = ParseNumber(flag, value, min, max);
        if (!parsed.ok()) return parsed.error();
        store(*parsed);
        return {};
    };
    ObbSpec& spec = options.spec;
    if (flag == "--size") return number(1, kMaxMebibytes, [&](auto n) { spec.bytes = n << 20; });
    if (flag == "--assets") return number(1, kMaxAssets, [&](auto n) { spec.assets = n; });
    if (flag == "--seed") return number(0, UINT64_MAX, [&](auto n) { spec.seed = n; });
    // To setresuid(), the last value means "leave as it is".
    if (flag == "--uid") return number(0, UINT32_MAX - 1, [&](auto n) { options.uid = n; });
    if (flag == "--gid") return number(0, UINT32_MAX - 1, [&](auto n) { options.gid = n; });
    if (flag == "--rename-in") {
        options.rename_in = value;
    } else {
        (flag == "--obb" ? options.obb : options.loose) = value;
    }
    return {};
}

Result<void> CheckCombination(const Options& options) {
    const bool obb = !options.obb.empty();
    const bool loose = !options.loose.empty();
    if (options.command == Command::kGenerate && !obb) return Error() << "generate needs --obb";
    if (options.command == Command::kUnpack && !(obb && loose)) {
        return Error() << "unpack needs --obb and --loose";
    }
    if (options.gid && !options.uid) return Error() << "--gid needs --uid";
    if (options.command == Command::kRun && obb == loose) {
        return Error() << "run needs either --obb or --loose";
    }
    return {};
}

}  // namespace

Result<Options> ParseOptions(std::span<const std::string> args) {
    if (args.empty()) return Error() << "no command given";
    Options options;
    const auto is_help = [](const std::string& arg) { return arg == "--help" || arg == "-h"; };
    if (std::any_of(args.begin(), args.end(), is_help)) return options;

    auto syntax = FindSyntax(args[0]);
    if (!syntax.ok()) return syntax.error();
    options.command = syntax->command;

    // The command stands where getopt_long() expects the program's name.
    std::vector<std::string> copies(args.begin(), args.end());
    std::vector<char*> argv;
    for (std::string& copy : copies) argv.push_back(copy.data());
    const int argc = static_cast<int>(argv.size());
    argv.push_back(nullptr);

    optind = 0;
    opterr = 0;
    for (int at = 1; at < argc; at = optind) {
        int index = 0;
        const int code = getopt_long(argc, argv.data(), "+:", kOptions, &index);
        const std::string flag = code == 0 ? std::string("--") + kOptions[index].name
                                           : args[at].substr(0, args[at].find('='));
        if (std::find(syntax->flags.begin(), syntax->flags.end(), flag) == syntax->flags.end()) {
            return Error() << args[0] << " does not take '" << flag << "'";
        }
        if (flag == "--json") {
            if (optarg != nullptr) return Error() << "--json takes no value";
            options.json = true;
            continue;
        }
        if (code != 0 || *optarg == '\0') return Error() << flag << " needs a value";
        if (auto r = SetValue(options, flag, optarg); !r.ok()) return r.error();
    }
    if (auto r = CheckCombination(options); !r.ok()) return r.error();
    return options;
}

std::string Usage() {
    const ObbSpec defaults;
    return base::StringPrintf(
            "Starts as a game does: loads every asset, by pread or mmap, and checks its CRC.\n"
            "\n"
            "obb-launch generate --obb FILE [--size MIB] [--assets N] [--seed S]\n"
            "    Write an OBB. By default, %" PRIu64 " MiB in %u assets from seed %" PRIu64
            ".\n"
            "obb-launch unpack --obb FILE --loose DIR\n"
            "    Write an OBB's assets as loose files, into a new or empty directory.\n"
            "obb-launch run (--obb FILE | --loose DIR) [--seed S] [--uid UID [--gid GID]]\n"
            "               [--rename-in DIR] [--json]\n"
            "    Launch, loading in the order that the seed gives. DIR is one that unpack wrote,\n"
            "    or any other folder. With --uid, do it as that user, with one group: GID or UID.\n"
            "    With --rename-in, rename a file there before each asset, and leave that time "
            "out.\n"
            "    elapsed_ns is the launch's duration, and busy_ns, where the kernel tells, the "
            "CPU\n"
            "    time of the whole system during it.\n",
            defaults.bytes >> 20, defaults.assets, defaults.seed);
}

}  // namespace android::obb_launch
