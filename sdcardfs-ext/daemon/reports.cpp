// SPDX-License-Identifier: Apache-2.0

#include "daemon/reports.h"

#include <unistd.h>

#include "common/opcodes.h"

namespace android::sdcardfs {
namespace {

void Add(Json::Value* total, uint64_t count) {
    *total = Json::UInt64{total->asUInt64() + count};
}

}  // namespace

Json::Value StatusReport(const Options& options, const Connection& connection, size_t packages) {
    Json::Value status;
    status["accel"] = std::string(TierName(connection.tier()));
    status["reason"] = connection.reason();
    status["pid"] = getpid();
    status["source"] = options.source;
    status["label"] = options.label;
    status["mount"] = options.mount_point;
    status["default_grant"] = std::string(GrantLevelName(options.default_grant));
    status["packages"] = Json::UInt64{packages};
    status["nodes"] = Json::UInt64{connection.file_system().node_count()};

    const char* programs = connection.overflowed() ? "overflowed" : "attached";
    if ((connection.KernelStats().flags & EXTFUSE_STATS_DETACHED) != 0) programs = "detached";
    status["programs"] = connection.tier() == Tier::kBpf ? programs : "unused";
    return status;
}

Json::Value StatsReport(const Connection& connection) {
    const extfuse_stats kernel = connection.KernelStats();
    Json::Value stats;
    for (uint32_t opcode = 0; opcode < EXTFUSE_OPCODES; opcode++) {
        const uint64_t daemon = connection.session().requests(opcode);
        Json::Value& operation = stats["operations"][std::string(OpcodeName(opcode))];
        Add(&operation["daemon"], daemon);
        Add(&operation["kernel"], kernel.served[opcode]);
        Add(&operation["refused"], kernel.refused[opcode]);
        Add(&stats["daemon_requests"], daemon);
        Add(&stats["kernel_requests"], kernel.served[opcode] + kernel.refused[opcode]);
    }
    return stats;
}

}  // namespace android::sdcardfs
