// SPDX-License-Identifier: Apache-2.0

// What only Android's kernels have: the hook that puts inotify watches on the lower file, which
// every open calls too, and the older passthrough.

#include <sys/mman.h>
#include <sys/mount.h>

#include <optional>

#include "support/fixture.h"
#include "support/observer.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kHome[] = "0/Android/obb/com.example.game";
constexpr char kObb[] = "0/Android/obb/com.example.game/main.obb";
constexpr char kPatch[] = "0/Android/obb/com.example.game/patch.obb";

class AndroidKernelTest : public TierTest {
  protected:
    void Prepare() override { Put(kObb, "data"); }
};
INSTANTIATE_TIERS(AndroidKernelTest, EveryTierAndLower());

TEST_P(AndroidKernelTest, WatchOnADirectoryHearsChangesMadeAnywhere) {
    const As game(kGame);
    Observer observer(Mounted(kHome));
    ASSERT_EQ(Write(Mounted(kPatch), "new"), "ok");
    EXPECT_TRUE(observer.Hears({IN_CREATE, IN_MODIFY, IN_CLOSE_WRITE}));
    ASSERT_EQ(Unlink(Mounted("0/android/OBB/com.example.game/Patch.obb")), "ok");
    EXPECT_TRUE(observer.Hears({IN_DELETE})) << "by another spelling";

    const As root(kRoot);
    ASSERT_EQ(Rename(Lower(kObb), Lower(kPatch)), "ok");
    EXPECT_TRUE(observer.Hears({IN_MOVED_FROM, IN_MOVED_TO})) << "in the lower tree";
}

TEST_P(AndroidKernelTest, WatchOnAFileHearsChangesMadeAnywhere) {
    const As game(kGame);
    Observer observer(Mounted(kHome) + "/MAIN.obb");
    ASSERT_EQ(Append(Mounted(kObb), "more"), "ok");
    EXPECT_TRUE(observer.Hears({IN_OPEN, IN_MODIFY, IN_CLOSE_WRITE}));

    const As root(kRoot);
    ASSERT_EQ(Rename(Lower(kObb), Lower(kPatch)), "ok");
    EXPECT_TRUE(observer.Hears({IN_MOVE_SELF}));
}

TEST_P(AndroidKernelTest, WatchingNeedsTheRightToRead) {
    const As game(kGame);
    const unique_fd dir = OpenFd(Mounted(kHome), O_PATH);
    const unique_fd file = OpenFd(Mounted(kObb), O_PATH);
    for (const int fd : {dir.get(), file.get()}) {
        const std::string held = "/proc/self/fd/" + std::to_string(fd);
        EXPECT_EQ(Watch(held), "ok");
        const As other(kWriter);
        EXPECT_EQ(Watch(held), "ENOENT");
    }
    // These it may pass through, but not list.
    EXPECT_EQ(Watch(Mounted("0")), "EACCES");
    EXPECT_EQ(Watch(Mounted("0/Android/obb")), "EACCES");
}

// The mount stands for a link that an app puts on the way just after the daemon's check.
TEST_P(AndroidKernelTest, WatchIsOnTheCheckedFileWhereverItsLowerPathLeads) {
    const unique_fd file = OpenFd(Lower(kObb), O_RDONLY);
    ASSERT_EQ(Mkdir(Scratch("elsewhere")), "ok");
    ASSERT_EQ(Outcome(mount(Scratch("elsewhere").c_str(), Lower().c_str(), "", MS_BIND, nullptr)),
              "ok");
    Put(kObb, "another");

    Observer of_directory(Mounted(kHome));
    Observer of_file(Mounted(kObb));
    ASSERT_EQ(Outcome(futimens(file.get(), nullptr)), "ok");
    EXPECT_TRUE(of_directory.Hears({IN_ATTRIB}));
    EXPECT_TRUE(of_file.Hears({IN_ATTRIB}));
}

using AndroidKernelDataTest = AndroidKernelTest;
INSTANTIATE_TIERS(AndroidKernelDataTest,
                  std::vector<Config>({{"bpf", true}, {"passthrough", true}}));

TEST_P(AndroidKernelDataTest, OpenedAndCreatedFilesNeedNoDaemon) {
    const pid_t daemon = DaemonPid();
    for (const char* name : {kObb, kPatch}) {
        SCOPED_TRACE(name);
        const As game(kGame);
        const unique_fd fd = OpenFd(Mounted(name), O_RDWR | O_CREAT);
        // A mount's first write may ask for an extended attribute.
        ASSERT_EQ(WriteAt(fd.get(), "data", 0), "ok");
        EXPECT_TRUE(WhileStopped(daemon, [&] {
            const As owner(kGame);
            EXPECT_EQ(WriteAt(fd.get(), "base", 4), "ok");
            EXPECT_EQ(Read(fd.get()), "database");
            EXPECT_EQ(Mapping(fd.get(), 8, PROT_READ, MAP_SHARED).Read(), "database");
        })) << "a call waited for the daemon";
    }
}

using AndroidKernelLaunchTest = AndroidKernelTest;
INSTANTIATE_TIERS(AndroidKernelLaunchTest, std::vector<Config>({{"bpf", true}, {"bpf", false}}));

using AndroidKernelGateTest = AndroidKernelTest;
INSTANTIATE_TIERS(AndroidKernelGateTest, KernelTier());

// The rename removes the node through which the watch was added, and not its lower directory.
TEST_P(AndroidKernelGateTest, NoWatchEscapesARevocationByARespelling) {
    PutDirectory("0/Download/DIR");
    std::optional<Observer> observer;
    {
        const As app(kWriter);
        observer.emplace(Shared("dir"));
        ASSERT_EQ(Rename(Shared("DIR"), Shared("dir")), "ok");
    }
    Grant(kWriter, "none");
    EXPECT_TRUE(observer->Hears({IN_IGNORED}));
}

TEST_P(AndroidKernelLaunchTest, WarmLaunchAndWatchesNeedNoDaemon) {
    const auto launch = [&] {
        const As game(kGame);
        EXPECT_EQ(List(Mounted(kHome)), "main.obb");
        EXPECT_EQ(Stat(Mounted(kPatch)), "ENOENT");
        EXPECT_EQ(StatOf(Mounted(kObb)).st_size, 4);
        EXPECT_EQ(Read(Mounted(kObb)), "data");
    };
    launch();

    EXPECT_TRUE(WhileStopped(DaemonPid(), [&] {
        launch();
        const As game(kGame);
        EXPECT_EQ(Watch(Mounted("0/Android/obb")), "EACCES");
        Observer observer(Mounted(kHome));
        EXPECT_EQ(Append(Mounted(kObb), "more"), "ok");
        EXPECT_TRUE(observer.Hears({IN_OPEN, IN_MODIFY, IN_CLOSE_WRITE}));
        Put(kPatch, "new");
        EXPECT_TRUE(observer.Hears({IN_CREATE}));
    })) << "a call waited for the daemon";
}

}  // namespace
}  // namespace android::sdcardfs::vts
