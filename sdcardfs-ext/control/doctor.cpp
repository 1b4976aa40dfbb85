// SPDX-License-Identifier: Apache-2.0

#include "control/doctor.h"

#include <linux/quota.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include <android-base/file.h>
#include <android-base/strings.h>

#include "util/unicode.h"

namespace android::sdcardfs {
namespace {

struct Finding {
    std::string text;
    // Empty if all is well.
    std::string remedy = {};
};

constexpr char kThenRemount[] = ", then reboot or mount the volume again";

bool Says(const Connection& connection, std::string_view words) {
    return connection.reason().find(words) != std::string::npos;
}

Finding CheckKernel(const Connection& connection) {
    const std::string tier = "the tier is " + std::string(TierName(connection.tier()));
    if (connection.tier() == Tier::kBpf) return {tier};

    const std::string text = tier + " (" + connection.reason() + ")";
    if (Says(connection, "asked for")) return {text, "start the daemon without --accel"};
    if (Says(connection, "forbids it")) {
        return {text, std::string("set that property to bpf") + kThenRemount};
    }
    if (Says(connection, "are not loaded")) return {"it has ExtFUSE"};
    return {text,
            "build the kernel with this release's series and CONFIG_FUSE_EXTFUSE=y; see "
            "docs/kernel.md"};
}

Finding CheckPrograms(const Connection& connection) {
    const std::string load = std::string(
                                     "load this release's sdcardfsExt.bpf (the log of "
                                     "bpfloader or sdcardfs-ext-loader says why it failed)") +
                             kThenRemount;
    if (Says(connection, "are not loaded")) return {connection.reason(), load};
    const std::string state(connection.programs().State());
    if (state == "detached") return {"they were detached, so every call is refused", load};
    if (state == "overflowed") {
        return {"their map is full, so some checks fall back to the daemon",
                "unmount other volumes, or shorten the grants"};
    }
    return {"they are " + state};
}

Finding CheckRestarts(const Connection& connection, const DaemonStatus& daemon) {
    if (daemon.restarts != 0) {
        return {"the serving process has died " + std::to_string(daemon.restarts) + " time(s)",
                "the log has the signal, and /data/tombstones any crash"};
    }
    return {connection.session().can_resend()
                    ? "there have been none"
                    : "this kernel allows none, so a crash would end the mount"};
}

Finding CheckPolicy() {
    if (prctl(PR_GET_SECCOMP) != SECCOMP_MODE_FILTER) {
        return {"the daemon has no seccomp filter", "build the kernel with CONFIG_SECCOMP_FILTER"};
    }
    std::string context;
#ifdef __ANDROID__
    base::ReadFileToString("/proc/self/attr/current", &context);
    context = context.c_str();
    // Root's shell starts it in the su domain.
    if (!context.starts_with("u:r:sdcardd:") && !context.starts_with("u:r:su:")) {
        return {"the daemon runs as '" + context + "', and not in the sdcardd domain",
                "BoardConfig.mk must extend SYSTEM_EXT_PRIVATE_SEPOLICY_DIRS, not assign it"};
    }
    context = ", and runs as " + context;
#endif
    return {"the daemon has its seccomp filter" + context};
}

Finding CheckPackages(const GrantManager& grants) {
    const std::string known = std::to_string(grants.package_count()) + " packages are known";
    if (const std::string error = grants.FindListError(); !error.empty()) {
        return {error + "; " + known,
                "give the daemon a package list that it can read; on Android, look for SELinux "
                "denials, or reboot to have it written again"};
    }
    if (grants.skipped_lines().empty()) return {known};
    return {known + "; " + grants.skipped_lines()[0],
            "mend the package list; the log has each line"};
}

Finding CheckGrants(const GrantManager& grants) {
    if (!grants.store_error().empty()) {
        return {grants.store_error(), "free some space, or mend the state directory"};
    }
    for (const auto& [uid, grant] : grants.uid_grants()) {
        if (grant.level == SDCARD_GRANT_NONE || grants.StandingOf(uid) != Standing::kLowersOnly) {
            continue;
        }
        return {"uid " + std::to_string(uid) + " may no longer be the app that got its grant",
                "give it again or withdraw it, with sdcardctl grant"};
    }
    return {std::to_string(grants.product_grants().size()) + " from the product, " +
            std::to_string(grants.uid_grants().size()) + " from sdcardctl"};
}

Finding CheckCovers(const std::vector<CoverState>& covers) {
    const auto missing = std::ranges::find(covers, false, &CoverState::in_place);
    const std::string count =
            std::to_string(std::ranges::count(covers, true, &CoverState::in_place)) + " of " +
            std::to_string(covers.size()) + " are in place";
    if (missing == covers.end()) return {count};

    const std::string text = count + "; " + missing->target + " is not covered";
    if (!missing->exists) return {text + ", since the folder is gone", "make the folder again"};
    return {text,
            "wait for the media scan of the folder; if it stays so, the log says why, and "
            "mounting the volume again starts afresh"};
}

Finding CheckLower(const LowerTree& lower, const std::string& source) {
    struct statvfs fs = {};
    if (fstatvfs(lower.root().get(), &fs) != 0) {
        return {source + " does not answer: " + strerror(errno), "see dmesg"};
    }
    if ((fs.f_flag & ST_RDONLY) != 0) {
        return {source + " is read-only", "if that is not meant, see dmesg and check the disk"};
    }
    if (fs.f_bavail == 0) return {source + " is full", "free some space"};
    if (lower.stacked()) {
        return {source + " is on a stacking file system", "serve the file system below it"};
    }
    return {source + " has " + std::to_string(uint64_t{fs.f_bavail} * fs.f_frsize >> 20) +
            " MiB free"};
}

// Zero if project quotas are on, or an errno.
int AskProjectQuotas(int fd) {
    uint32_t format = 0;
    const unsigned command = QCMD(unsigned{Q_GETFMT}, PRJQUOTA);
    return syscall(__NR_quotactl_fd, fd, command, 0, &format) == 0 ? 0 : errno;
}

Finding CheckQuotas(const LowerTree& lower, const DaemonStatus& daemon) {
    if (!daemon.uses_projects) return {"this mount uses no project ids"};
    // ENOSYS can also come from the file system.
    if (AskProjectQuotas(-1) == ENOSYS) return {"not checked; that needs Linux 5.14 with quotas"};
    const int error = AskProjectQuotas(lower.root().get());
    if (error == 0) return {"project quotas are on"};
    if (error == EACCES) return {"SELinux does not let the daemon ask", "install sepolicy/private"};
    return {daemon.source + " has no project quotas, so apps' storage is not counted",
            "format it with the project and quota features (ext4: -O project,quota -E "
            "quotatype=usrquota:grpquota:prjquota; f2fs: -O extra_attr,project_quota,quota)"};
}

}  // namespace

Json::Value DoctorReport(const ControlTarget& target) {
    const DaemonStatus daemon = target.daemon_status();
    const std::pair<const char*, Finding> findings[] = {
            {"kernel", CheckKernel(target.connection)},
            {"programs", CheckPrograms(target.connection)},
            {"restarts", CheckRestarts(target.connection, daemon)},
            {"policy", CheckPolicy()},
            {"packages", CheckPackages(target.grants)},
            {"grants", CheckGrants(target.grants)},
            {"covers", CheckCovers(daemon.covers)},
            {"lower", CheckLower(target.volume.lower, daemon.source)},
            {"quotas", CheckQuotas(target.volume.lower, daemon)},
    };
    Json::Value report;
    for (const auto& [name, finding] : findings) {
        Json::Value& check = report["checks"][name];
        check["ok"] = finding.remedy.empty();
        check["finding"] = ToValidUtf8(finding.text);
        if (!finding.remedy.empty()) check["remedy"] = finding.remedy;
    }
    return report;
}

}  // namespace android::sdcardfs
