// SPDX-License-Identifier: Apache-2.0

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include <android-base/logging.h>
#include <android-base/stringprintf.h>
#include <json/json.h>

#include "app.h"
#include "busy_time.h"
#include "generate.h"
#include "launch.h"
#include "options.h"
#include "unpack.h"

namespace android::obb_launch {
namespace {

using base::ErrnoError;
using base::Result;

constexpr int kUsageStatus = 2;

std::string ErrorLine(std::string message) {
    // Names from an archive could break the line or steer the terminal.
    std::replace_if(message.begin(), message.end(), [](unsigned char c) { return c < ' '; }, '?');
    return "obb-launch: " + message + "\n";
}

// A read that fails behind a mapping has no call to return its error from.
void ReportBusErrors(const std::string& path) {
    static const std::string line =
            ErrorLine("mmap " + path + ": a mapped page could not be read (SIGBUS)");
    signal(SIGBUS, [](int) {
        [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
        _exit(EXIT_FAILURE);
    });
}

Result<void> Print(const Json::Value& report, bool json) {
    if (json) {
        Json::StreamWriterBuilder one_line;
        one_line["indentation"] = "";
        puts(Json::writeString(one_line, report).c_str());
    } else {
        for (const std::string& name : report.getMemberNames()) {
            printf("%-10s  %s\n", name.c_str(), report[name].asString().c_str());
        }
    }
    if (fflush(stdout) != 0) return ErrnoError() << "write to standard output";
    return {};
}

Result<void> Run(const Options& options) {
    const bool loose = options.obb.empty();
    const std::string& path = loose ? options.loose : options.obb;
    ReportBusErrors(path);
    PageInProgram();
    if (options.uid) {
        if (auto r = BecomeApp(*options.uid, options.gid.value_or(*options.uid)); !r.ok()) return r;
    }
    auto renamer = Renamer::Create(options.rename_in);
    if (!renamer.ok()) return renamer.error();

    const auto busy_before = ReadBusyNs();
    const auto start = std::chrono::steady_clock::now();
    auto loaded = (loose ? LaunchFromLoose : LaunchFromObb)(path, options.spec.seed, &*renamer);
    const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
    const auto busy_after = ReadBusyNs();
    if (!loaded.ok()) return loaded.error();

    Json::Value report;
    report["assets"] = Json::UInt64(loaded->assets);
    report["bytes"] = Json::UInt64(loaded->bytes);
    report["digest"] = base::StringPrintf("%016" PRIx64, loaded->digest);
    report["elapsed_ns"] = Json::Int64((elapsed - renamer->spent()).count());
    if (busy_before && busy_after) {
        report["busy_ns"] = Json::UInt64(*busy_after - *busy_before - renamer->spent().count());
    }
    return Print(report, options.json);
}

Result<void> Execute(const Options& options) {
    switch (options.command) {
        case Command::kGenerate:
            return Generate(options.obb, options.spec);
        case Command::kUnpack:
            return Unpack(options.obb, options.loose);
        case Command::kRun:
            return Run(options);
        case Command::kHelp:
            fputs(Usage().c_str(), stdout);
    }
    return {};
}

int Main(const std::vector<std::string>& args) {
    // libziparchive would log each failure before we report it.
    base::SetMinimumLogSeverity(base::FATAL);
    const auto options = ParseOptions(args);
    if (!options.ok()) {
        fputs(ErrorLine(options.error().message() + "; see obb-launch --help").c_str(), stderr);
        return kUsageStatus;
    }
    auto result = Execute(*options);
    if (result.ok()) return EXIT_SUCCESS;
    fputs(ErrorLine(result.error().message()).c_str(), stderr);
    return EXIT_FAILURE;
}

}  // namespace
}  // namespace android::obb_launch

int main(int argc, char** argv) {
    return android::obb_launch::Main({argv + 1, argv + argc});
}
