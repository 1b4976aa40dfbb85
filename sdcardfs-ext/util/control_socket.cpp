// SPDX-License-Identifier: Apache-2.0

#include "util/control_socket.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

namespace android::sdcardfs {
namespace {

constexpr size_t kMaxBrackets = 256;
constexpr int kBacklog = 16;
constexpr int kReplySeconds = 10;

using SocketCall = int (*)(int, const sockaddr*, socklen_t);

Result<unique_fd> OpenSocket(const std::string& name, SocketCall call) {
    sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
    if (name.size() >= sizeof(address.sun_path)) return Error(ENAMETOOLONG) << "socket " << name;
    name.copy(address.sun_path + 1, name.size());

    unique_fd fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    if (fd < 0) return ErrnoError() << "cannot create a socket";
    TRY(SetControlTimeout(fd, kReplySeconds));
    if (call(fd.get(), reinterpret_cast<const sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + 1 + name.size()) != 0) {
        return ErrnoError() << "socket " << name;
    }
    return fd;
}

}  // namespace

Result<unique_fd> ListenForControl(const std::string& name) {
    unique_fd fd = TRY(OpenSocket(name, bind));
    if (listen(fd.get(), kBacklog) != 0) return ErrnoError() << "cannot listen on " << name;
    return fd;
}

Result<unique_fd> ConnectToControl(const std::string& name) {
    return OpenSocket(name, connect);
}

Result<void> SetControlTimeout(borrowed_fd socket, int seconds) {
    const timeval timeout = {.tv_sec = seconds, .tv_usec = 0};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
        if (setsockopt(socket.get(), SOL_SOCKET, option, &timeout, sizeof(timeout)) != 0) {
            return ErrnoError() << "cannot set a socket's timeout";
        }
    }
    return {};
}

std::string ToJson(const Json::Value& value) {
    Json::StreamWriterBuilder builder;
    builder["indentation"] = "";
    // Microseconds, in a time since the epoch.
    builder["precision"] = 16;
    return Json::writeString(builder, value);
}

Result<void> SendMessage(borrowed_fd socket, const Json::Value& message) {
    const std::string text = ToJson(message);
    if (TEMP_FAILURE_RETRY(send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL)) < 0) {
        return ErrnoError() << "cannot send";
    }
    return {};
}

Result<Json::Value> ReceiveMessage(borrowed_fd socket) {
    std::string text(kMaxMessageSize, '\0');
    const ssize_t size =
            TEMP_FAILURE_RETRY(recv(socket.get(), text.data(), text.size(), MSG_TRUNC));
    if (size < 0) return Error(errno == EAGAIN ? ETIMEDOUT : errno) << "no answer";
    if (size == 0) return Error(ECONNRESET) << "no answer";
    if (static_cast<size_t>(size) > text.size()) return Error() << "the message is too long";
    text.resize(size);

    // Too deep a nesting makes jsoncpp abort, where it is built without exceptions.
    if (std::ranges::count(text, '[') + std::ranges::count(text, '{') > ssize_t{kMaxBrackets}) {
        return Error() << "the message is too complex";
    }
    Json::Value message;
    const std::unique_ptr<Json::CharReader> reader(Json::CharReaderBuilder().newCharReader());
    if (!reader->parse(text.data(), text.data() + text.size(), &message, nullptr) ||
        !message.isObject()) {
        return Error() << "the message is not a JSON object";
    }
    return message;
}

}  // namespace android::sdcardfs
