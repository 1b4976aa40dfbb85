// SPDX-License-Identifier: Apache-2.0

#include "sdcardctl/client.h"

#include "util/control_socket.h"

namespace android::sdcardfs {
namespace {

constexpr int kMaxAttempts = 10;

}  // namespace

// Every request is safe to repeat, so after ECONNRESET ask the next serving process.
Result<Answer> Ask(const MountInfo& mount, const Json::Value& request) {
    for (int attempt = 1;; attempt++) {
        unique_fd socket = TRY(ConnectToControl(mount.source));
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

Result<Json::Value> Query(const MountInfo& mount, Json::Value request) {
    auto answer = Ask(mount, request);
    if (!answer.ok()) {
        return Error() << "cannot reach the daemon of " << mount.mount_point << ": "
                       << answer.error();
    }
    Json::Value reply = std::move(answer->reply);
    if (reply.isMember("error")) return Error() << reply["error"].asString();
    if (!reply.removeMember("next", &request["from"])) return reply;

    const Json::Value rest = TRY(Query(mount, request));
    for (const Json::Value& grant : rest["grants"]) reply["grants"].append(grant);
    return reply;
}

}  // namespace android::sdcardfs
