// SPDX-License-Identifier: Apache-2.0

// What a game's launch costs: requests to the daemon, and memory.

#include <sys/mman.h>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kFolder[] = "0/Android/obb/com.example.game";
constexpr char kObb[] = "0/Android/obb/com.example.game/main.1.com.example.game.obb";
constexpr char kLoose[] = "0/Android/obb/com.example.game/loose";

class LaunchTest : public TierTest {
  protected:
    void SetUp() override {
        TierTest::SetUp();
        if (Stopped()) return;
        PutDirectory(kFolder);
        const Finished generated = RunProgram(
                {"obb-launch", "generate", "--obb", Lower(kObb), "--size=1", "--assets=20"});
        ASSERT_EQ(generated.status, 0) << generated.err;
    }

    void Unpack() const {
        const Finished unpacked = RunProgram(
                {"obb-launch", "unpack", "--obb", Lower(kObb), "--loose", Lower(kLoose)});
        ASSERT_EQ(unpacked.status, 0) << unpacked.err;
    }

    // The digest of what was loaded, or the error.
    static std::string Play(const std::string& mode, const std::string& path, uid_t uid = kGame) {
        const Finished game = RunProgram(
                {"obb-launch", "run", mode, path, "--uid=" + std::to_string(uid), "--json"});
        return game.status == 0 ? "digest " + ParseJson(game.out)["digest"] : game.err;
    }
};
INSTANTIATE_TIERS(LaunchTest, EveryTier());

TEST_P(LaunchTest, GameLoadsItsAssetsAndNoOtherAppDoes) {
    ASSERT_NO_FATAL_FAILURE(Unpack());
    const std::string digest = Play("--obb", Lower(kObb), kRoot);
    ASSERT_PRED2(Contains, digest, "digest ");
    EXPECT_EQ(Play("--obb", Mounted(kObb)), digest);
    EXPECT_EQ(Play("--loose", Mounted(kLoose)), digest);
    EXPECT_PRED2(Contains, Play("--obb", Mounted(kObb), kOther), "No such file or directory");
}

using KernelLaunchTest = LaunchTest;
INSTANTIATE_TIERS(KernelLaunchTest, std::vector<Config>({{"bpf", true}, {"bpf", false}}));

TEST_P(KernelLaunchTest, SecondLaunchNeedsNoDaemon) {
    const std::string digest = Play("--obb", Mounted(kObb));
    ASSERT_PRED2(Contains, digest, "digest ");
    const std::string data = Read(Lower(kObb));

    EXPECT_TRUE(WhileStopped(DaemonPid(), [&] {
        EXPECT_EQ(Play("--obb", Mounted(kObb)), digest);
        {
            const As other(kOther);
            EXPECT_EQ(Stat(Mounted(kObb)), "ENOENT");
            EXPECT_EQ(Open(Mounted(kObb), O_RDONLY), "ENOENT");
        }
        const As game(kGame);
        EXPECT_EQ(StatOf(Mounted(kObb)).st_size, static_cast<off_t>(data.size()));
        unique_fd fd = OpenFd(Mounted(kObb), O_RDONLY);
        EXPECT_TRUE(Read(fd.get()) == data);
        EXPECT_TRUE(Mapping(fd.get(), data.size(), PROT_READ, MAP_SHARED).Read() == data);
        EXPECT_EQ(StatOf(fd.get()).st_size, static_cast<off_t>(data.size()));
        EXPECT_EQ(Outcome(close(fd.release())), "ok");
    })) << "a call waited for the daemon";
}

TEST_P(KernelLaunchTest, WarmLaunchSendsNoRequest) {
    ASSERT_NO_FATAL_FAILURE(Unpack());
    const auto play_both = [&] {
        EXPECT_PRED2(Contains, Play("--obb", Mounted(kObb)), "digest ");
        EXPECT_PRED2(Contains, Play("--loose", Mounted(kLoose)), "digest ");
        const As game(kGame);
        EXPECT_EQ(Stat(Mounted(kFolder) + "/patch.obb"), "ENOENT");
    };
    play_both();
    const uint64_t cold = DaemonRequests();
    play_both();
    EXPECT_EQ(DaemonRequests(), cold) << Control("stats").out;
}

TEST_P(KernelLaunchTest, NewPackagesListTakesEffectInTheKernel) {
    const auto open_as = [&](uid_t uid) {
        const As caller(uid);
        return Open(Mounted(kObb), O_RDONLY);
    };
    ASSERT_EQ(open_as(kGame), "ok");
    const pid_t daemon = DaemonPid();

    Install("com.example.game", kOther);
    // Not by way of sdcardctl: the daemon has to notice by itself.
    ASSERT_TRUE(WaitUntil([&] { return open_as(kOther) == "ok"; }));
    EXPECT_TRUE(WhileStopped(daemon, [&] {
        EXPECT_EQ(open_as(kOther), "ok");
        EXPECT_EQ(open_as(kGame), "ENOENT");
    }));
}

class PageCacheTest : public TierTest {
  protected:
    static constexpr size_t kChunk = 1 << 20;
    static constexpr size_t kSize = 32 * kChunk;

    static double CachedBytes() {
        const std::string text = Read("/proc/meminfo");
        return 1024 * strtod(&text[text.find("\nCached:") + sizeof("Cached:")], nullptr);
    }

    // By how many times its size the page cache grows when `load` reads an OBB that is not cached.
    double Growth(const std::function<void(int)>& load) const {
        Put(kObb, "");
        const unique_fd lower = OpenFd(Lower(kObb), O_RDWR);
        const std::string chunk = Pattern(kChunk);
        for (size_t offset = 0; offset < kSize; offset += kChunk) {
            EXPECT_EQ(WriteAt(lower.get(), chunk, static_cast<off_t>(offset)), "ok");
        }
        EXPECT_EQ(Outcome(fsync(lower.get())), "ok");
        EXPECT_EQ(posix_fadvise(lower.get(), 0, 0, POSIX_FADV_DONTNEED), 0);

        const double before = CachedBytes();
        const As game(kGame);
        const unique_fd fd = OpenFd(Mounted(kObb), O_RDONLY);
        load(fd.get());
        const double growth = (CachedBytes() - before) / kSize;
        printf("The page cache grew by %.2f times the file's size.\n", growth);
        return growth;
    }
};
INSTANTIATE_TIERS(PageCacheTest, EveryTier());

TEST_P(PageCacheTest, ReadCachesAnObbOnce) {
    const auto read_all = [](int fd) {
        std::string buffer(kChunk, '\0');
        for (size_t offset = 0; offset < kSize; offset += kChunk) {
            ASSERT_EQ(read(fd, buffer.data(), kChunk), static_cast<ssize_t>(kChunk));
        }
    };
    EXPECT_NEAR(Growth(read_all), 1, 0.3);
}

TEST_P(PageCacheTest, MappingCachesAnObbOnce) {
    const auto touch_all = [](int fd) {
        const Mapping mapping(fd, kSize, PROT_READ, MAP_SHARED);
        ASSERT_EQ(mapping.outcome(), "ok");
        const std::string chunk = Pattern(kChunk);
        for (size_t offset = 0; offset < kSize; offset += 4096) {
            ASSERT_EQ(mapping.data()[offset], chunk[offset % kChunk]);
        }
    };
    EXPECT_NEAR(Growth(touch_all), 1, 0.3);
}

using ReadaheadTest = TierTest;
INSTANTIATE_TIERS(ReadaheadTest, std::vector<Config>({{"passthrough", true}}));

TEST_P(ReadaheadTest, KeepsTheLowerPagesThatReadsUse) {
    constexpr size_t kPages = 16;
    const size_t size = kPages * getpagesize();
    PutShared("f", Pattern(size));
    const unique_fd lower = OpenFd(LowerShared("f"), O_RDONLY);
    ASSERT_EQ(Outcome(fsync(lower.get())), "ok");

    const unique_fd fd = OpenFd(Shared("f"), O_RDONLY);
    ASSERT_EQ(posix_fadvise(fd.get(), 0, 0, POSIX_FADV_WILLNEED), 0);
    // The call does not wait for its request, whose latency is counted once it has been served.
    ASSERT_TRUE(WaitUntil([&] { return Contains(Stats()["operations.read.latency_us"], "1"); }));

    const Mapping mapping(lower.get(), size, PROT_READ, MAP_SHARED);
    std::vector<unsigned char> cached(kPages);
    ASSERT_EQ(Outcome(mincore(mapping.data(), size, cached.data())), "ok");
    EXPECT_EQ(cached, std::vector<unsigned char>(kPages, 1));
}

}  // namespace
}  // namespace android::sdcardfs::vts
