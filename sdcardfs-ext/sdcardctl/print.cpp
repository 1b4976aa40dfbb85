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

// Turns the daemon's path_hex and time_ns into what users get, at any depth.
void Decode(Json::Value* reply) {
    for (Json::Value& part : *reply) Decode(&part);
    if (!reply->isObject()) return;
    if (reply->isMember("path_hex")) {
        // JSON cannot hold stray bytes, so only then are the exact ones given too.
        const std::string path = PathOf(*reply);
        (*reply)["path"] = ToValidUtf8(path);
        if ((*reply)["path"] == path) reply->removeMember("path_hex");
    }
    if (Json::Value time; reply->removeMember("time_ns", &time)) {
        (*reply)["time"] = time.asDouble() / kNanosecondsPerSecond;
    }
}

}  // namespace

void PrintJson(Json::Value reply) {
    Decode(&reply);
    puts(ToJson(reply).c_str());
}

void PrintStatus(const Json::Value& status) {
    if (status.isMember("mounts")) {
        if (status["mounts"].empty()) puts("there is no sdcardfs-ext mount; see sdcardctl doctor");
        for (const Json::Value& each : status["mounts"]) {
            PrintStatus(each);
            puts("");
        }
        return;
    }
    for (const std::string& field : status.getMemberNames()) {
        if (field != "cover_paths")
            printf("%-16s %s\n", field.c_str(), Text(status[field]).c_str());
    }
    for (const Json::Value& path : status["cover_paths"]) {
        printf("%-16s %s\n", "cover", Text(path).c_str());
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
    if (!explanation.isMember("verdicts")) {
        puts("it is not covered, so MediaProvider serves it and Android's own rules decide");
        return;
    }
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

void PrintGrants(const Json::Value& report) {
    for (const Json::Value& grant : report["grants"]) {
        std::string whom = grant.isMember("uid") ? " uid " + grant["uid"].asString() : "";
        for (const Json::Value& package : grant["packages"]) whom += " " + Text(package);
        if (grant.isMember("folder")) whom += ", in " + Text(grant["folder"]);
        printf("%-9s %-9s %-19s%s\n", Text(grant["from"]).c_str(), Text(grant["level"]).c_str(),
               Text(grant["state"]).c_str(), whom.c_str());
    }
    printf("%-9s %s\n", "default", Text(report["default_grant"]).c_str());
}

void PrintRefusals(const Json::Value& report) {
    for (const Json::Value& refusal : report["refusals"]) {
        printf("%6" PRIu64 "x ", uint64_t{refusal["count"].asUInt64()});
        PrintEvent(refusal);
    }
    if (report["dropped"].asUInt64() != 0) PrintEvent(report);
}

void PrintDiagnosis(const Json::Value& report) {
    if (report.isMember("version")) printf("sdcardctl %s\n", Text(report["version"]).c_str());
    if (report.isMember("mount")) printf("== %s\n", Text(report["mount"]).c_str());
    for (const std::string& name : report["checks"].getMemberNames()) {
        const Json::Value& check = report["checks"][name];
        printf("%-5s %-9s %s\n", check["ok"].asBool() ? "ok" : "FAULT", name.c_str(),
               Text(check["finding"]).c_str());
        if (check.isMember("remedy")) printf("%15s %s\n", "remedy:", Text(check["remedy"]).c_str());
    }
    constexpr std::pair<const char*, void (*)(const Json::Value&)> kParts[] = {
            {"status", PrintStatus},
            {"stats", PrintStats},
            {"grants", PrintGrants},
            {"refusals", PrintRefusals},
    };
    for (const auto& [name, print] : kParts) {
        if (!report.isMember(name)) continue;
        printf("\n-- %s\n", name);
        print(report[name]);
    }
    for (const Json::Value& each : report["mounts"]) {
        puts("");
        PrintDiagnosis(each);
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
