// SPDX-License-Identifier: Apache-2.0

#include "daemon/prober.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "daemon/prober_process.h"

namespace android::sdcardfs {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

bool Send(borrowed_fd socket, const ProberMessage& message) {
    return send(socket.get(), &message, sizeof(message), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

// Drops the replies that come before it.
std::optional<int32_t> TakeReply(borrowed_fd socket, uint32_t serial) {
    ProberMessage reply = {};
    while (recv(socket.get(), &reply, sizeof(reply), MSG_DONTWAIT) == sizeof(reply)) {
        if (reply.serial == serial) return reply.result;
    }
    return {};
}

}  // namespace

Result<std::unique_ptr<Prober>> Prober::Start(const std::string& root,
                                              const std::vector<ProbeSite>& sites, uid_t uid) {
    const unique_fd storage(open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (storage < 0) return ErrnoError() << "cannot use cover root " << root;

    std::unique_ptr<Prober> prober(new Prober);
    unique_fd opening;
    unique_fd asking;
    constexpr int kType = SOCK_SEQPACKET | SOCK_CLOEXEC;
    if (!base::Socketpair(kType, &prober->opening_, &opening) ||
        !base::Socketpair(kType, &prober->asking_, &asking) || (prober->pid_ = fork()) < 0) {
        return ErrnoError() << "cannot start the prober";
    }
    if (prober->pid_ == 0) RunProber({storage, opening, asking}, sites, uid);

    // It says when it has confined itself, or else logs why it could not.
    asking.reset();
    ProberMessage ready = {};
    if (TEMP_FAILURE_RETRY(recv(prober->asking_.get(), &ready, sizeof(ready), 0)) <= 0) {
        return Error() << "the prober has not started";
    }
    return prober;
}

void Prober::Stop() {
    kill(pid_, SIGKILL);
    // It does not die while MediaProvider is working on its request.
    pollfd ended = {asking_.get(), 0, 0};
    if (poll(&ended, 1, 1000) > 0) waitpid(pid_, nullptr, 0);
}

void Prober::Open(size_t site, bool mark) {
    Send(opening_,
         {.serial = ++serials_->opening, .site = static_cast<uint32_t>(site), .mark = mark});
}

std::optional<ErrnoOr<void>> Prober::TakeOpened() {
    const std::optional<int32_t> error = TakeReply(opening_, serials_->opening);
    if (!error) return {};
    return *error == 0 ? ErrnoOr<void>() : Fail(*error);
}

std::optional<int32_t> Prober::AwaitAnswer(std::chrono::milliseconds patience) {
    const auto deadline = Clock::now() + patience;
    while (true) {
        if (const auto answer = TakeReply(asking_, serials_->asking)) return answer;
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
        pollfd readable = {asking_.get(), POLLIN, 0};
        if (left <= 0ms) return {};
        poll(&readable, 1, static_cast<int>(left.count()));
        if ((readable.revents & POLLHUP) != 0) return {};
    }
}

sdcard_grant Prober::Ask(size_t site, uid_t uid) {
    // A moment's wait, so that the first call after MediaProvider has come back is not refused.
    if (overdue_ && !AwaitAnswer(20ms)) return SDCARD_GRANT_NONE;
    overdue_ = false;
    if (!Send(asking_,
              {.serial = ++serials_->asking, .site = static_cast<uint32_t>(site), .uid = uid})) {
        return SDCARD_GRANT_NONE;
    }
    const std::optional<int32_t> answer = AwaitAnswer(kPatience);
    overdue_ = !answer;
    return static_cast<sdcard_grant>(answer.value_or(SDCARD_GRANT_NONE));
}

}  // namespace android::sdcardfs
