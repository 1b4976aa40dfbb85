// SPDX-License-Identifier: Apache-2.0

// The requests that the benchmark's workloads send to the daemon in the bpf tier.

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kFolder[] = "0/Android/obb/com.example.game";

class RequestCountTest : public TierTest {
  protected:
    void Prepare() override { PutDirectory(kFolder); }

    // Prepares in the lower tree, and runs on the mount as the game.
    void Workload(const std::string& command, const Arguments& arguments) const {
        Arguments line = {"fs-workload", command, std::string("--dir=") + kFolder + "/files"};
        line.push_back("--root=" + (command == "run" ? Mounted("") : Lower("")));
        if (command == "run") line.push_back("--uid=" + std::to_string(kGame));
        line.insert(line.end(), arguments.begin(), arguments.end());
        const Finished finished = RunProgram(line);
        EXPECT_EQ(finished.status, 0) << finished.err;
    }

    uint64_t RequestsOf(const Arguments& arguments) {
        const uint64_t before = DaemonRequests();
        Workload("run", arguments);
        return DaemonRequests() - before;
    }
};
INSTANTIATE_TIERS(RequestCountTest, KernelTier());

TEST_P(RequestCountTest, ColdWalkSendsOneRequestIn15EntriesAndWarmsTheFiles) {
    constexpr uint64_t kFiles = 1000;
    const std::string files = "--files=" + std::to_string(kFiles);
    Workload("prepare", {"walk", files, "--file-size=0"});
    {
        const As game(kGame);
        ASSERT_EQ(Access(Mounted(kFolder) + "/files", F_OK), "ok");
    }

    const uint64_t cold = RequestsOf({"walk", files});
    EXPECT_GT(cold, 0U);
    EXPECT_LE(cold, kFiles / 15) << Control("stats").out;
    EXPECT_EQ(RequestsOf({"walk", "open-any", files, "--file-size=0", "--millis=20"}), 0U)
            << Control("stats").out;
}

TEST_P(RequestCountTest, WarmOperationsSendNoRequest) {
    const Arguments operations = {"stat",       "stat-missing", "open-read", "random-read",
                                  "read-fstat", "list",         "--millis=5"};
    Workload("prepare", {"stat"});
    EXPECT_GT(RequestsOf(operations), 0U);
    EXPECT_EQ(RequestsOf(operations), 0U) << Control("stats").out;
}

}  // namespace
}  // namespace android::sdcardfs::vts
