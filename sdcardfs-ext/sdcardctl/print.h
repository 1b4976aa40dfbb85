// SPDX-License-Identifier: Apache-2.0

// The daemon's replies, for people and as JSON.

#pragma once

#include <json/json.h>

namespace android::sdcardfs {

void PrintJson(Json::Value reply);
void PrintStatus(const Json::Value& status);
void PrintStats(const Json::Value& stats);
void PrintExplanation(const Json::Value& explanation);
void PrintGrants(const Json::Value& report);
void PrintRefusals(const Json::Value& report);
void PrintDiagnosis(const Json::Value& report);
void PrintEvent(const Json::Value& event);

}  // namespace android::sdcardfs
