// SPDX-License-Identifier: Apache-2.0

// Covers among Android's mounts. The scratch directory stands for the shared /mnt, a second daemon
// for MediaProvider's mount at user/0/emulated, and each app has a slave namespace in which
// user/0 is bound recursively at storage.

#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <android-base/parseint.h>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

// Calls `body` on a thread that is free to change its mount namespace.
void OnOwnThread(const std::function<void()>& body) {
    InParallel(1, [&](int) {
        ASSERT_EQ(Outcome(unshare(CLONE_FS)), "ok");
        body();
    });
}

class CoversTest : public TierTest {
  protected:
    void SetUp() override {
        TierTest::SetUp();
        if (Stopped()) return;
        // TierTest::SetUp() has shown that the kernel offers this tier.
        Stop();
        Put("0/Roms/f", "rom");
        for (const char* dir : {"user", "user/0", "user/0/emulated", "storage"}) {
            ASSERT_EQ(Mkdir(Scratch(dir)), "ok");
        }
        const std::string mnt = Scratch();
        ASSERT_EQ(Outcome(mount(mnt.c_str(), mnt.c_str(), nullptr, MS_BIND, nullptr)), "ok");
        ASSERT_EQ(Outcome(mount(nullptr, mnt.c_str(), nullptr, MS_SHARED, nullptr)), "ok");
        ASSERT_EQ(Append(Scratch("grants"), "com.example.game read Roms\n"), "ok");
        early_app_ = ForkApp();

        // The parent lets all but one app do anything, so other refusals are the cover's.
        ASSERT_EQ(Write(Scratch("parent-grants"), "com.example.reader none\n"), "ok");
        const Finished parent = Launch(
                DaemonArguments({"--mount=" + Scratch("user/0/emulated"), "--accel=none",
                                 "--grants=" + Scratch("parent-grants"), "--default-grant=full"}));
        ASSERT_EQ(parent.status, 0) << parent.err;
    }

    void TearDown() override {
        early_app_.reset();
        TierTest::TearDown();
    }

    Finished LaunchCovers(const std::string& folders) {
        EXPECT_EQ(Write(Scratch("covers"), folders), "ok");
        return Launch(DaemonArguments({"--accel=" + tier(), "--covers=" + Scratch("covers"),
                                       "--cover-root=" + Scratch("user/0/emulated/0")}));
    }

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
    PutShared("f", "download");
    ASSERT_EQ(ReadInApp(early_app_, kOther, "Roms/f"), "rom");
    const Finished launch = LaunchCovers("# games\nRoms\nAndroid/obb\n");
    ASSERT_EQ(launch.status, 0) << launch.err;
    const unique_fd late_app = ForkApp();

    ExpectCovered(early_app_);
    ExpectCovered(late_app);
    EXPECT_EQ(ReadInApp(late_app, kOther, "Download/f"), "download");
    EXPECT_EQ(Stat(Lower("0/Android/obb")), "ok");
    Put("0/Android/obb/com.example.game/f", "obb");
    EXPECT_EQ(ReadInApp(late_app, kGame, "Android/obb/com.example.game/f"), "obb");
    EXPECT_EQ(ReadInApp(late_app, kOther, "Android/obb/com.example.game/f"), "ENOENT");
    Fields status = Status();
    EXPECT_EQ(status["covers"], "2");
    EXPECT_EQ(status["covers_restored"], "0");

    // The parent's refusal invalidates its entry, which detaches the cover in every namespace.
    EXPECT_TRUE(WhileStopped(DaemonPid(), [&] {
        EXPECT_EQ(ReadInApp(late_app, kReader, "Roms"), "EACCES");
        EXPECT_EQ(ReadInApp(early_app_, kOther, "Roms/f"), "rom");
    }));
    ASSERT_TRUE(WaitUntil([&] { return MountsBelow(Scratch("user")).size() == 3; }));
    ExpectCovered(early_app_);
    ExpectCovered(late_app);
    status = Status();
    EXPECT_EQ(status["covers"], "2");
    EXPECT_EQ(status["covers_restored"], "1");

    UnmountOurs();
    EXPECT_EQ(ReadInApp(early_app_, kOther, "Roms/f"), "rom");
    EXPECT_EQ(ReadInApp(late_app, kOther, "Roms/f"), "rom");
    EXPECT_EQ(Outcome(umount(Scratch("user/0/emulated").c_str())), "ok");
}

using CoverListTest = CoversTest;
INSTANTIATE_TIERS(CoverListTest, AnyTier());

TEST_P(CoverListTest, DotCoversAllOfTheUsersStorage) {
    PutShared("f", "download");
    const Finished launch = LaunchCovers(".\n");
    ASSERT_EQ(launch.status, 0) << launch.err;
    ExpectCovered(early_app_);
    EXPECT_EQ(ReadInApp(early_app_, kOther, "Download/f"), "EACCES");
    UnmountOurs();
}

TEST_P(CoverListTest, FailureLeavesOnlyTheStockMount) {
    Put("0/File", "");
    const size_t mounts = MountsBelow(Scratch()).size();
    const std::pair<const char*, const char*> mistakes[] = {
            {"Roms\n\ndcim/Camera\n", "line 3"},
            {"../10\n", "line 1"},
            {"Roms\nRoms/snes\n", "line 2"},
            // This one fails after a cover is in place.
            {"Roms\nFile/below\n", "File/below"},
    };
    for (const auto& [folders, reason] : mistakes) {
        const Finished launch = LaunchCovers(folders);
        EXPECT_EQ(launch.status, 1);
        EXPECT_PRED2(Contains, launch.err, reason);
        EXPECT_EQ(MountsBelow(Scratch()).size(), mounts) << folders;
    }
    EXPECT_EQ(ReadInApp(early_app_, kOther, "Roms/f"), "rom");
}

}  // namespace
}  // namespace android::sdcardfs::vts
