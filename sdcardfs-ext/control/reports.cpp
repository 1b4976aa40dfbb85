// SPDX-License-Identifier: Apache-2.0

#include "control/reports.h"

#include <unistd.h>

#include "util/names_of.h"

namespace android::sdcardfs {
namespace {

bool IsPassedThrough(uint32_t opcode) {
    return opcode == FUSE_READ || opcode == FUSE_WRITE;
}

void Add(Json::Value* total, uint64_t count) {
    *total = Json::UInt64{total->asUInt64() + count};
}

}  // namespace

Json::Value StatusReport(const ControlTarget& target) {
    const DaemonStatus daemon = target.daemon_status();
    const Connection& connection = target.connection;
    Json::Value status;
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
    status["covers"] = Json::UInt64{daemon.covers};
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

}  // namespace android::sdcardfs
