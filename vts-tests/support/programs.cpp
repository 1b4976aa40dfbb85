// SPDX-License-Identifier: Apache-2.0

#include "support/programs.h"

#include <unistd.h>

#include <android-base/strings.h>
#include <gtest/gtest.h>

#include "support/calls.h"
#include "support/volume.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kPinDirectory[] = "/sys/fs/bpf/";

std::string Object() {
    const char* path = getenv("SDCARDFS_EXT_BPF_OBJECT");
    return path != nullptr ? path : BesideTest("sdcardfsExt.bpf");
}

std::vector<std::string> Pins() {
    std::vector<std::string> pins;
    for (const std::string& name : base::Split(List(kPinDirectory), " ")) {
        if (Contains(name, "_sdcardfsExt_")) pins.push_back(kPinDirectory + name);
    }
    return pins;
}

}  // namespace

bool ProgramsAreLoaded() {
    return !Pins().empty();
}

bool HaveLoader() {
    return Access(Object(), R_OK) == "ok" && RunProgram({"sdcardfs-ext-loader"}).status != 127;
}

Finished LoadPrograms(const Arguments& options) {
    Arguments command = {"sdcardfs-ext-loader"};
    command.insert(command.end(), options.begin(), options.end());
    command.push_back(Object());
    return RunProgram(command);
}

void UnpinPrograms() {
    for (const std::string& pin : Pins()) EXPECT_EQ(Unlink(pin), "ok") << pin;
}

std::string ObstacleToReloading() {
    if (!ProgramsAreLoaded()) return "the BPF programs cannot be loaded on this kernel";
    if (!HaveLoader()) return "there is no sdcardfs-ext-loader, or no " + Object();
    for (const MountEntry& mount : MountsBelow("")) {
        if (base::StartsWith(mount.source, "sdcardfs-ext:") &&
            !base::StartsWith(mount.path, kScratchRoot)) {
            return mount.path + " needs the programs; set persist.sys.sdcardfs_ext.accel to off";
        }
    }
    return "";
}

void ReloadPrograms(const Arguments& options) {
    UnpinPrograms();
    // The struct_ops name is in use until the kernel has detached the old programs.
    Finished loader = {};
    const bool loaded = WaitUntil([&] {
        loader = LoadPrograms(options);
        return loader.status == 0;
    });
    EXPECT_TRUE(loaded) << loader.err;
}

}  // namespace android::sdcardfs::vts
