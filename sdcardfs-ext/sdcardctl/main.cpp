// SPDX-License-Identifier: Apache-2.0

#include <getopt.h>

#include <algorithm>
#include <iostream>
#include <vector>

#include "sdcardctl/print.h"
#include "util/control_socket.h"
#include "util/decimal.h"
#include "util/mount_info.h"
#include "util/unicode.h"

namespace android::sdcardfs {
namespace {

constexpr char kUsage[] = R"(usage: sdcardctl COMMAND MOUNT ...
  status MOUNT [--json]             the tier, why, and the serving process
  stats MOUNT [--json]              where each kind of operation was handled
  grant MOUNT UID LEVEL             none, read, write, installer, full, or default to withdraw
  explain MOUNT UID PATH [--json]   the verdicts, and the rule behind each
  audit MOUNT [--uid UID] [--json]  operations and refusals, as they happen
)";

constexpr int kMaxAttempts = 10;

struct Command {
    std::string_view name;
    size_t operands;
    // Null if it prints nothing.
    void (*print)(const Json::Value&);
};

constexpr Command kCommands[] = {
        {"status", 1, PrintStatus},       {"stats", 1, PrintStats}, {"grant", 3, nullptr},
        {"explain", 3, PrintExplanation}, {"audit", 1, PrintEvent},
};

struct Invocation {
    const Command* command = nullptr;
    std::vector<std::string> operands;
    std::optional<std::string> uid;
    bool json = false;
};

constexpr option kOptions[] = {
        {"json", no_argument, nullptr, 'j'},
        {"uid", required_argument, nullptr, 'u'},
        {},
};

Result<Invocation> Parse(int argc, char** argv) {
    Invocation call;
    opterr = 0;
    while (optind < argc) {
        // There are no short options, so a PATH may start with one dash.
        const std::string_view argument = argv[optind];
        if (!argument.starts_with("--")) {
            call.operands.emplace_back(argv[optind++]);
            continue;
        }
        switch (getopt_long(argc, argv, "+:", kOptions, nullptr)) {
            case 'j':
                call.json = true;
                break;
            case 'u':
                call.uid = optarg;
                break;
            case -1:
                while (optind < argc) call.operands.emplace_back(argv[optind++]);
                break;
            case ':':
                return Error() << argument << " needs a value";
            default:
                return Error() << "unknown option " << argument;
        }
    }
    if (call.operands.empty()) return Error() << "no command given";

    const std::string name = call.operands[0];
    call.operands.erase(call.operands.begin());
    call.command = std::ranges::find(kCommands, name, &Command::name);
    if (call.command == std::end(kCommands)) return Error() << "unknown command '" << name << "'";
    if (call.operands.size() != call.command->operands) {
        return Error() << "wrong number of arguments for " << name;
    }
    if (call.uid && name != "audit") return Error() << "--uid is for audit only";
    if (call.operands.size() > 1) call.uid = call.operands[1];
    return call;
}

// MOUNT may be a cover or a directory in the mount, so this is the path from the daemon's root.
Result<std::string> PathInMount(const std::string& path, const std::string& given_mount,
                                const MountedPath& mounted) {
    const MountInfo& mount = mounted.mount;
    const std::string base = mount.root + "/" + mounted.path.substr(mount.mount_point.size());
    if (!path.starts_with('/')) return base + "/" + path;
    if (IsWithin(path, mount.mount_point)) {
        return mount.root + "/" + path.substr(mount.mount_point.size());
    }
    if (IsWithin(path, given_mount)) return base + "/" + path.substr(given_mount.size());
    return Error() << path << " is not in " << given_mount
                   << "; give a path below it, or a relative one";
}

Result<Json::Value> MakeRequest(const Invocation& call, const MountedPath& mounted) {
    Json::Value request;
    request["command"] = std::string(call.command->name);
    if (call.uid) {
        const std::optional<uint32_t> uid = ParseDecimal(*call.uid);
        if (!uid || *uid == UINT32_MAX) return Error() << "'" << *call.uid << "' is not a uid";
        request["uid"] = *uid;
    }
    if (call.command->name == "grant") request["level"] = call.operands[2];
    if (call.command->name == "explain") {
        request["path_hex"] = ToHex(TRY(PathInMount(call.operands[2], call.operands[0], mounted)));
    }
    return request;
}

void Print(const Invocation& call, const Json::Value& reply) {
    if (call.json) {
        PrintJson(reply);
    } else if (call.command->print != nullptr) {
        call.command->print(reply);
    }
}

// Gives ECONNRESET when the serving process ends.
Result<void> PrintEvents(const Invocation& call, borrowed_fd socket) {
    TRY(SetControlTimeout(socket, 0));
    std::cerr << "sdcardctl: auditing " << call.operands[0] << "\n";
    while (fflush(stdout) == 0) Print(call, TRY(ReceiveMessage(socket)));
    return ErrnoError() << "cannot write";
}

struct Answer {
    unique_fd socket;
    Json::Value reply;
};

// Every request is safe to repeat, so after ECONNRESET ask the next serving process.
Result<Answer> Ask(const std::string& source, const Json::Value& request) {
    for (int attempt = 1;; attempt++) {
        unique_fd socket = TRY(ConnectToControl(source));
        // A daemon that refuses us closes without reading. Its reason can be read after the
        // ECONNRESET.
        std::ignore = SendMessage(socket, request);
        auto reply = ReceiveMessage(socket);
        if (!reply.ok() && reply.error().code() == ECONNRESET) reply = ReceiveMessage(socket);
        if (reply.ok() || reply.error().code() != ECONNRESET || attempt == kMaxAttempts) {
            Json::Value value = TRY(std::move(reply));
            return Answer{std::move(socket), std::move(value)};
        }
    }
}

Result<void> Run(const Invocation& call) {
    const std::string& path = call.operands[0];
    const MountedPath mounted = TRY(FindMount(path));
    if (!mounted.mount.IsOurs()) return Error() << path << " is not an sdcardfs-ext mount";
    const Json::Value request = TRY(MakeRequest(call, mounted));

    for (bool again = false;; again = true) {
        const auto answer = Ask(mounted.mount.source, request);
        // The mount has ended.
        if (!answer.ok() && again) return {};
        if (!answer.ok()) {
            return Error() << "cannot reach the daemon of " << path << ": " << answer.error();
        }
        if (answer->reply.isMember("error")) return Error() << answer->reply["error"].asString();
        if (answer->reply.isMember("warning")) {
            std::cerr << "sdcardctl: " << answer->reply["warning"].asString() << "\n";
        }
        if (call.command->name != "audit") {
            Print(call, answer->reply);
            return {};
        }

        if (again) std::cerr << "sdcardctl: the daemon has restarted; events may be missing\n";
        auto ended = PrintEvents(call, answer->socket);
        if (ended.error().code() != ECONNRESET) return ended;
    }
}

int Main(int argc, char** argv) {
    const std::string_view first = argc > 1 ? argv[1] : "";
    if (first == "--help" || first == "-h") {
        std::cout << kUsage;
        return 0;
    }
    const auto call = Parse(argc, argv);
    if (!call.ok()) {
        std::cerr << "sdcardctl: " << call.error() << " (see --help)\n";
        return 1;
    }
    const auto result = Run(*call);
    if (!result.ok()) std::cerr << "sdcardctl: " << result.error() << "\n";
    return result.ok() ? 0 : 1;
}

}  // namespace
}  // namespace android::sdcardfs

int main(int argc, char** argv) {
    return android::sdcardfs::Main(argc, argv);
}
