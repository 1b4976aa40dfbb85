// SPDX-License-Identifier: Apache-2.0

// What sdcardctl prints. Fields are only ever added.

#pragma once

#include <json/json.h>

#include "control/control.h"

namespace android::sdcardfs {

Json::Value StatusReport(const ControlTarget& target);
Json::Value StatsReport(const Connection& connection);

}  // namespace android::sdcardfs
