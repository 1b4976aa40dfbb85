// SPDX-License-Identifier: Apache-2.0

#include "support/fixture.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/personality.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>

#include <android-base/properties.h>
#include <android-base/strings.h>

#include "support/programs.h"

namespace android::sdcardfs::vts {
namespace {

constexpr std::array<std::string_view, 3> kTiers = {"bpf", "passthrough", "none"};

bool InGuest() {
    return getenv("SDCARDFS_EXT_GUEST") != nullptr;
}

bool Folds() {
    return getenv("SDCARDFS_EXT_TEST_NO_CASEFOLD") == nullptr;
}

void UseCpus(int count) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (int cpu = 0; cpu < count; cpu++) CPU_SET(cpu, &cpus);
    EXPECT_EQ(Outcome(sched_setaffinity(0, sizeof(cpus), &cpus)), "ok");
}

class Sandbox : public testing::Environment {
  public:
    void SetUp() override {
        ASSERT_EQ(geteuid(), kRoot) << "these tests mount, so they need root";
        ASSERT_EQ(Access(kScratchRoot, W_OK), "ok")
                << "there is no " << kScratchRoot << ": run this on a device or with ./dev vm";
        ASSERT_EQ(std::ranges::count(kTiers, ExpectedTier()), 1)
                << "the expected tier, '" << ExpectedTier() << "', is not bpf, passthrough or none";
        ASSERT_EQ(Outcome(unshare(CLONE_NEWNS)), "ok");
        ASSERT_EQ(Outcome(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr)), "ok");
        ASSERT_EQ(Outcome(prctl(PR_SET_CHILD_SUBREAPER, 1)), "ok");
        ASSERT_EQ(Outcome(chdir("/")), "ok");
        umask(0);
        // An emulator can then reuse its translation of our programs from one run to the next.
        if (InGuest()) personality(personality(0xffffffff) | ADDR_NO_RANDOMIZE);
        // A generic system image does not load them, even on a kernel that could run them.
        loaded_programs_ = !ProgramsAreLoaded() && LoadPrograms().status == 0;
    }

    void TearDown() override {
        if (loaded_programs_) UnpinPrograms();
    }

  private:
    bool loaded_programs_ = false;
};

[[maybe_unused]] const auto* const kSandbox = testing::AddGlobalTestEnvironment(new Sandbox);

}  // namespace

std::string ExpectedTier() {
    if (const char* tier = getenv("SDCARDFS_EXT_EXPECTED_ACCEL")) return tier;
    return base::GetProperty("ro.sdcardfs_ext.expected_accel", InGuest() ? "bpf" : "none");
}

bool Reaches(const std::string& tier, const std::string& other) {
    return std::ranges::find(kTiers, tier) <= std::ranges::find(kTiers, other);
}

VolumeTest::VolumeTest() {
    if (InGuest()) UseCpus(1);
}

void VolumeTest::UseEveryCpu() {
    if (InGuest()) UseCpus(CPU_SETSIZE);
}

void VolumeTest::TearDown() {
    EXPECT_EQ(Outcome(chdir("/")), "ok");
    Stop();
    // A restart would hide a crash, and any finding of a sanitizer.
    for (const std::string& line : base::Split(Log(), "\n")) {
        const bool crashed = Contains(line, "process died (") && !Contains(line, "(Killed)");
        EXPECT_FALSE(crashed && !expects_crashes_) << line;
    }
    if (HasFailure()) printf("The daemon's log:\n%s", Log().c_str());
}

void VolumeTest::Start(const std::string& tier, const Arguments& options) {
    Arguments all = {"--accel=" + tier};
    all.insert(all.end(), options.begin(), options.end());
    CheckStarted(Launch(DaemonArguments(all)), tier);
}

void VolumeTest::CheckStarted(const Finished& launch, const std::string& tier) {
    RecordProperty("accel", tier);
    if (launch.status != 0 && Contains(launch.err, "no " + tier + " tier")) {
        // A kernel with ExtFUSE needs no passthrough.
        const bool expected =
                tier == ExpectedTier() || (InGuest() && Reaches(ExpectedTier(), tier));
        if (!expected) GTEST_SKIP() << launch.err;
        FAIL() << "the product expects the " << ExpectedTier() << " tier "
               << "(SDCARDFS_EXT_EXPECTED_ACCEL), but " << launch.err;
    }
    ASSERT_EQ(launch.status, 0) << launch.err;
}

std::string VolumeTest::ReadAs(uid_t uid, const std::string& path) const {
    const As caller(uid);
    return Read(Mounted(path));
}

void VolumeTest::Stop() {
    const As root(kRoot);
    UnmountAll();
    EXPECT_EQ(ReapChildren(), 0) << "the daemon did not end cleanly";
}

void PrintTo(const Config& config, std::ostream* stream) {
    *stream << config.tier << (config.casefolded ? "_casefolded" : "_plain");
}

std::string ConfigName(const testing::TestParamInfo<Config>& info) {
    return testing::PrintToString(info.param);
}

std::vector<Config> EveryTier() {
    return {{"bpf", Folds()}, {"passthrough", Folds()}, {"none", Folds()}};
}

std::vector<Config> KernelTier() {
    return {{"bpf", Folds()}};
}

std::vector<Config> AnyTier() {
    return {{"auto", Folds()}};
}

std::vector<Config> EveryTierAndLower() {
    std::vector<Config> configs = EveryTier();
    if (!Folds()) return configs;
    for (const Config& config : EveryTier()) configs.push_back({config.tier, false});
    return configs;
}

void TierTest::SetUp() {
    if (GetParam().casefolded && !Casefold()) {
        GTEST_SKIP() << "the file system of " << kScratchRoot << " has no casefold feature";
    }
    PutDirectory("0/Download");
    Prepare();
    Start(tier());
}

void TierTest::Restart(const Arguments& options) {
    Stop();
    Start(tier(), options);
}

}  // namespace android::sdcardfs::vts
