// SPDX-License-Identifier: Apache-2.0

#include <extfuse/main.h>
#include <getopt.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include <android-base/file.h>
#include <android-base/parseint.h>
#include <android-base/strings.h>

#include "stats.h"

namespace android::extfuse {
namespace {

using base::Error;
using base::Result;

// getopt's codes for the long options count up from here, above every letter.
constexpr int kFirstCode = 256;

class CommandLine {
  public:
    explicit CommandLine(const Program& program);
    CommandLine(const CommandLine&) = delete;
    CommandLine& operator=(const CommandLine&) = delete;

    Result<void> Parse(int argc, char** argv);
    Result<void> Run(MirrorFs& file_system) const;
    std::string Usage() const;

  private:
    Result<void> ReadArguments(int argc, char** argv);
    Result<void> SetMountOptions(const std::string& list) const;

    const Program& program_;
    std::vector<Option> options_;
    std::vector<std::string> operands_;
    Settings settings_;
    bool plain_ = false;
    bool stats_ = false;
    bool help_ = false;
};

std::string DefaultBpfObject(const std::string& name) {
    const std::string directory = base::GetExecutableDirectory();
    const std::string beside = directory + "/" + name + ".bpf";
    return access(beside.c_str(), F_OK) == 0 ? beside : directory + "/../etc/bpf/" + name + ".bpf";
}

auto Raise(bool* flag) {
    return [flag](const std::string&) -> Result<void> {
        *flag = true;
        return {};
    };
}

Result<void> Set(const Option& option, const std::string& spelling, const std::string& value) {
    if (auto set = option.set(value); !set.ok()) return Error() << spelling << " " << set.error();
    return {};
}

CommandLine::CommandLine(const Program& program) : program_(program), options_(program.options) {
    settings_.name = program.name;
    settings_.bpf_object = DefaultBpfObject(program.name);

    const auto set_timeout = [this](const std::string& value) -> Result<void> {
        if (base::ParseUint(value, &settings_.timeout.emplace())) return {};
        return Error() << "needs whole seconds, not '" << value << "'";
    };
    const auto set_object = [this](const std::string& value) -> Result<void> {
        settings_.bpf_object = value;
        return {};
    };
    const Option common[] = {
            {"timeout", "SECONDS", "how long a change in a source may go unnoticed (default: 1)",
             set_timeout},
            {"plain", "", "use plain FUSE, even if the kernel has ExtFUSE", Raise(&plain_)},
            {"bpf-object", "FILE", "default: " + program.name + ".bpf, here or in ../etc/bpf",
             set_object},
            {"foreground", "", "do not return once mounted", Raise(&settings_.foreground), 'f'},
            {"stats", "", "print a mount's request counts as JSON", Raise(&stats_)},
            {"help", "", "print this text", Raise(&help_), 'h'},
    };
    options_.insert(options_.end(), std::begin(common), std::end(common));
}

std::string CommandLine::Usage() const {
    std::vector<std::pair<std::string, std::string>> rows;
    for (const Option& option : options_) {
        std::string form = option.letter != 0 ? std::string{'-', option.letter, ',', ' '} : "    ";
        form += "--" + option.name + (option.value.empty() ? "" : "=" + option.value);
        rows.emplace_back(form, option.help);
    }
    if (program_.takes_mount_options) rows.emplace_back("-o NAME[=VALUE],...", "any of the above");

    size_t width = 0;
    for (const auto& row : rows) width = std::max(width, row.first.size());
    std::string usage = "usage: " + program_.name + " [OPTION]... " + program_.operands + "\n" +
                        "       " + program_.name + " --stats MOUNTPOINT\n\n" + program_.summary +
                        "\n\n";
    for (const auto& [form, help] : rows) {
        usage += "  " + form + std::string(width + 2 - form.size(), ' ') + help + "\n";
    }
    return usage;
}

Result<void> CommandLine::SetMountOptions(const std::string& list) const {
    for (const std::string& item : base::Split(list, ",")) {
        const size_t equals = item.find('=');
        const std::string name = item.substr(0, equals);
        const auto option = std::ranges::find(options_, name, &Option::name);
        if (option == options_.end()) return Error() << "unknown option '" << name << "'";

        const bool has_value = equals != std::string::npos;
        if (has_value == option->value.empty()) {
            return Error() << name << (has_value ? " takes no value" : " needs a value");
        }
        auto set = Set(*option, name, has_value ? item.substr(equals + 1) : "");
        if (!set.ok()) return set;
    }
    return {};
}

Result<void> CommandLine::ReadArguments(int argc, char** argv) {
    // The leading dash keeps the arguments in order, and gives each operand as code 1.
    std::string letters = program_.takes_mount_options ? "-:o:" : "-:";
    std::vector<option> names;
    for (const Option& each : options_) {
        const int code = kFirstCode + static_cast<int>(names.size());
        const bool has_value = !each.value.empty();
        names.push_back(
                {each.name.c_str(), has_value ? required_argument : no_argument, nullptr, code});
        if (each.letter != 0) letters.append(1, each.letter).append(has_value ? ":" : "");
    }
    names.push_back({});

    opterr = 0;
    while (!help_) {
        const int at = optind;
        const int code = getopt_long(argc, argv, letters.c_str(), names.data(), nullptr);
        if (code == -1) break;
        if (code == ':') return Error() << argv[at] << " needs a value";
        if (code == '?') return Error() << "unknown option '" << argv[at] << "'";

        Result<void> set;
        if (code == 1) {
            operands_.emplace_back(optarg);
        } else if (code == 'o' && program_.takes_mount_options) {
            set = SetMountOptions(optarg);
        } else {
            const Option& given = code >= kFirstCode
                                          ? options_[code - kFirstCode]
                                          : *std::ranges::find(options_, code, &Option::letter);
            set = Set(given, "--" + given.name, given.value.empty() ? "" : optarg);
        }
        if (!set.ok()) return set;
    }
    operands_.insert(operands_.end(), argv + optind, argv + argc);
    return {};
}

Result<void> CommandLine::Parse(int argc, char** argv) {
    if (auto read = ReadArguments(argc, argv); !read.ok() || help_) return read;
    if (stats_) {
        if (argc != 3 || operands_.size() != 1) return Error() << "--stats takes one MOUNTPOINT";
        return {};
    }

    auto configured = program_.configure ? program_.configure(operands_, &settings_)
                                         : TakeSourceAndMountPoint(operands_, &settings_);
    if (!configured.ok() || !plain_ || settings_.acceleration == Acceleration::kNone) {
        return configured;
    }
    if (settings_.acceleration_required) return Error() << "--plain contradicts the other options";
    settings_.acceleration = Acceleration::kNone;
    settings_.config.clear();
    return {};
}

Result<void> CommandLine::Run(MirrorFs& file_system) const {
    if (help_) {
        std::cout << Usage();
        return {};
    }
    if (!stats_) return Serve(file_system, settings_);

    const auto json = StatsAsJson(program_.name, operands_.front());
    if (!json.ok()) return base::unexpected(json.error());
    std::cout << *json << "\n";
    return {};
}

}  // namespace

Result<void> TakeSourceAndMountPoint(const std::vector<std::string>& operands, Settings* settings) {
    if (operands.size() != 2) return Error() << "give SOURCE and MOUNTPOINT";
    settings->sources = {{operands[0]}};
    settings->mount_point = operands[1];
    return {};
}

int Main(int argc, char** argv, MirrorFs& file_system, const Program& program) {
    CommandLine command_line(program);
    if (const auto parsed = command_line.Parse(argc, argv); !parsed.ok()) {
        std::cerr << program.name << ": " << parsed.error() << "\n" << command_line.Usage();
        return 1;
    }
    if (const auto result = command_line.Run(file_system); !result.ok()) {
        std::cerr << program.name << ": " << result.error() << "\n";
        return 1;
    }
    return 0;
}

}  // namespace android::extfuse
