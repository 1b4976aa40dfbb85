// SPDX-License-Identifier: Apache-2.0

#include "control/control_request.h"

#include <climits>

#include <android-base/strings.h>

#include "util/control_socket.h"
#include "util/unicode.h"

namespace android::sdcardfs {
namespace {

Result<ControlRequest::Command> CommandOf(const Json::Value& message) {
    const Json::Value& name = message["command"];
    if (name == "status") return ControlRequest::kStatus;
    if (name == "stats") return ControlRequest::kStats;
    if (name == "explain") return ControlRequest::kExplain;
    if (name == "grant") return ControlRequest::kGrant;
    if (name == "audit") return ControlRequest::kAudit;
    if (name == "grants") return ControlRequest::kGrants;
    if (name == "refusals") return ControlRequest::kRefusals;
    if (name == "doctor") return ControlRequest::kDoctor;
    return Error() << "unknown command " << ToJson(name);
}

Result<sdcard_grant> LevelOf(const Json::Value& message) {
    const std::string name = message["level"].isString() ? message["level"].asString() : "";
    if (name == "default") return SDCARD_GRANT_UNSET;
    return ParseGrantLevel(name);
}

// There are no symbolic links, so dots can be resolved by the text alone.
Result<std::string> Normalize(const std::string& path) {
    std::vector<std::string> names;
    for (std::string& name : base::Split(path, "/")) {
        if (name.size() > NAME_MAX || name.find('\0') != std::string::npos) {
            return Error() << "a name in the path is too long or has a NUL in it";
        }
        if (name == "..") {
            if (names.empty()) return Error() << "the path leaves the mount";
            names.pop_back();
        } else if (!name.empty() && name != ".") {
            names.push_back(std::move(name));
        }
    }
    return base::Join(names, '/');
}

Result<std::string> PathOf(const Json::Value& message) {
    const Json::Value& hex = message["path_hex"];
    const auto path = FromHex(hex.isString() ? hex.asString() : "?");
    if (!path) return Error() << "the request has no path";
    return Normalize(*path);
}

}  // namespace

Result<ControlRequest> ParseControlRequest(const Json::Value& message) {
    ControlRequest request;
    request.command = TRY(CommandOf(message));
    const bool explain = request.command == ControlRequest::kExplain;
    const bool grant = request.command == ControlRequest::kGrant;
    if (explain) request.path = TRY(PathOf(message));
    if (grant) request.level = TRY(LevelOf(message));
    if (explain || grant || message.isMember("uid")) {
        if (!message["uid"].isUInt()) return Error() << "the request has no uid";
        request.uid = message["uid"].asUInt();
    }
    if (message["from"].isUInt()) request.from = message["from"].asUInt();
    return request;
}

}  // namespace android::sdcardfs
