// SPDX-License-Identifier: Apache-2.0

#include "control/auditor.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>

#include "control/reports.h"
#include "util/control_socket.h"
#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

constexpr int kMaxAuditors = 8;
std::atomic<int> auditors = 0;

Result<void> Send(borrowed_fd client, const extfuse::Event& event) {
    if (event.dropped != 0) {
        Json::Value loss;
        loss["dropped"] = Json::UInt64{event.dropped};
        TRY(SendMessage(client, loss));
    }
    if (event.opcode == 0) return {};

    return SendMessage(client, EventReport(event));
}

// A slow client blocks only this thread. Meanwhile the source drops events, and counts them.
Result<void> Forward(EventSource& source, borrowed_fd client) {
    TRY(SetControlTimeout(client, 0));
    TRY(SendMessage(client, Json::Value(Json::objectValue)));
    pollfd fds[] = {{client.get(), POLLIN, 0}, {source.fd().get(), POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(poll(fds, std::size(fds), -1)) > 0 && fds[0].revents == 0) {
        for (const extfuse::Event& event : source.Take()) TRY(Send(client, event));
    }
    return {};
}

ErrnoOr<void> Spawn(AccessChecker* checker, std::optional<uid_t> uid, unique_fd client) {
    const std::shared_ptr<EventSource> source =
            TRY(checker->Audit(uid, extfuse::Recorded::kEverything));
    TRY(StartThread([source, socket = std::make_shared<unique_fd>(std::move(client))] {
        // It ends when the client does, which is no error of ours.
        std::ignore = Forward(*source, *socket);
        auditors--;
    }));
    auditors++;
    return {};
}

}  // namespace

Result<void> StartAuditor(AccessChecker* checker, std::optional<uid_t> uid, borrowed_fd client) {
    if (auditors >= kMaxAuditors) return Error() << kMaxAuditors << " audits are running already";
    unique_fd copy(fcntl(client.get(), F_DUPFD_CLOEXEC, 0));
    if (copy < 0) return ErrnoError() << "cannot start an audit";

    const auto started = Spawn(checker, uid, std::move(copy));
    if (!started.ok()) return Error(started.error()) << "cannot start an audit";
    return {};
}

}  // namespace android::sdcardfs
