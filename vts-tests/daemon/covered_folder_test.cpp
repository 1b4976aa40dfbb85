// SPDX-License-Identifier: Apache-2.0

// A covered folder, its marker and its files, while others move, remove and make it.

#include <fcntl.h>

#include <atomic>
#include <csignal>

#include <android-base/strings.h>

#include "support/stock.h"

namespace android::sdcardfs::vts {
namespace {

class CoveredFolderTest : public StockFixture {
  protected:
    void SetUp() override {
        StockFixture::SetUp();
        Put("0/Games/f", "old");
        Cover("Games\n");
        if (!Stopped()) Classify(kManager, "all-files");
    }

    void ExpectCoveredAgain() const {
        EXPECT_TRUE(WaitUntil([&] { return Status()["covers"] == "1"; }));
        EXPECT_TRUE(IsCovered("Games"));
        EXPECT_EQ(Stat(Lower("0/Games/.nomedia")), "ok");
    }
};
INSTANTIATE_TIERS(CoveredFolderTest, EveryTier());

TEST_P(CoveredFolderTest, WritesNeverLandInTheRenamedFolder) {
    int round = 0;
    for (const std::string& top : {Lower("0/"), Mounted("0/")}) {
        const std::string old = "Old" + std::to_string(round++);
        ASSERT_EQ(Read(Storage("Games/f")), "old");
        ASSERT_EQ(Rename(top + "Games", top + old), "ok");
        EXPECT_EQ(Read(Storage("Games/f")), "ENOENT");
        EXPECT_EQ(Write(Storage("Games/lost"), ""), "ENOENT");
        EXPECT_EQ(List(Lower("0/" + old)), ".nomedia f");
        EXPECT_EQ(Status()["covers"], "0");
        EXPECT_EQ(Stat(Lower("0/Games")), "ENOENT") << "it is not ours to make again";

        Put("0/Games/f", "old");
        ExpectCoveredAgain();
    }
}

TEST_P(CoveredFolderTest, CallThatMeetsAMovedFolderGetsTheNewOne) {
    ASSERT_EQ(Read(Storage("Games/f")), "old");
    // So that the call is on its way before the daemon has seen the move.
    const pid_t daemon = DaemonPid();
    ASSERT_EQ(Outcome(kill(daemon, SIGSTOP)), "ok");
    EXPECT_EQ(Rename(Lower("0/Games"), Lower("0/Old")), "ok");
    Put("0/Games/f", "new");
    InParallel(2, [&](int thread) {
        if (thread == 0) {
            EXPECT_EQ(Read(Storage("Games/f")), "new");
            return;
        }
        usleep(300'000);
        kill(daemon, SIGCONT);
    });
    ExpectCoveredAgain();
}

TEST_P(CoveredFolderTest, RemovingAndRemakingUnderAReaderLosesNoFile) {
    std::atomic<bool> done = false;
    std::atomic<int> oldest = 1000;
    ASSERT_EQ(Write(Lower("0/Games/f"), "1000"), "ok");
    const dev_t ours = StatOf(Mounted()).st_dev;
    InParallel(2, [&](int thread) {
        if (thread == 0) {
            const As app(kManager);
            while (!done) {
                const int at_least = oldest;
                // While the folder is not covered, MediaProvider serves it from caches that no
                // change to the lower tree reaches.
                const unique_fd file = OpenFd(Storage("Games/f"), O_RDONLY);
                struct stat st = {};
                if (fstat(file.get(), &st) == 0 && st.st_dev == ours) {
                    EXPECT_GE(Read(file.get()), std::to_string(at_least));
                }
                usleep(2000);
            }
            return;
        }
        for (int round = 1001; round <= 1100 && !HasFailure(); round++) {
            if (round % 20 == 0) ExpectCoveredAgain();
            const std::string name = "saved" + std::to_string(round);
            EXPECT_EQ(Write(Storage("Games/" + name), "save"), "ok");
            EXPECT_EQ(Read(Lower("0/Games/" + name)), "save");
            EXPECT_TRUE(WaitUntil([&] {
                for (const std::string& each : base::Split(List(Lower("0/Games")), " ")) {
                    Unlink(Lower("0/Games/" + each));
                }
                return Rmdir(Lower("0/Games")) == "ok";
            }));
            oldest = round;
            Put("0/Games/f", std::to_string(round));
        }
        done = true;
    });
    ExpectCoveredAgain();
    const As app(kManager);
    EXPECT_EQ(Read(Storage("Games/f")), "1100");
}

TEST_P(CoveredFolderTest, AppsCannotTakeTheMarkerAway) {
    const As app(kManager);
    ASSERT_EQ(Mkdir(Storage("Games/sub")), "ok");
    for (const char* name : {"Games/.nomedia", "Games/.NoMedia", "Games/.nome\u200bdia"}) {
        if (Stat(Storage(name)) != "ok") continue;
        EXPECT_EQ(Unlink(Storage(name)), "EPERM") << name;
        EXPECT_EQ(Rename(Storage(name), Storage("Games/sub/x")), "EPERM") << name;
        EXPECT_EQ(Rename(Storage("Games/f"), Storage(name)), "EPERM") << name;
    }
    EXPECT_EQ(List(Storage("Games")), ".nomedia f sub");
    EXPECT_EQ(Write(Storage("Games/sub/.nomedia"), ""), "ok");
    EXPECT_EQ(Unlink(Storage("Games/sub/.nomedia")), "ok");
}

TEST_P(CoveredFolderTest, IsLeftToMediaProviderUntilItHasItsMarkerAgain) {
    // The prober cannot make another while the model is stopped.
    EXPECT_TRUE(WhileStopped(ModelPid(), [&] {
        ASSERT_EQ(Unlink(Lower("0/Games/.nomedia")), "ok");
        EXPECT_TRUE(WaitUntil([&] { return !IsCovered("Games"); }));
    }));
    ExpectCoveredAgain();
}

TEST_P(CoveredFolderTest, FilesAreMediaProvidersAndHaveNamesThatItTakes) {
    const As app(kManager);
    ASSERT_EQ(Mkdir(Storage("Games/d")), "ok");
    ASSERT_EQ(Write(Storage("Games/d/save"), ""), "ok");
    for (const char* path : {"Games/d", "Games/d/save"}) {
        EXPECT_EQ(StatOf(Storage(path)).st_uid, kMediaProvider) << path;
    }
    for (const char* name :
         {"a:b", "a?", "eight ch*", "tab\t", "\"", "<", ">", "|", "\\", "\x7f"}) {
        const std::string path = Storage(std::string("Games/") + name);
        EXPECT_EQ(Write(path, ""), "EPERM") << name;
        EXPECT_EQ(Rename(Storage("Games/d/save"), path), "EPERM") << name;
    }
    EXPECT_EQ(Write(Storage("Games/Pok\u00e9mon (1) [!].gb"), ""), "ok");
}

TEST_P(CoveredFolderTest, MvMovesTreesInAndOutWithTheirTimes) {
    Put("0/Download/tree/sub/f", "data");
    ASSERT_EQ(SetTimes(Lower("0/Download/tree/sub/f"), {1000, 0}), "ok");
    for (const auto& [from, to] : {std::pair{"Download", "Games"}, {"Games", "Download"}}) {
        const std::string tree = Storage(from) + "/tree";
        const Finished moved = RunProgram({"mv", tree, Storage(to)}, kManager);
        EXPECT_EQ(moved.status, 0) << moved.err;
        EXPECT_EQ(Stat(tree), "ENOENT");
        EXPECT_EQ(Read(Storage(to) + "/tree/sub/f"), "data");
        EXPECT_EQ(StatOf(Storage(to) + "/tree/sub/f").st_mtim.tv_sec, 1000);
    }
}

// What Java's Files.move() does, of which each step must succeed.
TEST_P(CoveredFolderTest, CopyAfterExdevCanKeepAttributes) {
    Put("0/Download/g", "data");
    const As app(kManager);
    ASSERT_EQ(Rename(Storage("Download/g"), Storage("Games/g")), "EXDEV");
    const struct stat st = StatOf(Storage("Download/g"));
    const unique_fd copy = OpenFd(Storage("Games/g"), O_WRONLY | O_CREAT | O_EXCL);
    EXPECT_EQ(WriteAt(copy.get(), "data", 0), "ok");
    EXPECT_EQ(Outcome(fchown(copy.get(), st.st_uid, st.st_gid)), "ok");
    EXPECT_EQ(Outcome(fchmod(copy.get(), st.st_mode)), "ok");
    const timespec times[] = {st.st_atim, st.st_mtim};
    EXPECT_EQ(Outcome(futimens(copy.get(), times)), "ok");
    EXPECT_EQ(Unlink(Storage("Download/g")), "ok");
}

}  // namespace

}  // namespace android::sdcardfs::vts
