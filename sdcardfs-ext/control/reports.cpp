// SPDX-License-Identifier: Apache-2.0

#include "control/reports.h"

#include <unistd.h>

#include <algorithm>

#include "util/control_socket.h"
#include "util/names_of.h"
#include "util/unicode.h"
#include "util/version.h"

namespace android::sdcardfs {
namespace {

bool IsPassedThrough(uint32_t opcode) {
    return opcode == FUSE_READ || opcode == FUSE_WRITE;
}

void Add(Json::Value* total, uint64_t count) {
    *total = Json::UInt64{total->asUInt64() + count};
}

Json::Value Describe(const ProductGrant& grant, const Packages& packages) {
    Json::Value entry;
    entry["from"] = "product";
    entry["level"] = std::string(GrantLevelName(grant.level));
    entry["packages"].append(grant.package);
    if (!grant.folder.empty()) entry["folder"] = grant.folder;
    entry["state"] = "not-installed";
    if (const auto package = packages.find(grant.package); package != packages.end()) {
        entry["appid"] = package->second.appid;
        entry["state"] = Applies(grant, package->second) ? "in-force" : "not-on-system-image";
    }
    return entry;
}

Json::Value Describe(uid_t uid, const UidGrant& grant, Standing standing) {
    Json::Value entry;
    entry["from"] = "sdcardctl";
    entry["uid"] = uid;
    entry["level"] = std::string(GrantLevelName(grant.level));
    entry["packages"] = Json::Value(Json::arrayValue);
    for (const auto& [package, stamp] : grant.packages) entry["packages"].append(package);
    const bool whole = standing == Standing::kInForce || grant.level == SDCARD_GRANT_NONE;
    entry["state"] = standing == Standing::kEnded ? "ended" : whole ? "in-force" : "lowers-only";
    return entry;
}

}  // namespace

Json::Value StatusReport(const ControlTarget& target) {
    const DaemonStatus daemon = target.daemon_status();
    const Connection& connection = target.connection;
    Json::Value status;
    status["version"] = kVersion;
    status["accel"] = std::string(TierName(connection.tier()));
    status["reason"] = connection.reason();
    status["pid"] = getpid();
    status["supervisor_pid"] = daemon.supervisor_pid;
    status["restarts"] = Json::UInt64{daemon.restarts};
    status["source"] = daemon.source;
    status["label"] = daemon.label;
    status["mount"] = connection.spec().path;
    status["default_grant"] = std::string(GrantLevelName(daemon.default_grant));
    status["packages"] = Json::UInt64{target.grants.package_count()};
    status["nodes"] = Json::UInt64{connection.node_count()};
    status["covers"] = static_cast<Json::UInt64>(
            std::ranges::count(daemon.covers, true, &CoverState::in_place));
    status["covers_restored"] = Json::UInt64{daemon.covers_restored};
    status["programs"] = std::string(connection.programs().State());
    return status;
}

Json::Value StatsReport(const Connection& connection) {
    const extfuse_stats kernel = connection.programs().Stats();
    Json::Value stats;
    for (uint32_t opcode = 0; opcode < EXTFUSE_OPCODES; opcode++) {
        const RequestCounts& counts = connection.session().counts(opcode);
        const uint64_t received = counts.received;
        Json::Value& operation = stats["operations"][std::string(OpcodeName(opcode))];
        const uint64_t passed = IsPassedThrough(opcode) ? kernel.served[opcode] : 0;
        Add(&operation["daemon"], received);
        Add(&operation["kernel"], kernel.served[opcode] - passed);
        Add(&operation["passthrough"], passed);
        Add(&operation["refused"], kernel.refused[opcode] + counts.refused);
        for (Json::ArrayIndex i = 0; i < RequestCounts::kBuckets; i++) {
            Add(&operation["latency_us"][i], counts.latency[i]);
        }
        Add(&stats["daemon_requests"], received);
        Add(&stats["kernel_requests"], kernel.served[opcode] + kernel.refused[opcode]);
    }
    for (size_t i = 0; i + 1 < RequestCounts::kBuckets; i++) {
        stats["latency_bounds_us"].append(
                Json::UInt64{RequestCounts::kFirstBoundMicroseconds << i});
    }
    return stats;
}

Json::Value EventReport(const extfuse::Event& event) {
    Json::Value report;
    report["time_ns"] = Json::UInt64{event.time_ns};
    report["uid"] = event.uid;
    report["pid"] = event.pid;
    report["op"] = std::string(OpcodeName(event.opcode));
    report["path_hex"] = ToHex(event.path);
    report["verdict"] = event.error == 0 ? "allowed" : ErrnoName(event.error);
    return report;
}

Json::Value RefusalsReport(const RefusalLog::Record& record) {
    Json::Value report;
    report["dropped"] = Json::UInt64{record.dropped};
    report["refusals"] = Json::Value(Json::arrayValue);
    for (const auto& [event, count] : record.refusals) {
        report["refusals"].append(EventReport(event))["count"] = Json::UInt64{count};
    }
    return report;
}

Json::Value GrantsReport(const ControlTarget& target, size_t from) {
    constexpr size_t kMaxEntries = 100;
    const GrantManager& grants = target.grants;
    const size_t of_product = grants.product_grants().size();

    Json::Value report;
    report["default_grant"] = std::string(GrantLevelName(target.daemon_status().default_grant));
    Json::Value& entries = report["grants"] = Json::Value(Json::arrayValue);
    for (size_t at = from, size = 0; at < of_product + grants.uid_grants().size(); at++) {
        if (entries.size() == kMaxEntries || size > kMaxMessageSize / 2) {
            report["next"] = Json::UInt64{at};
            break;
        }
        if (at < of_product) {
            entries.append(Describe(grants.product_grants()[at], grants.packages()));
        } else {
            const auto& [uid, grant] = *std::next(grants.uid_grants().begin(),
                                                  static_cast<ptrdiff_t>(at - of_product));
            entries.append(Describe(uid, grant, grants.StandingOf(uid)));
        }
        size += ToJson(entries[entries.size() - 1]).size();
    }
    return report;
}

}  // namespace android::sdcardfs
