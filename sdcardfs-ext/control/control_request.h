// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include <json/json.h>

#include "policy/grants.h"

namespace android::sdcardfs {

// What a client asks for, with all that its command needs.
struct ControlRequest {
    enum Command { kStatus, kStats, kExplain, kGrant, kAudit, kGrants, kRefusals, kDoctor };

    Command command = kStatus;
    // Set for explain and grant, and optional for audit.
    std::optional<uid_t> uid;
    // For grant. SDCARD_GRANT_UNSET withdraws it.
    sdcard_grant level = SDCARD_GRANT_UNSET;
    // For explain: relative to the mount, with no empty name, "." or "..".
    std::string path;
    // For grants: the "next" of the last reply.
    size_t from = 0;
};

// `message` is a JSON object.
Result<ControlRequest> ParseControlRequest(const Json::Value& message);

}  // namespace android::sdcardfs
