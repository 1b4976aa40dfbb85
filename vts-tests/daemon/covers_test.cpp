// SPDX-License-Identifier: Apache-2.0

// Covers among Android's mounts. The scratch directory stands for the shared /mnt, and each app has
// a slave namespace in which user/0 is bound recursively at storage.

#include <linux/fs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <android-base/parseint.h>

#include "support/stock.h"

namespace android::sdcardfs::vts {
namespace {

// Calls `body` on a thread that is free to change its mount namespace.
void OnOwnThread(const std::function<void()>& body) {
    InParallel(1, [&](int) {
        ASSERT_EQ(Outcome(unshare(CLONE_FS)), "ok");
        body();
    });
}

class CoversTest : public StockFixture {
  protected:
    void Prepare() override {
        Put("0/Roms/f", "rom");
        ASSERT_EQ(Mkdir(Scratch("storage")), "ok");
        const std::string mnt = Scratch();
        ASSERT_EQ(Outcome(mount(mnt.c_str(), mnt.c_str(), nullptr, MS_BIND, nullptr)), "ok");
        ASSERT_EQ(Outcome(mount(nullptr, mnt.c_str(), nullptr, MS_SHARED, nullptr)), "ok");
        early_app_ = ForkApp();
        // MediaProvider refuses the game, so whenever that reads the file it does so through us.
        ASSERT_EQ(Write(Scratch("grants"), "com.example.game read Roms\n"), "ok");
    }

    void TearDown() override {
        early_app_.reset();
        StockFixture::TearDown();
    }

    Arguments Grants() const { return {"--grants=" + Scratch("grants")}; }

    // A namespace such as zygote makes.
    unique_fd ForkApp() const {
        unique_fd app;
        OnOwnThread([&] {
            ASSERT_EQ(Outcome(unshare(CLONE_NEWNS)), "ok");
            ASSERT_EQ(Outcome(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr)), "ok");
            ASSERT_EQ(Outcome(mount(Scratch("user/0").c_str(), Scratch("storage").c_str(), nullptr,
                                    MS_BIND | MS_REC, nullptr)),
                      "ok");
            app = OpenFd("/proc/thread-self/ns/mnt", O_RDONLY);
        });
        return app;
    }

    std::string ReadInApp(const unique_fd& app, uid_t uid, const std::string& path) const {
        std::string outcome;
        OnOwnThread([&] {
            ASSERT_EQ(Outcome(setns(app.get(), CLONE_NEWNS)), "ok");
            const As caller(uid);
            outcome = Read(Scratch("storage/emulated/0/" + path));
        });
        return outcome;
    }

    void ExpectCovered(const unique_fd& app) const {
        EXPECT_EQ(ReadInApp(app, kGame, "Roms/f"), "rom");
        EXPECT_EQ(ReadInApp(app, kOther, "Roms/f"), "EACCES");
    }

    // As vold does. The daemon must end although apps' namespaces are still there.
    void UnmountOurs() const {
        pid_t daemon = 0;
        ASSERT_TRUE(base::ParseInt(Status()["supervisor_pid"], &daemon, 2));
        ASSERT_EQ(Outcome(umount2(Mounted().c_str(), MNT_DETACH)), "ok");
        int status = -1;
        EXPECT_TRUE(WaitUntil([&] { return waitpid(daemon, &status, WNOHANG) != 0; }));
        EXPECT_EQ(status, 0);
        EXPECT_EQ(MountsBelow(Scratch("user")).size(), 1U);
    }

    unique_fd early_app_;
};
INSTANTIATE_TIERS(CoversTest, EveryTier());

TEST_P(CoversTest, GoThroughMountInvalidationAndUnmount) {
    Put("0/Download/f", "download");
    Classify(kManager, "all-files");
    ASSERT_EQ(ReadInApp(early_app_, kGame, "Roms/f"), "EACCES");
    Cover("# games\nRoms\nAndroid/obb\n", Grants());
    if (Stopped()) return;
    const unique_fd late_app = ForkApp();

    ExpectCovered(early_app_);
    ExpectCovered(late_app);
    EXPECT_EQ(ReadInApp(late_app, kManager, "Download/f"), "download");
    EXPECT_EQ(Stat(Lower("0/Android/obb")), "ok");
    Put("0/Android/obb/com.example.game/f", "obb");
    EXPECT_EQ(ReadInApp(late_app, kGame, "Android/obb/com.example.game/f"), "obb");
    EXPECT_EQ(ReadInApp(late_app, kOther, "Android/obb/com.example.game/f"), "ENOENT");
    Fields status = Status();
    EXPECT_EQ(status["covers"], "2");
    EXPECT_EQ(status["covers_restored"], "0");

    // For another spelling MediaProvider invalidates its entry, which detaches the cover in every
    // namespace.
    EXPECT_TRUE(WhileStopped(DaemonPid(), [&] {
        for (int i = 0; IsCovered("Roms"); i++) {
            ASSERT_LT(i, 1000);
            // An invalidation hits only if it comes after the next change of spelling.
            for (int j = 0; j < 20; j++) OpenFd(Storage(j % 2 == 0 ? "ROMS" : "roms"), O_PATH);
        }
        EXPECT_EQ(ReadInApp(early_app_, kGame, "Roms/f"), "EACCES");
    }));
    ASSERT_TRUE(WaitUntil([&] { return MountsBelow(Scratch("user")).size() == 3; }));
    ExpectCovered(early_app_);
    ExpectCovered(late_app);
    status = Status();
    EXPECT_EQ(status["covers"], "2");
    EXPECT_EQ(status["covers_restored"], "1");

    UnmountOurs();
    EXPECT_EQ(ReadInApp(early_app_, kGame, "Roms/f"), "EACCES");
    EXPECT_EQ(ReadInApp(late_app, kManager, "Roms/f"), "rom");
    EXPECT_EQ(Outcome(umount(Scratch("user/0/emulated").c_str())), "ok");
}

using CoverListTest = CoversTest;
INSTANTIATE_TIERS(CoverListTest, AnyTier());

TEST_P(CoverListTest, DotCoversAllOfTheUsersStorage) {
    Put("0/Download/f", "download");
    Classify(kManager, "all-files");
    Cover(".\n", Grants());
    if (Stopped()) return;
    ExpectCovered(early_app_);
    EXPECT_EQ(ReadInApp(early_app_, kManager, "Download/f"), "EACCES");
    UnmountOurs();
}

TEST_P(CoverListTest, FailureLeavesOnlyTheStockMount) {
    Put("0/File", "");
    PutDirectory("0/Unmarkable");
    const unique_fd unmarkable = OpenFd(Lower("0/Unmarkable"), O_RDONLY);
    int flags = 0;
    ASSERT_EQ(Outcome(ioctl(unmarkable.get(), FS_IOC_GETFLAGS, &flags)), "ok");
    const int immutable = flags | FS_IMMUTABLE_FL;
    ASSERT_EQ(Outcome(ioctl(unmarkable.get(), FS_IOC_SETFLAGS, &immutable)), "ok");
    const size_t mounts = MountsBelow(Scratch()).size();
    const std::pair<const char*, const char*> mistakes[] = {
            {"Roms\n\ndcim/Camera\n", "line 3"},
            {"../10\n", "line 1"},
            {"Roms\nRoms/snes\n", "line 2"},
            {"\"Games\"\n", "line 1"},
            {"Games/*\n", "line 1"},
            {"Roms\\PSP\n", "line 1"},
            {";old\n", "line 1"},
            {"Roms\nFile/below\n", "File/below"},
            // This one fails after a cover is in place.
            {"Roms\nUnmarkable\n", "Unmarkable/.nomedia"},
    };
    for (const auto& [folders, reason] : mistakes) {
        const Finished launch = LaunchCovers(folders);
        EXPECT_EQ(launch.status, 1);
        EXPECT_PRED2(Contains, launch.err, reason);
        EXPECT_EQ(MountsBelow(Scratch()).size(), mounts) << folders;
    }
    EXPECT_EQ(ReadInApp(early_app_, kShell, "Roms/f"), "rom");
    EXPECT_EQ(Outcome(ioctl(unmarkable.get(), FS_IOC_SETFLAGS, &flags)), "ok");
}

TEST_P(CoverListTest, DirectoryInTheMarkersPlaceIsMovedAside) {
    {
        const As app(kOther);
        ASSERT_EQ(Mkdir(Storage("Roms/.nomedia")), "ok");
        ASSERT_EQ(Mkdir(Storage("Roms/.nomedia/x")), "ok");
    }
    Cover("Roms\n", Grants());
    if (Stopped()) return;
    ExpectCovered(early_app_);
    EXPECT_TRUE(S_ISREG(StatOf(Lower("0/Roms/.nomedia")).st_mode));
}

TEST_P(CoverListTest, CoverDoesNotGoAlongWithItsRenamedParent) {
    Put("0/Roms/PSP/f", "rom");
    Cover("Roms/PSP\n");
    if (Stopped()) return;
    // So that the daemon hears of it only when the mount has moved.
    EXPECT_TRUE(WhileStopped(DaemonPid(),
                             [&] { EXPECT_EQ(Rename(Storage("Roms"), Storage("Old")), "ok"); }));
    EXPECT_EQ(Read(Storage("Old/PSP/f")), "rom");
    EXPECT_TRUE(WaitUntil([&] { return MountsBelow(Scratch("user")).size() == 1; }));
}

}  // namespace
}  // namespace android::sdcardfs::vts
