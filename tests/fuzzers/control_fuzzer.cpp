// SPDX-License-Identifier: Apache-2.0

// A packet on the control socket, up to the request that the daemon would carry out.

#include <sys/socket.h>

#include <array>
#include <climits>

#include <android-base/logging.h>
#include <android-base/strings.h>

#include "control/control_request.h"
#include "util/control_socket.h"

using namespace android::sdcardfs;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    static const std::array<int, 2> ends = [] {
        std::array<int, 2> pair = {};
        CHECK_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair.data()), 0);
        return pair;
    }();
    if (send(ends[0], data, size, MSG_DONTWAIT) < 0) return -1;

    const auto message = ReceiveMessage(ends[1]);
    if (!message.ok()) return 0;
    const auto request = ParseControlRequest(*message);
    if (!request.ok()) {
        // The error goes back to the client, with parts of the message in it.
        CHECK(!ToJson(request.error().message()).empty());
        return 0;
    }
    if (request->path.empty()) return 0;
    for (const std::string& name : android::base::Split(request->path, "/")) {
        CHECK(!name.empty() && name != "." && name != ".." && name.size() <= NAME_MAX);
        CHECK_EQ(name.find('\0'), std::string::npos);
    }
    return 0;
}
