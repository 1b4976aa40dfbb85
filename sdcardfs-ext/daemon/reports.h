// SPDX-License-Identifier: Apache-2.0

// What sdcardctl prints. Fields are only ever added.

#pragma once

#include <json/json.h>

#include "daemon/connection.h"
#include "daemon/options.h"

namespace android::sdcardfs {

Json::Value StatusReport(const Options& options, const Connection& connection, size_t packages);
Json::Value StatsReport(const Connection& connection);

}  // namespace android::sdcardfs
