// SPDX-License-Identifier: Apache-2.0

#include <iomanip>
#include <iostream>
#include <vector>

#include "common/control_socket.h"
#include "common/mount_info.h"

namespace android::sdcardfs {
namespace {

constexpr char kUsage[] =
        R"(usage: sdcardctl status MOUNT [--json]   the tier, why, and the serving process
       sdcardctl stats MOUNT [--json]    where each kind of operation was handled
)";

Result<Json::Value> Call(const std::string& path, const Json::Value& request) {
    const MountInfo mount = TRY(FindMount(path)).mount;
    if (!mount.IsOurs()) return Error() << path << " is not an sdcardfs-ext mount";

    const auto socket = ConnectToControl(mount.source);
    if (!socket.ok())
        return Error() << "cannot reach the daemon of " << path << ": " << socket.error();
    // A daemon that refuses us hangs up early, but has said why.
    std::ignore = SendMessage(*socket, request);
    auto reply = ReceiveMessage(*socket);
    if (!reply.ok()) return Error() << "the daemon of " << path << ": " << reply.error();
    if (reply->isMember("error")) return Error() << (*reply)["error"].asString();
    return reply;
}

void PrintStatus(const Json::Value& status) {
    for (const std::string& field : status.getMemberNames()) {
        std::cout << std::left << std::setw(15) << field << status[field].asString() << "\n";
    }
}

void PrintStats(const Json::Value& stats) {
    const auto print = [](const std::string& name, auto kernel, auto refused, auto daemon) {
        std::cout << std::left << std::setw(12) << name << std::right << std::setw(12) << kernel
                  << std::setw(12) << refused << std::setw(12) << daemon << "\n";
    };
    print("operation", "kernel", "refused", "daemon");
    for (const std::string& name : stats["operations"].getMemberNames()) {
        const Json::Value& counts = stats["operations"][name];
        const uint64_t kernel = counts["kernel"].asUInt64();
        const uint64_t refused = counts["refused"].asUInt64();
        const uint64_t daemon = counts["daemon"].asUInt64();
        if (kernel + refused + daemon != 0) print(name, kernel, refused, daemon);
    }
}

Result<void> Run(std::vector<std::string> arguments) {
    const bool json = std::erase(arguments, "--json") != 0;
    for (const std::string& argument : arguments) {
        if (argument.starts_with("-")) return Error() << "unknown option " << argument;
    }
    if (arguments.empty()) return Error() << "no command given (see --help)";
    const std::string& command = arguments[0];
    if (command != "status" && command != "stats") {
        return Error() << "unknown command '" << command << "' (see --help)";
    }
    if (arguments.size() != 2) return Error() << command << " needs one MOUNT";

    Json::Value request;
    request["command"] = command;
    const Json::Value reply = TRY(Call(arguments[1], request));
    if (json) {
        std::cout << ToJson(reply) << "\n";
    } else if (command == "status") {
        PrintStatus(reply);
    } else {
        PrintStats(reply);
    }
    return {};
}

}  // namespace
}  // namespace android::sdcardfs

int main(int argc, char** argv) {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    if (!arguments.empty() && (arguments[0] == "--help" || arguments[0] == "-h")) {
        std::cout << android::sdcardfs::kUsage;
        return 0;
    }
    if (const auto result = android::sdcardfs::Run(arguments); !result.ok()) {
        std::cerr << "sdcardctl: " << result.error() << "\n";
        return 1;
    }
    return 0;
}
