// SPDX-License-Identifier: Apache-2.0

#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <string_view>
#include <thread>

#include <json/json.h>

#include "obb-launch/app.h"
#include "obb-launch/busy_time.h"
#include "watch.h"
#include "workloads.h"

namespace android::fs_workload {
namespace {

using base::ErrnoError;
using base::Error;
using std::chrono::nanoseconds;

constexpr int kUsageStatus = 2;
constexpr uint64_t kUnset = UINT64_MAX;

constexpr char kUsage[] =
        "fs-workload prepare WORKLOAD --dir=DIR [OPTIONS]\n"
        "    Create DIR, and in it what the workload needs, open to every uid.\n"
        "fs-workload run WORKLOAD... --dir=DIR [OPTIONS]\n"
        "    Run each workload and print a line of JSON for it. busy_ns, where the kernel tells,\n"
        "    is the CPU time of the whole system meanwhile.\n"
        "fs-workload watch [--pid=PID]... -- COMMAND...\n"
        "    Run the command, then print a line of JSON with its CPU time and that of the PIDs.\n"
        "\n"
        "  --root=DIR   Resolve --dir from here\n"
        "  --uid=UID [--gid=GID]   Run as this user, with one group: GID or UID\n"
        "  --files=N  --files-per-dir=N  --file-size=BYTES  --io-size=BYTES\n"
        "  --threads=N  0 is one for each CPU\n"
        "  --millis=N   How long to repeat a single operation      --count=N   How many saves\n"
        "  --script=FILE     What to replay, from sdcardfs-bench --replay\n"
        "  --latency         Time a sample of the operations\n"
        "  --rename-in=DIR   Rename a file there before each operation, and leave that time out\n"
        "\n"
        "Workloads, and what each counts as an operation:\n";

constexpr option kOptions[] = {
        {"dir", required_argument, nullptr, 0},
        {"root", required_argument, nullptr, 0},
        {"rename-in", required_argument, nullptr, 0},
        {"files", required_argument, nullptr, 0},
        {"files-per-dir", required_argument, nullptr, 0},
        {"file-size", required_argument, nullptr, 0},
        {"io-size", required_argument, nullptr, 0},
        {"threads", required_argument, nullptr, 0},
        {"millis", required_argument, nullptr, 0},
        {"uid", required_argument, nullptr, 0},
        {"gid", required_argument, nullptr, 0},
        {"count", required_argument, nullptr, 0},
        {"script", required_argument, nullptr, 0},
        {"pid", required_argument, nullptr, 0},
        {"latency", no_argument, nullptr, 'l'},
        {},
};

struct Options {
    std::string_view command;
    std::vector<const Workload*> workloads;
    Params params;
    std::string root;
    std::string rename_in;
    std::string script;
    uint64_t uid = kUnset;
    uint64_t gid = kUnset;
    std::vector<pid_t> daemons;
    char* const* watched = nullptr;
};

Result<void> SetOption(Options& options, std::string_view flag, std::string_view value) {
    Params& params = options.params;
    if (flag == "--dir" || flag == "--root") {
        (flag == "--dir" ? params.dir : options.root) = value;
        return {};
    }
    if (flag == "--rename-in" || flag == "--script") {
        (flag == "--script" ? options.script : options.rename_in) = value;
        return {};
    }
    uint64_t pid = 0;
    const struct {
        std::string_view flag;
        uint64_t* value;
        uint64_t min, max;
    } numbers[] = {
            {"--files", &params.files, 1, Tree::kMaxFiles},
            {"--files-per-dir", &params.files_per_dir, 1, Tree::kMaxFiles},
            {"--file-size", &params.file_size, 0, 1ULL << 40},
            {"--io-size", &params.io_size, 1, 64 << 20},
            {"--threads", &params.threads, 0, 1024},
            {"--count", &params.count, 1, 1'000'000},
            {"--millis", &params.millis, 0, 3'600'000},
            // To setresuid(), the last value means "leave as it is".
            {"--uid", &options.uid, 0, UINT32_MAX - 1},
            {"--gid", &options.gid, 0, UINT32_MAX - 1},
            {"--pid", &pid, 1, INT32_MAX},
    };
    for (const auto& number : numbers) {
        if (flag != number.flag) continue;
        const char* begin = value.data();
        const char* end = begin + value.size();
        const auto [next, error] = std::from_chars(begin, end, *number.value);
        const bool in_range = *number.value >= number.min && *number.value <= number.max;
        if (error != std::errc() || next != end || !in_range) {
            return Error() << flag << " takes a number from " << number.min << " to " << number.max
                           << ", not '" << value << "'";
        }
        if (pid != 0) options.daemons.push_back(static_cast<pid_t>(pid));
        return {};
    }
    return Error() << "unknown option '" << flag << "'";
}

uint64_t Cpus() {
    return std::max(std::thread::hardware_concurrency(), 1U);
}

Result<const Workload*> FindWorkload(std::string_view name) {
    for (const Workload& workload : Workloads()) {
        if (name == workload.name) return &workload;
    }
    return Error() << "unknown workload '" << name << "'";
}

Result<void> Check(const Options& options) {
    if (options.command == "watch") {
        if (!*options.watched) return Error() << "watch needs -- COMMAND";
        return {};
    }
    if (options.workloads.empty()) return Error() << "no workload given";
    if (options.params.dir.empty()) return Error() << options.command << " needs --dir";
    if (options.gid != kUnset && options.uid == kUnset) return Error() << "--gid needs --uid";
    for (const Workload* workload : options.workloads) {
        if (workload->run == Replay && options.script.empty()) {
            return Error() << "replay needs --script";
        }
        if (!workload->threaded && options.params.threads != 1) {
            return Error() << workload->name << " has only one thread";
        }
    }
    return {};
}

// `args` starts with the command, where getopt_long() expects the program's name.
Result<Options> Parse(int count, char* const* args) {
    if (!*args) return Error() << "no command given";
    Options options;
    options.command = *args;
    if (options.command != "prepare" && options.command != "run" && options.command != "watch") {
        return Error() << "unknown command '" << options.command << "'";
    }
    opterr = 0;
    // The leading dash keeps the arguments in order, and gives each operand as code 1.
    for (int at = optind, code = 0, index = 0;
         (code = getopt_long(count, args, "-:", kOptions, &index)) != -1; at = optind) {
        if (code == 0) {
            const std::string flag = std::string("--") + kOptions[index].name;
            if (auto r = SetOption(options, flag, optarg); !r.ok()) return r.error();
        } else if (code == 'l') {
            options.params.latency = true;
        } else if (code == 1) {
            auto workload = FindWorkload(optarg);
            if (!workload.ok()) return workload.error();
            options.workloads.push_back(*workload);
        } else if (code == ':') {
            return Error() << args[at] << " needs a value";
        } else {
            return Error() << "unknown option '" << args[at] << "'";
        }
    }
    // What follows a "--".
    options.watched = args + optind;
    if (auto r = Check(options); !r.ok()) return r.error();
    if (options.params.threads == 0) options.params.threads = Cpus();
    return options;
}

Result<void> Print(const Json::Value& report) {
    Json::StreamWriterBuilder one_line;
    one_line["indentation"] = "";
    puts(Json::writeString(one_line, report).c_str());
    if (fflush(stdout) != 0) return ErrnoError() << "write to standard output";
    return {};
}

Json::Value Tally(const std::vector<Worker>& workers) {
    uint64_t operations = 0;
    uint64_t bytes = 0;
    std::vector<Clock::duration> latencies;
    for (const Worker& worker : workers) {
        operations += worker.operations();
        bytes += worker.bytes();
        latencies.insert(latencies.end(), worker.latencies().begin(), worker.latencies().end());
    }
    Json::Value report;
    report["operations"] = Json::UInt64(operations);
    report["bytes"] = Json::UInt64(bytes);
    if (const std::vector<uint64_t>& lines = workers[0].diverged(); !lines.empty()) {
        report["diverged"] = Json::UInt64(lines.size());
        report["first_diverged"] = Json::UInt64(lines[0]);
    }
    if (!latencies.empty()) {
        std::sort(latencies.begin(), latencies.end());
        report["p50_ns"] = Json::Int64(nanoseconds(latencies[latencies.size() / 2]).count());
        report["p99_ns"] = Json::Int64(nanoseconds(latencies[latencies.size() * 99 / 100]).count());
    }
    return report;
}

Result<void> Run(const Workload& workload, const Params& params, const std::string& rename_in) {
    std::vector<Worker> workers;
    workers.reserve(params.threads);
    for (uint64_t i = 0; i < params.threads; i++) {
        auto renamer = obb_launch::Renamer::Create(rename_in, i);
        if (!renamer.ok()) return renamer.error();
        workers.emplace_back(params, i, std::move(*renamer));
    }
    std::vector<Result<void>> results(params.threads);
    std::vector<std::thread> threads;

    const auto busy_before = obb_launch::ReadBusyNs();
    const Clock::time_point start = Clock::now();
    for (uint64_t i = 1; i < params.threads; i++) {
        threads.emplace_back([&, i] { results[i] = workload.run(workers[i]); });
    }
    results[0] = workload.run(workers[0]);
    for (std::thread& thread : threads) thread.join();
    const nanoseconds elapsed = Clock::now() - start;
    const auto busy_after = obb_launch::ReadBusyNs();

    for (const Result<void>& result : results) {
        if (!result.ok()) return result;
    }
    Json::Value report = Tally(workers);
    nanoseconds renaming{};
    for (const Worker& worker : workers) renaming += worker.renaming();
    const auto side_by_side = static_cast<int64_t>(std::min(params.threads, Cpus()));
    report["elapsed_ns"] = Json::Int64((elapsed - renaming / side_by_side).count());
    if (busy_before && busy_after) {
        report["busy_ns"] = Json::UInt64(*busy_after - *busy_before - renaming.count());
    }
    return Print(report);
}

Result<void> Prepare(const Workload& workload, Params params) {
    if (access(params.dir.c_str(), F_OK) != 0) {
        if (auto r = MakeDirectory(params.dir); !r.ok()) return r;
    }
    params.io_size = 1 << 20;
    Worker worker(params, 0);
    return workload.prepare(worker);
}

// Returns the exit status.
Result<int> Execute(const Options& options) {
    if (options.command == "watch") {
        auto watched = Watch(options.watched, options.daemons);
        if (!watched.ok()) return watched.error();
        if (watched->status != 0) return watched->status;
        Json::Value report;
        report["command_cpu_ns"] = Json::Int64(watched->command_cpu.count());
        if (!options.daemons.empty()) {
            report["daemon_cpu_ns"] = Json::Int64(watched->daemon_cpu.count());
            report["daemon_peak_percent"] = watched->daemon_peak;
        }
        if (auto r = Print(report); !r.ok()) return r.error();
        return EXIT_SUCCESS;
    }

    Params params = options.params;
    if (!options.script.empty()) {
        auto script = Script::Load(options.script, params.dir);
        if (!script.ok()) return script.error();
        params.script = std::move(*script);
    }
    if (!options.root.empty() && chdir(options.root.c_str()) != 0) {
        return ErrnoError() << "chdir " << options.root;
    }
    // So that the app can use the files on the lower file system too, whoever created them.
    umask(0);
    obb_launch::PageInProgram();
    if (options.uid != kUnset) {
        const uint64_t gid = options.gid == kUnset ? options.uid : options.gid;
        if (auto r = obb_launch::BecomeApp(options.uid, gid); !r.ok()) return r.error();
    }
    for (const Workload* workload : options.workloads) {
        auto r = options.command == "run" ? Run(*workload, params, options.rename_in)
                                          : Prepare(*workload, params);
        if (!r.ok()) return r.error();
    }
    return EXIT_SUCCESS;
}

int Main(int count, char* const* args) {
    if (*args && (std::string_view(*args) == "--help" || std::string_view(*args) == "-h")) {
        fputs(kUsage, stdout);
        for (const Workload& each : Workloads()) printf("  %-13s %s\n", each.name, each.operation);
        return EXIT_SUCCESS;
    }
    const auto options = Parse(count, args);
    if (!options.ok()) {
        fprintf(stderr, "fs-workload: %s; see fs-workload --help\n",
                options.error().message().c_str());
        return kUsageStatus;
    }
    const auto status = Execute(*options);
    if (status.ok()) return *status;
    fprintf(stderr, "fs-workload: %s\n", status.error().message().c_str());
    return EXIT_FAILURE;
}

}  // namespace
}  // namespace android::fs_workload

int main(int argc, char** argv) {
    return android::fs_workload::Main(argc - 1, argv + 1);
}
