// SPDX-License-Identifier: Apache-2.0

// What sdcardctl prints. Fields are only ever added.

#pragma once

#include <json/json.h>

#include "control/control.h"

namespace android::sdcardfs {

Json::Value StatusReport(const ControlTarget& target);
Json::Value StatsReport(const Connection& connection);
Json::Value EventReport(const extfuse::Event& event);
Json::Value RefusalsReport(const RefusalLog::Record& record);
// As many as fit in a message, starting at `from`. "next" is set if there are more.
Json::Value GrantsReport(const ControlTarget& target, size_t from);

}  // namespace android::sdcardfs
