// SPDX-License-Identifier: Apache-2.0

#include "daemon/control.h"

#include <sys/socket.h>

#include <android-base/strings.h>

#include "common/control_socket.h"
#include "common/unicode.h"
#include "daemon/auditor.h"
#include "daemon/reports.h"
#include "policy/explanation.h"

namespace android::sdcardfs {
namespace {

struct Client {
    unique_fd socket;
    uid_t uid;
};

Result<uid_t> UidOf(const Json::Value& request) {
    if (!request["uid"].isUInt()) return Error() << "the request has no uid";
    return request["uid"].asUInt();
}

Result<void> RequireSystem(const Client& client) {
    if (client.uid == 0 || client.uid == SDCARD_AID_SYSTEM) return {};
    return Error() << "permission denied: only root and system may do this";
}

Result<void> RequirePerUid(const ControlTarget& target) {
    if (target.options.per_uid()) return {};
    return Error() << "this is a view, where owners and modes decide; see ls -l";
}

Result<Json::Value> Grant(const ControlTarget& target, const Json::Value& request) {
    TRY(RequirePerUid(target));
    const std::string name = request["level"].isString() ? request["level"].asString() : "";
    const sdcard_grant level = name == "default" ? SDCARD_GRANT_UNSET : TRY(ParseGrantLevel(name));
    TRY(target.rights.Grant(TRY(UidOf(request)), level));
    return Json::Value(Json::objectValue);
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

Result<Json::Value> ExplainPath(const ControlTarget& target, const Json::Value& request) {
    TRY(RequirePerUid(target));
    const auto given =
            FromHex(request["path_hex"].isString() ? request["path_hex"].asString() : "?");
    if (!given) return Error() << "the request has no path";

    const std::string path = TRY(Normalize(*given));
    const auto tag = target.volume.tagger.OfPath(path);
    if (!tag.ok()) return Error(tag.error()) << "cannot place the path";
    Json::Value explanation = Explain(target.volume.policy, TRY(UidOf(request)), *tag);
    explanation["path_hex"] = ToHex("/" + path);
    return explanation;
}

// Null if the command has answered by itself.
Result<Json::Value> Execute(const ControlTarget& target, const Client& client) {
    // Before reading, so that an app cannot make us wait. Any answer would tell it about others.
    if (client.uid >= SDCARD_AID_APP_START && client.uid != target.options.uid) {
        return Error() << "permission denied: uid " << client.uid << " may not control this mount";
    }
    const Json::Value request = TRY(ReceiveMessage(client.socket));
    // So that the answer reflects every change that was made before the question.
    target.rights.Refresh();

    const Json::Value& command = request["command"];
    if (command == "status") return StatusReport(target);
    if (command == "stats") return StatsReport(target.connection);
    if (command == "explain") return ExplainPath(target, request);
    if (command != "grant" && command != "audit") {
        return Error() << "unknown command " << ToJson(command);
    }

    TRY(RequireSystem(client));
    if (command == "grant") return Grant(target, request);
    std::optional<uid_t> uid;
    if (request.isMember("uid")) uid = TRY(UidOf(request));
    TRY(StartAuditor(&target.connection, uid, client.socket));
    return Json::Value();
}

}  // namespace

void ServeControl(const ControlTarget& target) {
    unique_fd socket(accept4(target.connection.control().get(), nullptr, nullptr, SOCK_CLOEXEC));
    ucred peer = {};
    socklen_t size = sizeof(peer);
    if (socket < 0 || getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        !SetControlTimeout(socket, 1).ok()) {
        return;
    }

    const Client client = {std::move(socket), peer.uid};
    const Result<Json::Value> result = Execute(target, client);
    Json::Value reply = result.value_or(Json::Value());
    if (!result.ok()) reply["error"] = result.error().message();
    // Nothing can be done about a client that has gone.
    if (!reply.isNull()) std::ignore = SendMessage(client.socket, reply);
}

}  // namespace android::sdcardfs
