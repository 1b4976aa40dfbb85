// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <json/json.h>

#include "control/control.h"

namespace android::sdcardfs {

// The "checks" of `sdcardctl doctor`. By name, each has "ok" and a "finding", and a "remedy" unless
// it is ok.
Json::Value DoctorReport(const ControlTarget& target);

}  // namespace android::sdcardfs
