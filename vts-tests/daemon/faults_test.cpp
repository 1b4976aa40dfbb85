// SPDX-License-Identifier: Apache-2.0

// The mount, the daemon, the programs or memory are taken away while apps are at work. Each app
// gets right answers and then an error, and none hangs.

#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

#include <cstring>

#include "support/fixture.h"
#include "support/load.h"
#include "support/programs.h"

namespace android::sdcardfs::vts {
namespace {

class FaultsTest : public TierTest {
  protected:
    void Prepare() override { UseEveryCpu(); }

    void CutUnderLoad(const std::function<void()>& cut) {
        Load load(*this);
        load.AwaitSteps(10);
        load.AllowErrors();
        ASSERT_NO_FATAL_FAILURE(cut());
        load.AwaitErrors();
    }
};
INSTANTIATE_TIERS(FaultsTest, EveryTier());

TEST_P(FaultsTest, Unmount) {
    CutUnderLoad([&] {
        EXPECT_EQ(Outcome(umount(Mounted().c_str())), "EBUSY");
        ASSERT_EQ(Outcome(umount2(Mounted().c_str(), MNT_DETACH)), "ok");
    });
    EXPECT_EQ(ReapChildren(), 0);
}

TEST_P(FaultsTest, Sigterm) {
    const pid_t daemon = DaemonPid();
    ASSERT_GT(daemon, 0);
    CutUnderLoad([&] {
        ASSERT_EQ(Outcome(kill(daemon, SIGTERM)), "ok");
        EXPECT_EQ(ReapChildren(), 0);
    });
    EXPECT_TRUE(MountsBelow(Scratch()).empty());
}

// What vold does to a mount that it wants rid of.
TEST_P(FaultsTest, AbortedConnection) {
    const std::string connection = std::to_string(minor(StatOf(Mounted()).st_dev));
    ASSERT_EQ(Mkdir(Scratch("control")), "ok");
    ASSERT_EQ(Outcome(mount("none", Scratch("control").c_str(), "fusectl", 0, nullptr)), "ok");
    CutUnderLoad([&] {
        ASSERT_EQ(Append(Scratch("control/" + connection + "/abort"), "1"), "ok");
        EXPECT_EQ(ReapChildren(), 0);
    });
}

class DetachUnderLoadTest : public FaultsTest {
  protected:
    void TearDown() override {
        FaultsTest::TearDown();
        if (!IsSkipped() && !ProgramsAreLoaded()) ReloadPrograms();
    }
};
INSTANTIATE_TIERS(DetachUnderLoadTest, KernelTier());

TEST_P(DetachUnderLoadTest, FailsClosed) {
    const std::string obstacle = ObstacleToReloading();
    if (!obstacle.empty()) GTEST_SKIP() << obstacle;
    CutUnderLoad(UnpinPrograms);
    EXPECT_EQ(Status()["programs"], "detached");
}

// The test and the daemon share a cgroup that is much too small for the data.
class MemoryTest : public TierTest {
  protected:
    static constexpr char kRootGroup[] = "/sys/fs/cgroup";
    static constexpr char kGroup[] = "/sys/fs/cgroup/sdcardfs-ext-test";

    void SetUp() override {
        if (getenv("SDCARDFS_EXT_GUEST") == nullptr) {
            GTEST_SKIP() << "this changes the machine's cgroups, so it is for ./dev vm";
        }
        const std::string membership = Read("/proc/self/cgroup");
        former_group_ = kRootGroup + membership.substr(3, membership.find('\n') - 3);
        ASSERT_EQ(Append(std::string(kRootGroup) + "/cgroup.subtree_control", "+memory"), "ok");
        ASSERT_EQ(Mkdir(kGroup), "ok");
        ASSERT_EQ(Append(File("cgroup.procs"), "0"), "ok");
        TierTest::SetUp();
    }

    void TearDown() override {
        TierTest::TearDown();
        if (former_group_.empty()) return;
        EXPECT_EQ(Append(former_group_ + "/cgroup.procs", "0"), "ok");
        EXPECT_EQ(Rmdir(kGroup), "ok");
    }

    static std::string File(const std::string& name) { return kGroup + ("/" + name); }

    // Not memory.max, and on top of what cannot be reclaimed: this is not about who gets killed.
    static void LimitPageCache(uint64_t bytes) {
        const As root(kRoot);
        const std::string usage = Read(File("memory.stat"));
        ASSERT_TRUE(usage.starts_with("anon ")) << usage;
        const uint64_t limit = std::stoull(usage.substr(strlen("anon "))) + bytes;
        EXPECT_EQ(Append(File("memory.high"), std::to_string(limit)), "ok");
    }

  private:
    std::string former_group_;
};
// Only in the none tier does reclaim wait for the daemon, to write dirty pages back.
INSTANTIATE_TIERS(MemoryTest, FullSize() ? EveryTier() : std::vector{EveryTier().back()});

TEST_P(MemoryTest, PressureLosesNothing) {
    constexpr size_t kBlock = size_t{1} << 20;
    const size_t blocks = Scaled(10);
    std::string block = Pattern(kBlock);
    Load load(*this);
    load.AwaitSteps(5);
    {
        const As app(kWriter);
        const unique_fd fd = OpenFd(Shared("mapped"), O_RDWR | O_CREAT);
        ASSERT_EQ(Outcome(ftruncate(fd.get(), static_cast<off_t>(blocks * kBlock))), "ok");
        const Mapping mapping(fd.get(), blocks * kBlock, PROT_READ | PROT_WRITE, MAP_SHARED);
        ASSERT_EQ(mapping.outcome(), "ok");
        for (size_t i = 0; i < blocks; i++) {
            LimitPageCache(6 * kBlock);
            block[0] = static_cast<char>(i);
            memcpy(mapping.data() + i * kBlock, block.data(), kBlock);
        }
        for (size_t i = 0; i < blocks; i++) {
            LimitPageCache(6 * kBlock);
            block[0] = static_cast<char>(i);
            ASSERT_EQ(memcmp(mapping.data() + i * kBlock, block.data(), kBlock), 0) << i;
        }
    }
    EXPECT_FALSE(Contains(Read(File("memory.events")), "high 0\n")) << "there was no pressure";
    ASSERT_EQ(Append(File("memory.high"), "max"), "ok");
    load.Verify();
}

}  // namespace
}  // namespace android::sdcardfs::vts
