// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>

#include "tiers/access_checker.h"

namespace android::sdcardfs {

// Answers `client`'s audit request, and then sends it events from a thread of its own until it
// hangs up. On failure nothing has been sent.
Result<void> StartAuditor(AccessChecker* checker, std::optional<uid_t> uid, borrowed_fd client);

}  // namespace android::sdcardfs
