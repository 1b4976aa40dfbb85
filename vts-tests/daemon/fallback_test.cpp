// SPDX-License-Identifier: Apache-2.0

// Without the BPF programs, or without a kernel that can run them.

#include "support/fixture.h"
#include "support/programs.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kSave[] = "0/Android/data/com.example.game/save";

class FallbackTest : public VolumeTest {
  protected:
    void ExpectLowerTier(const std::string& reason, const std::string& check,
                         const std::string& remedy) {
        const Finished named = Launch(DaemonArguments({"--accel=bpf"}));
        EXPECT_EQ(named.status, 1);
        EXPECT_PRED2(Contains, named.err, reason);
        EXPECT_TRUE(MountsBelow(Scratch()).empty());
        EXPECT_TRUE(Children().empty());

        Put(kSave, "data");
        ASSERT_NO_FATAL_FAILURE(Start("auto"));
        Fields status = Status();
        RecordProperty("accel", status["accel"]);
        EXPECT_TRUE(status["accel"] == "passthrough" || status["accel"] == "none");
        EXPECT_PRED2(Contains, status["reason"], reason);
        EXPECT_PRED2(Contains, Log(), "accel=" + status["accel"] + " (" + status["reason"] + ")");
        Fields doctor = ParseJson(Control("doctor", {"--json"}).out);
        EXPECT_PRED2(Contains, doctor["checks." + check + ".finding"], reason);
        EXPECT_PRED2(Contains, doctor["checks." + check + ".remedy"], remedy);
        EXPECT_EQ(ReadAs(kGame, kSave), "data");
        EXPECT_EQ(ReadAs(kOther, kSave), "ENOENT");
    }
};

using StockKernelTest = FallbackTest;

TEST_F(StockKernelTest, StartsInALowerTierAndSaysWhy) {
    if (ProgramsAreLoaded()) GTEST_SKIP() << "this needs a kernel without ExtFUSE";
    ExpectLowerTier("the kernel has no ExtFUSE", "kernel", "CONFIG_FUSE_EXTFUSE=y");
}

TEST_F(StockKernelTest, LoaderSaysWhatTheKernelLacks) {
    if (ProgramsAreLoaded()) GTEST_SKIP() << "this needs a kernel without ExtFUSE";
    if (!HaveLoader()) GTEST_SKIP() << "this needs sdcardfs-ext-loader and the BPF object";
    const Finished loader = LoadPrograms();
    EXPECT_EQ(loader.status, 1);
    EXPECT_PRED2(Contains, loader.err, "CONFIG_FUSE_EXTFUSE");
    EXPECT_FALSE(ProgramsAreLoaded());
}

class DetachTest : public FallbackTest {
  protected:
    void SetUp() override {
        const std::string obstacle = ObstacleToReloading();
        if (!obstacle.empty()) GTEST_SKIP() << obstacle;
        Put(kSave, "data");
        Start("auto");
    }

    void TearDown() override {
        FallbackTest::TearDown();
        if (!IsSkipped() && !ProgramsAreLoaded()) ReloadPrograms();
    }

    void Detach() const {
        ASSERT_EQ(Status()["accel"], "bpf");
        UnpinPrograms();
        ASSERT_TRUE(WaitUntil([this] { return Status()["programs"] == "detached"; }));
    }
};

TEST_F(DetachTest, MountFailsClosed) {
    ASSERT_EQ(ReadAs(kGame, kSave), "data");
    const unique_fd held = OpenFd(Mounted("0/Android/data/com.example.game"), O_RDONLY);
    ASSERT_NO_FATAL_FAILURE(Detach());

    for (const uid_t uid : {kGame, kOther, kManager}) {
        SCOPED_TRACE(uid);
        const As caller(uid);
        EXPECT_NE(Stat(Mounted(kSave)), "ok");
        EXPECT_NE(Open(Mounted(kSave), O_RDONLY), "ok");
        EXPECT_NE(Outcome(faccessat(held.get(), "save", F_OK, 0)), "ok");
        EXPECT_NE(Outcome(unlinkat(held.get(), "save", 0)), "ok");
        EXPECT_NE(Outcome(mkdirat(held.get(), "new", 0775)), "ok");
    }
    EXPECT_EQ(List(Lower("0/Android/data/com.example.game")), "save");

    // New programs have none of this mount's facts, so they must not answer for it.
    ReloadPrograms();
    EXPECT_NE(ReadAs(kOther, kSave), "data");
}

TEST_F(DetachTest, NextStartTakesALowerTier) {
    ASSERT_NO_FATAL_FAILURE(Detach());
    Stop();
    ExpectLowerTier("are not loaded", "programs", "sdcardfsExt.bpf");
}

}  // namespace
}  // namespace android::sdcardfs::vts
