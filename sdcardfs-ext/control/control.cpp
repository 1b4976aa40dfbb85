// SPDX-License-Identifier: Apache-2.0

#include "control/control.h"

#include <sys/socket.h>

#include <algorithm>

#include <android-base/strings.h>

#include "control/auditor.h"
#include "control/control_request.h"
#include "control/doctor.h"
#include "control/reports.h"
#include "policy/explanation.h"
#include "util/control_socket.h"
#include "util/unicode.h"

namespace android::sdcardfs {
namespace {

struct Client {
    unique_fd socket;
    uid_t uid;
};

Result<void> RequireSystem(const Client& client) {
    if (client.uid == 0 || client.uid == SDCARD_AID_SYSTEM) return {};
    return Error() << "permission denied: only root and system may do this";
}

Result<void> RequirePerUid(const ControlTarget& target) {
    if (target.connection.spec().config.view == SDCARD_PER_UID) return {};
    return Error() << "this is a view, where owners and modes decide; see ls -l";
}

Result<Json::Value> Grant(const ControlTarget& target, const ControlRequest& request) {
    TRY(RequirePerUid(target));
    TRY(target.grants.Grant(*request.uid, request.level));
    Json::Value reply(Json::objectValue);
    const auto grant = target.grants.uid_grants().find(*request.uid);
    if (grant != target.grants.uid_grants().end() && grant->second.packages.empty()) {
        reply["warning"] = "no package has uid " + std::to_string(*request.uid) +
                           "; for one that takes it, this can lower access but not raise it";
    }
    return reply;
}

Result<Json::Value> ExplainPath(const ControlTarget& target, const ControlRequest& request) {
    TRY(RequirePerUid(target));
    const auto tag = target.volume.tagger.OfPath(request.path);
    if (!tag.ok()) return Error(tag.error()) << "cannot place the path";
    Json::Value explanation = Explain(target.volume.policy, *request.uid, *tag);
    if (const auto covers = target.daemon_status().covers; !covers.empty()) {
        const bool covered = std::ranges::any_of(covers, [&](const CoverState& cover) {
            return cover.in_place &&
                   (cover.folder.empty() ||
                    base::StartsWithIgnoreCase(request.path + "/", cover.folder + "/"));
        });
        explanation["covered"] = covered;
        // Apps do not reach it through our mount, so our verdicts would mislead.
        if (!covered) explanation.removeMember("verdicts");
    }
    explanation["path_hex"] = ToHex("/" + request.path);
    return explanation;
}

// Gives null for `audit`, whose thread sends the reply.
Result<Json::Value> Execute(const ControlTarget& target, const Client& client) {
    // Apps are refused before we read, so that none can make us wait. Even `status` would tell an
    // app about other apps.
    if (client.uid >= SDCARD_AID_APP_START && client.uid != target.connection.spec().uid) {
        return Error() << "permission denied: uid " << client.uid << " may not control this mount";
    }
    const Json::Value message = TRY(ReceiveMessage(client.socket));
    const ControlRequest request = TRY(ParseControlRequest(message));
    // So that the answer reflects every change that was made before the question.
    target.grants.Refresh();

    if (request.command == ControlRequest::kStatus) return StatusReport(target);
    if (request.command == ControlRequest::kStats) return StatsReport(target.connection);
    if (request.command == ControlRequest::kExplain) return ExplainPath(target, request);
    if (request.command == ControlRequest::kGrants) return GrantsReport(target, request.from);
    if (request.command == ControlRequest::kDoctor) return DoctorReport(target);
    if (request.command == ControlRequest::kRefusals) {
        if (target.refusals == nullptr) return Error() << "no refusals are recorded; see the log";
        return RefusalsReport(target.refusals->Read());
    }

    TRY(RequireSystem(client));
    if (request.command == ControlRequest::kGrant) return Grant(target, request);
    TRY(StartAuditor(&target.connection.checker(), request.uid, client.socket));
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
