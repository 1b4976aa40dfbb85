// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <unistd.h>

#include <ostream>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "support/caller.h"
#include "support/calls.h"
#include "support/process.h"
#include "support/volume.h"

namespace android::sdcardfs::vts {

// The best tier that must work here: $SDCARDFS_EXT_EXPECTED_ACCEL, or else what the product
// declares. Without either, bpf in the guest and none elsewhere.
std::string ExpectedTier();
// Whether `tier` is at least as good as `other`.
bool Reaches(const std::string& tier, const std::string& other);

// A Volume for one test. The whole run has a private mount namespace. A test ends by unmounting,
// and fails if a daemon has crashed or then exits with another status than 0.
class VolumeTest : public testing::Test, public Volume {
  protected:
    VolumeTest();
    void TearDown() override;

    // In the guest, a test and its daemon share one CPU, since waking another costs an emulator
    // more than the request does. Tests of concurrency call this before they start the daemon.
    static void UseEveryCpu();

    // Launches the daemon with DaemonArguments(options). See CheckStarted().
    void Start(const std::string& tier, const Arguments& options = {});
    // Skips the test if the launch failed for lack of a tier that is not expected, and fails it
    // fatally for any other reason. The caller must return if Stopped().
    static void CheckStarted(const Finished& launch, const std::string& tier);
    static bool Stopped() { return IsSkipped() || HasFatalFailure(); }

    // Of a path relative to the mount.
    std::string ReadAs(uid_t uid, const std::string& path) const;

    // Unmounts, and waits for the daemon to end.
    void Stop();

    bool expects_crashes_ = false;
};

struct Config {
    std::string tier;
    bool casefolded;
};

void PrintTo(const Config& config, std::ostream* stream);
std::string ConfigName(const testing::TestParamInfo<Config>& info);

// On a casefolded lower tree, as /data/media is.
std::vector<Config> EveryTier();
std::vector<Config> KernelTier();
// Uses --accel=auto, for tests that do not depend on the tier.
std::vector<Config> AnyTier();

std::vector<Config> EveryTierAndLower();

// Starts with the volume mounted in the tier of the parameter, and with an empty 0/Download.
class TierTest : public VolumeTest, public testing::WithParamInterface<Config> {
  protected:
    void SetUp() override;
    // For what must be there before the daemon starts.
    virtual void Prepare() {}

    static const std::string& tier() { return GetParam().tier; }
    // Mounts again, which leaves nothing cached above the lower file system.
    void Restart(const Arguments& options = {});

    std::string Shared(const std::string& name) const { return Mounted("0/Download/" + name); }
    std::string LowerShared(const std::string& name) const { return Lower("0/Download/" + name); }
    void PutShared(const std::string& name, const std::string& data) const {
        Put("0/Download/" + name, data);
    }
};

#define INSTANTIATE_TIERS(suite, configs) \
    INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(configs), ConfigName)

}  // namespace android::sdcardfs::vts
