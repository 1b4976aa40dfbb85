// SPDX-License-Identifier: Apache-2.0

#include "sdcardctl/survey.h"

#include <algorithm>

#include "sdcardctl/client.h"
#include "util/accel_switch.h"
#include "util/unicode.h"
#include "util/version.h"

namespace android::sdcardfs {
namespace {

Result<Json::Value> Command(const MountInfo& mount, const char* name) {
    Json::Value request;
    request["command"] = name;
    return Query(mount, request);
}

Json::Value DaemonFault(const std::string& finding, const std::string& remedy) {
    Json::Value report;
    report["ok"] = false;
    Json::Value& check = report["checks"]["daemon"];
    check["ok"] = false;
    check["finding"] = finding;
    check["remedy"] = remedy;
    return report;
}

Json::Value WhyNothingIsMounted() {
    const AccelSwitch accel = ReadAccelSwitch();
    if (accel.value == "off") {
        return DaemonFault(accel.property + " turns it off", "set that to bpf, and reboot");
    }
    return DaemonFault("there is no sdcardfs-ext mount",
                       "see the log of vold and sdcardfs-ext; if that is silent, vold lacks our "
                       "change (platform/patch_tree.py) or the list of covers is empty");
}

}  // namespace

Result<std::vector<MountInfo>> FindOurMounts() {
    std::vector<MountInfo> ours;
    for (const MountInfo& mount : TRY(ReadMounts())) {
        if (mount.IsOurs() && std::ranges::count(ours, mount.source, &MountInfo::source) == 0) {
            ours.push_back(mount);
        }
    }
    return ours;
}

Result<Json::Value> StatusOf(const MountInfo& mount) {
    Json::Value status = TRY(Command(mount, "status"));
    status["cover_paths"] = Json::Value(Json::arrayValue);
    if (status["covers"] == 0) return status;
    for (const MountInfo& other : TRY(ReadMounts())) {
        if (other.source == mount.source && status["mount"] != other.mount_point) {
            status["cover_paths"].append(ToValidUtf8(other.mount_point));
        }
    }
    return status;
}

Json::Value StatusOfAll(const std::vector<MountInfo>& mounts) {
    Json::Value all;
    all["mounts"] = Json::Value(Json::arrayValue);
    for (const MountInfo& mount : mounts) {
        const auto status = StatusOf(mount);
        Json::Value& entry = all["mounts"].append(status.value_or(Json::Value()));
        if (status.ok()) continue;
        entry["mount"] = mount.mount_point;
        entry["error"] = status.error().message();
    }
    return all;
}

Json::Value Examine(const MountInfo& mount) {
    const auto checked = Command(mount, "doctor");
    Json::Value report =
            checked.ok()
                    ? *checked
                    : DaemonFault(checked.error().message(),
                                  "ask as root or shell; if the daemon has died or hangs, the "
                                  "log says why, and mounting the volume again starts another");
    report["mount"] = mount.mount_point;
    if (!checked.ok()) return report;

    bool ok = true;
    for (const Json::Value& check : report["checks"]) ok &= check["ok"].asBool();
    report["ok"] = ok;
    if (const auto status = StatusOf(mount); status.ok()) report["status"] = *status;
    for (const char* name : {"stats", "grants", "refusals"}) {
        if (const auto reply = Command(mount, name); reply.ok()) report[name] = *reply;
    }
    return report;
}

Json::Value ExamineAll(const std::vector<MountInfo>& mounts) {
    Json::Value all = mounts.empty() ? WhyNothingIsMounted() : Json::Value();
    all["version"] = kVersion;
    all["mounts"] = Json::Value(Json::arrayValue);
    bool ok = !mounts.empty();
    for (const MountInfo& mount : mounts) ok &= all["mounts"].append(Examine(mount))["ok"].asBool();
    all["ok"] = ok;
    return all;
}

}  // namespace android::sdcardfs
