// SPDX-License-Identifier: Apache-2.0

// vold's hook with the real daemon. A bind mount of the volume stands for MediaProvider's.

#include "SdcardfsExt.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <filesystem>
#include <thread>
#include <vector>

#include <android-base/file.h>
#include <android-base/properties.h>
#include <android-base/strings.h>
#include <android-base/unique_fd.h>
#include <gtest/gtest.h>

namespace android::vold {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

constexpr char kAccelProperty[] = "persist.sys.sdcardfs_ext.accel";
constexpr char kRemoteProperty[] = "persist.device_config.storage_native_boot.sdcardfs_ext_accel";

std::string Read(const std::string& path) {
    std::string text;
    base::ReadFileToString(path, &text);
    return text;
}

std::string Mounts() {
    std::string table = Read("/proc/self/mounts");
    EXPECT_NE(table, "");
    return table;
}

void Write(const std::string& path, const std::string& text) {
    ASSERT_TRUE(base::WriteStringToFile(text, path)) << path;
}

bool IsCovered(const std::string& path) {
    struct statfs st = {};
    return statfs(path.c_str(), &st) == 0 && st.f_type == FUSE_SUPER_MAGIC;
}

bool Eventually(const std::function<bool()>& condition) {
    for (int tries = 0; tries < 600; tries++) {
        if (condition()) return true;
        std::this_thread::sleep_for(100ms);
    }
    return false;
}

class VoldHookTest : public testing::Test {
  protected:
    void SetUp() override {
        ASSERT_EQ(unshare(CLONE_NEWNS), 0) << "needs root";
        ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
        ASSERT_EQ(mount("tmpfs", dir_.path, "tmpfs", 0, "mode=0755"), 0);
        fs::create_directories(top_ + "/mnt/sdcardfs_ext");
        fs::copy(SHIPPED_ETC_DIR, config_.etcDir);
        Write(top_ + "/packages.list", "");
        SetDaemon("exec sdcardfs-ext --packages-list=" + top_ +
                  "/packages.list --state-dir=" + top_ + "/state \"$@\"");
    }

    void TearDown() override {
        base::SetProperty(kAccelProperty, "");
        base::SetProperty(kRemoteProperty, "");
        umount2(dir_.path, MNT_DETACH);
    }

    void SetDaemon(const std::string& script) const {
        Write(config_.daemon, "#!/bin/sh\n" + script + "\n");
        ASSERT_EQ(chmod(config_.daemon.c_str(), 0755), 0);
    }

    // As vold's doMount() leaves a volume, for user 10.
    SdcardfsExt Mount(const std::string& label, bool emulated) {
        fs::create_directories(lower_);
        EXPECT_EQ(mount("tmpfs", lower_.c_str(), "tmpfs", 0, "mode=0777"), 0);
        if (emulated) fs::create_directories(lower_ + "/10");
        for (const char* view : {"/mnt/user/10/", "/mnt/pass_through/10/"}) {
            binds_.push_back(top_ + view + label);
            fs::create_directories(binds_.back());
            EXPECT_EQ(mount(lower_.c_str(), binds_.back().c_str(), nullptr, MS_BIND, nullptr), 0);
            EXPECT_EQ(mount(nullptr, binds_.back().c_str(), nullptr, MS_PRIVATE, nullptr), 0);
        }
        stock_mounts_ = Mounts();
        return {{"/storage/" + label, lower_, 10, emulated}, config_};
    }

    // vold's next steps, which cost it up to 20 s each if they fail.
    void ExpectStockUnmountWorks() const {
        EXPECT_EQ(Mounts(), stock_mounts_);
        for (const std::string& bind : binds_) EXPECT_EQ(umount(bind.c_str()), 0) << bind;
        // An exiting process drops its lock and its other files in no set order.
        EXPECT_TRUE(Eventually([&] { return umount(lower_.c_str()) == 0; })) << strerror(errno);
    }

    static void NoKilling(const std::string& path) { ADD_FAILURE() << "killed users of " << path; }

    TemporaryDir dir_;
    const std::string top_ = dir_.path;
    const std::string lower_ = top_ + "/lower";
    const std::string games_ = top_ + "/mnt/user/10/emulated/10/Games";
    SdcardfsExt::Config config_ = {top_ + "/daemon", top_ + "/etc", top_ + "/mnt", 120s, 120s};
    std::vector<std::string> binds_;
    std::string stock_mounts_;
};

TEST_F(VoldHookTest, CoversTheShippedFoldersOfAnEmulatedVolumeUntilItStops) {
    const SdcardfsExt hook = Mount("emulated", true);
    ASSERT_TRUE(hook.start());
    EXPECT_TRUE(IsCovered(games_));
    Write(games_ + "/save", "level 3");
    EXPECT_EQ(Read(lower_ + "/10/Games/save"), "level 3");

    std::string killed;
    hook.stop([&](const std::string& path) {
        killed = path;
        EXPECT_TRUE(IsCovered(games_)) << "open files can no longer be found by their paths";
    });
    EXPECT_EQ(killed, "/storage/emulated/10");
    EXPECT_TRUE(fs::is_empty(top_ + "/mnt/sdcardfs_ext/10"));
    ExpectStockUnmountWorks();
}

TEST_F(VoldHookTest, CoversTheShippedFoldersOfARemovableVolume) {
    const SdcardfsExt hook = Mount("public:179,1", false);
    ASSERT_TRUE(hook.start());
    EXPECT_TRUE(IsCovered(binds_[0] + "/Android/obb"));
    EXPECT_FALSE(fs::exists(lower_ + "/Games"));

    std::string killed;
    hook.stop([&](const std::string& path) { killed = path; });
    EXPECT_EQ(killed, "/storage/public:179,1");
    ExpectStockUnmountWorks();
}

TEST_F(VoldHookTest, StopWaitsForTheLockThatTheDaemonHolds) {
    const std::string mount_point = top_ + "/mnt/sdcardfs_ext/10/emulated";
    fs::create_directories(mount_point);
    const base::unique_fd dir(open(mount_point.c_str(), O_RDONLY | O_CLOEXEC));
    const SdcardfsExt hook = Mount("emulated", true);
    ASSERT_TRUE(hook.start());
    // An answer shows that the daemon is past its start.
    Write(games_ + "/save", "");
    EXPECT_EQ(flock(dir.get(), LOCK_EX | LOCK_NB), -1);

    hook.stop([](const std::string&) {});
    EXPECT_EQ(flock(dir.get(), LOCK_EX | LOCK_NB), 0);
}

TEST_F(VoldHookTest, RemovesMountsThatNoDaemonLooksAfter) {
    // The name has to be unescaped from the mount table.
    const std::string cover = "'" + top_ + "/mnt/user/10/emulated/10/My Games'";
    SetDaemon("mkdir " + cover + " && mount -t tmpfs sdcardfs-ext:dead " + cover + " && exit 3");
    EXPECT_FALSE(Mount("emulated", true).start());
    EXPECT_TRUE(fs::exists(lower_ + "/10/My Games"));
    ExpectStockUnmountWorks();
}

TEST_F(VoldHookTest, AMistakeInTheFolderListLeavesTheStockMount) {
    Write(config_.etcDir + "/covers", "Games\nDCIM\n");
    const SdcardfsExt hook = Mount("emulated", true);
    EXPECT_FALSE(hook.start());
    EXPECT_EQ(Mounts(), stock_mounts_);
    hook.stop(NoKilling);
    ExpectStockUnmountWorks();
}

TEST_F(VoldHookTest, AMissingDaemonLeavesTheStockMount) {
    fs::remove(config_.daemon);
    EXPECT_FALSE(Mount("emulated", true).start());
    ExpectStockUnmountWorks();
}

TEST_F(VoldHookTest, AStartThatHangsIsKilledWithItsChildren) {
    SetDaemon("sleep 9999 & echo $! >" + top_ + "/child; wait");
    config_.startLimit = 5s;
    EXPECT_FALSE(Mount("emulated", true).start());

    const std::string child = base::Trim(Read(top_ + "/child"));
    ASSERT_NE(child, "");
    EXPECT_TRUE(Eventually([&] { return Read("/proc/" + child + "/cmdline").empty(); }));
    ExpectStockUnmountWorks();
}

TEST_F(VoldHookTest, StartsNothingWhenTurnedOffOrGivenNoFolders) {
    SetDaemon("touch " + top_ + "/started");
    const SdcardfsExt hook = Mount("emulated", true);
    base::SetProperty(kAccelProperty, "off");
    EXPECT_FALSE(hook.start());

    base::SetProperty(kAccelProperty, "");
    base::SetProperty(kRemoteProperty, "off");
    EXPECT_FALSE(hook.start());

    base::SetProperty(kAccelProperty, "none");
    Write(config_.etcDir + "/covers", " \n#Games\n");
    EXPECT_FALSE(hook.start());
    EXPECT_FALSE(fs::exists(top_ + "/started"));

    Write(config_.etcDir + "/covers", "Games");
    EXPECT_TRUE(hook.start());
    EXPECT_TRUE(fs::exists(top_ + "/started"));
}

TEST_F(VoldHookTest, AHiddenVolumeOfTheSameNameLeavesTheVisibleOneAlone) {
    const SdcardfsExt visible = Mount("emulated", true);
    fs::create_directories(top_ + "/hidden/10");
    const SdcardfsExt hidden({"/storage/emulated", top_ + "/hidden", 10, true}, config_);
    EXPECT_FALSE(hidden.start());

    ASSERT_TRUE(visible.start());
    hidden.stop(NoKilling);
    EXPECT_TRUE(IsCovered(games_));
    visible.stop([](const std::string&) {});
    ExpectStockUnmountWorks();
}

}  // namespace
}  // namespace android::vold
