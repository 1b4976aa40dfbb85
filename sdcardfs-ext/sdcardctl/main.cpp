// SPDX-License-Identifier: Apache-2.0

#include <getopt.h>

#include <algorithm>
#include <iostream>
#include <vector>

#include <android-base/file.h>

#include "sdcardctl/client.h"
#include "sdcardctl/print.h"
#include "sdcardctl/survey.h"
#include "util/control_socket.h"
#include "util/decimal.h"
#include "util/mount_info.h"
#include "util/unicode.h"
#include "util/version.h"

namespace android::sdcardfs {
namespace {

constexpr char kUsage[] = R"(usage: sdcardctl COMMAND MOUNT ...
  status [MOUNT] [--json]           the tier, why, the serving process and the covers
  doctor [MOUNT] [--json]           what is amiss and what to do; all that a bug report needs
  stats MOUNT [--json]              where each kind of operation was handled
  grants MOUNT [--json]             the grants, and whether each is in force
  grant MOUNT UID LEVEL             none, read, write, installer, full, or default to withdraw
  explain MOUNT UID PATH [--json]   the verdicts, and the rule behind each
  refusals MOUNT [--json]           the last refusals
  audit MOUNT [--uid UID] [--json]  operations and refusals, as they happen
  --version, --help
)";

// The exit status of a doctor that could do its work.
constexpr int kFoundAFault = 2;

struct Command {
    std::string_view name;
    size_t operands;
    // Null if it prints nothing.
    void (*print)(const Json::Value&);
    // What it does without a MOUNT, or null.
    Json::Value (*for_all)(const std::vector<MountInfo>&) = nullptr;
};

constexpr Command kCommands[] = {
        {"status", 1, PrintStatus, StatusOfAll},
        {"doctor", 1, PrintDiagnosis, ExamineAll},
        {"stats", 1, PrintStats},
        {"grants", 1, PrintGrants},
        {"grant", 3, nullptr},
        {"explain", 3, PrintExplanation},
        {"refusals", 1, PrintRefusals},
        {"audit", 1, PrintEvent},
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
    const bool for_all = call.operands.empty() && call.command->for_all != nullptr;
    if (!for_all && call.operands.size() != call.command->operands) {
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
    const std::string given = mount.root + "/" + mounted.path.substr(mount.mount_point.size());
    if (!path.starts_with('/')) return given + "/" + path;
    if (IsWithin(path, mount.mount_point)) {
        return mount.root + "/" + path.substr(mount.mount_point.size());
    }
    if (IsWithin(path, given_mount)) return given + "/" + path.substr(given_mount.size());
    // Beside a cover.
    for (std::string root = mount.root, point = mount.mount_point;
         root != "/" && base::Basename(root) == base::Basename(point);) {
        root = base::Dirname(root);
        point = base::Dirname(point);
        if (IsWithin(path, point)) return root + "/" + path.substr(point.size());
    }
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

Result<void> Audit(const Invocation& call, const MountInfo& mount, const Json::Value& request) {
    for (bool again = false;; again = true) {
        const auto answer = Ask(mount, request);
        // The mount has ended.
        if (!answer.ok() && again) return {};
        if (!answer.ok()) {
            return Error() << "cannot reach the daemon of " << call.operands[0] << ": "
                           << answer.error();
        }
        if (answer->reply.isMember("error")) return Error() << answer->reply["error"].asString();

        if (again) std::cerr << "sdcardctl: the daemon has restarted; events may be missing\n";
        auto ended = PrintEvents(call, answer->socket);
        if (ended.error().code() != ECONNRESET) return ended;
    }
}

// Gives what is left to print, or null.
Result<Json::Value> Run(const Invocation& call) {
    if (call.operands.empty()) return call.command->for_all(TRY(FindOurMounts()));

    const std::string& path = call.operands[0];
    const MountedPath mounted = TRY(FindMount(path));
    if (!mounted.mount.IsOurs()) {
        return Error() << path << " is not an sdcardfs-ext mount or a cover; sdcardctl status "
                       << "lists those";
    }
    if (call.command->name == "status") return StatusOf(mounted.mount);
    if (call.command->name == "doctor") return Examine(mounted.mount);

    const Json::Value request = TRY(MakeRequest(call, mounted));
    if (call.command->name != "audit") return Query(mounted.mount, request);
    TRY(Audit(call, mounted.mount, request));
    return Json::Value();
}

int Main(int argc, char** argv) {
    const std::string_view first = argc > 1 ? argv[1] : "";
    if (first == "--help" || first == "-h") {
        std::cout << kUsage;
        return 0;
    }
    if (first == "--version") {
        std::cout << "sdcardctl " << kVersion << "\n";
        return 0;
    }
    const auto call = Parse(argc, argv);
    if (!call.ok()) {
        std::cerr << "sdcardctl: " << call.error() << " (see --help)\n";
        return 1;
    }
    const auto reply = Run(*call);
    if (!reply.ok()) {
        std::cerr << "sdcardctl: " << reply.error() << "\n";
        return 1;
    }
    if (reply->isNull()) return 0;
    if (reply->isMember("warning")) {
        std::cerr << "sdcardctl: " << (*reply)["warning"].asString() << "\n";
    }
    Print(*call, *reply);
    return reply->get("ok", true).asBool() ? 0 : kFoundAFault;
}

}  // namespace
}  // namespace android::sdcardfs

int main(int argc, char** argv) {
    return android::sdcardfs::Main(argc, argv);
}
