// SPDX-License-Identifier: Apache-2.0

#include <sys/mount.h>

#include <map>

#include <android-base/parseint.h>
#include <android-base/strings.h>
#include <extfuse/main.h>

#include "merger_fs.h"

namespace android::mergerfs {
namespace {

using base::Error;
using base::Result;

// As PATH, PATH=MODE or PATH=MODE,MINFREESPACE.
Result<void> AddBranch(const std::string& text, Branch branch, MergerFs* file_system,
                       extfuse::Settings* settings) {
    const size_t equals = text.rfind('=');
    const auto details =
            base::Split(equals == std::string::npos ? "RW" : text.substr(equals + 1), ",");
    const std::string& mode = details[0];
    if ((mode != "RW" && mode != "RO" && mode != "NC") || details.size() > 2 ||
        (details.size() == 2 && !base::ParseByteCount(details[1], &branch.min_free_space))) {
        return Error() << "a branch is PATH[=RW|RO|NC[,SIZE]], not '" << text << "'";
    }
    branch.no_create = mode == "NC";
    file_system->branches.push_back(branch);
    settings->sources.push_back({.path = text.substr(0, equals), .read_only = mode == "RO"});
    return {};
}

int Main(int argc, char** argv) {
    MergerFs file_system;
    Branch defaults = {.min_free_space = uint64_t{4} << 30};

    const auto set_space = [&](const std::string& size) -> Result<void> {
        if (base::ParseByteCount(size, &defaults.min_free_space)) return {};
        return Error() << "needs a size such as 500M, not '" << size << "'";
    };
    const auto set_policy = [&](const std::string& name) -> Result<void> {
        const std::map<std::string, Policy> policies = {
                {"ff", Policy::kFirstFound},
                {"mfs", Policy::kMostFreeSpace},
                {"epmfs", Policy::kExistingPathMostFreeSpace}};
        if (!policies.contains(name))
            return Error() << "takes ff, mfs or epmfs, not '" << name << "'";
        file_system.create_policy = policies.at(name);
        return {};
    };
    const auto accept = [](const std::string&) { return Result<void>(); };
    const auto configure = [&](const auto& operands, extfuse::Settings* settings) -> Result<void> {
        if (operands.size() != 2) return Error() << "give the branches and MOUNTPOINT";
        for (const std::string& text : base::Split(operands[0], ":")) {
            if (auto added = AddBranch(text, defaults, &file_system, settings); !added.ok())
                return added;
        }
        settings->mount_point = operands[1];
        settings->mount_attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
        return {};
    };
    const std::vector<extfuse::Option> options = {
            {"minfreespace", "SIZE", "make no files on a branch with less (default: 4G)",
             set_space},
            {"category.create", "POLICY", "ff, mfs or epmfs (the default)", set_policy},
            {"allow_other", "", "always so", accept},
            {"use_ino", "", "always so", accept},
    };
    return extfuse::Main(argc, argv, file_system,
                         {.name = "extfuse-mergerfs",
                          .operands = "BRANCH[=RW|RO|NC[,SIZE]]:... MOUNTPOINT",
                          .summary = "Shows the union of the branches at MOUNTPOINT.",
                          .options = options,
                          .takes_mount_options = true,
                          .configure = configure});
}

}  // namespace
}  // namespace android::mergerfs

int main(int argc, char** argv) {
    return android::mergerfs::Main(argc, argv);
}
