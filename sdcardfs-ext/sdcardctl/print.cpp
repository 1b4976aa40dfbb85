// SPDX-License-Identifier: Apache-2.0

#include "sdcardctl/print.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <ctime>

#include "util/control_socket.h"
#include "util/unicode.h"

namespace android::sdcardfs {
namespace {

constexpr uint64_t kNanosecondsPerSecond = 1'000'000'000;

std::string PathOf(const Json::Value& reply) {
    return FromHex(reply["path_hex"].asString()).value_or("");
}

std::string Text(const Json::Value& value) {
    return EscapeForTerminal(value.asString());
}

// There is one more count than there are bounds.
std::string Histogram(const Json::Value& bounds, const Json::Value& counts) {
    std::string text;
    for (Json::ArrayIndex i = 0; i < counts.size(); i++) {
        if (counts[i].asUInt64() == 0) continue;
        text += i < bounds.size() ? "  <" + bounds[i].asString() : "  more";
        text += ": " + counts[i].asString();
    }
    return text;
}

}  // namespace

void PrintJson(Json::Value reply) {
    if (reply.isMember("path_hex")) {
        // JSON cannot hold stray bytes, so only then are the exact ones given too.
        const std::string path = PathOf(reply);
        reply["path"] = ToValidUtf8(path);
        if (reply["path"] == path) reply.removeMember("path_hex");
    }
    if (reply.isMember("time_ns")) {
        reply["time"] = reply["time_ns"].asDouble() / kNanosecondsPerSecond;
        reply.removeMember("time_ns");
    }
    puts(ToJson(reply).c_str());
}

void PrintStatus(const Json::Value& status) {
    for (const std::string& field : status.getMemberNames()) {
        printf("%-16s %s\n", field.c_str(), Text(status[field]).c_str());
    }
}

void PrintStats(const Json::Value& stats) {
    constexpr std::array kColumns = {"kernel", "passthrough", "refused", "daemon"};
    printf("%-12s", "operation");
    for (const char* column : kColumns) printf(" %12s", column);
    printf("  the daemon's latency (microseconds: requests)\n");

    for (const std::string& name : stats["operations"].getMemberNames()) {
        const Json::Value& counts = stats["operations"][name];
        const auto counted = [&](const char* column) { return counts[column].asUInt64() != 0; };
        if (std::ranges::none_of(kColumns, counted)) continue;

        printf("%-12s", name.c_str());
        for (const char* column : kColumns) printf(" %12s", counts[column].asString().c_str());
        printf("%s\n", Histogram(stats["latency_bounds_us"], counts["latency_us"]).c_str());
    }
}

void PrintExplanation(const Json::Value& explanation) {
    printf("%s is %s\n", EscapeForTerminal(PathOf(explanation)).c_str(),
           Text(explanation["place"]).c_str());
    if (explanation.isMember("grant")) {
        printf("uid %u has the grant %s\n", explanation["uid"].asUInt(),
               Text(explanation["grant"]).c_str());
    }
    for (const char* name : {"lookup", "read", "write", "mkdir", "rename"}) {
        const Json::Value& verdict = explanation["verdicts"][name];
        printf("%-7s %-8s %s: %s\n", name, Text(verdict.get("error", "allowed")).c_str(),
               Text(verdict["rule"]).c_str(), Text(verdict["why"]).c_str());
    }
}

void PrintEvent(const Json::Value& event) {
    if (event.isMember("dropped")) {
        printf("(%" PRIu64 " events dropped)\n", uint64_t{event["dropped"].asUInt64()});
        return;
    }
    const uint64_t nanoseconds = event["time_ns"].asUInt64();
    const auto seconds = static_cast<time_t>(nanoseconds / kNanosecondsPerSecond);
    tm local = {};
    localtime_r(&seconds, &local);
    printf("%02d:%02d:%02d.%06" PRIu64 " uid=%u pid=%d %-9s %-7s %s\n", local.tm_hour, local.tm_min,
           local.tm_sec, nanoseconds % kNanosecondsPerSecond / 1000, event["uid"].asUInt(),
           event["pid"].asInt(), Text(event["op"]).c_str(), Text(event["verdict"]).c_str(),
           EscapeForTerminal(PathOf(event)).c_str());
}

}  // namespace android::sdcardfs
