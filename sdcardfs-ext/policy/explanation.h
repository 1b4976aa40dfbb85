// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <json/json.h>

#include "policy/policy.h"

namespace android::sdcardfs {

// The "place" and "verdicts" that `sdcardctl explain` prints, for a caller with no special group.
Json::Value Explain(const Policy& policy, uid_t uid, const Tag& tag);

}  // namespace android::sdcardfs
