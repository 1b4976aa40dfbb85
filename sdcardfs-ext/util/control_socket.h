// SPDX-License-Identifier: Apache-2.0

// The channel between sdcardctl and the daemon: JSON objects, one to a packet, on an abstract Unix
// socket. A reply that has "error" reports a failure.

#pragma once

#include <string>

#include <json/json.h>

#include "util/errno_or.h"

namespace android::sdcardfs {

inline constexpr size_t kMaxMessageSize = size_t{64} * 1024;

Result<unique_fd> ListenForControl(const std::string& name);
Result<unique_fd> ConnectToControl(const std::string& name);

// Makes sending and receiving fail if the peer is silent for `seconds`, or never for zero.
Result<void> SetControlTimeout(borrowed_fd socket, int seconds);

Result<void> SendMessage(borrowed_fd socket, const Json::Value& message);
Result<Json::Value> ReceiveMessage(borrowed_fd socket);

// One line of JSON.
std::string ToJson(const Json::Value& value);

}  // namespace android::sdcardfs
