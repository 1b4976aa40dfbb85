// SPDX-License-Identifier: Apache-2.0

// sdcard's views, where owners and modes carry the policy.

#include <sys/mman.h>

#include "support/views.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kOwnData[] = "0/Android/data/com.example.game";
constexpr const char* kViews[] = {"default", "read", "write", "full"};

class ViewsTest : public ViewsFixture {
  protected:
    void SetUp() override {
        ViewsFixture::SetUp();
        for (const std::string user : {"0", "10"}) {
            Put(user + "/DCIM/a.jpg", "photo");
            Put(user + "/Android/note", "");
            Put(user + "/Android/data/com.example.game/files/save", "save");
            PutDirectory(user + "/Android/data/not.installed");
            PutDirectory(user + "/Android/obb");
        }
    }

    // What the four views show, in the order of kViews.
    std::string ShownByAll(const std::string& path) const {
        std::string shown;
        for (const char* view : kViews) shown += (shown.empty() ? "" : ", ") + Shown(view, path);
        return shown;
    }
};
INSTANTIATE_TIERS(ViewsTest, EveryTier());

// The values are those that the daemon of Android 8.1 shows. It has no full view.
TEST_P(ViewsTest, ShowSdcardsOwnersAndModes) {
    // Below each user's directory, with the app that owns it. A directory ends with a slash.
    const std::pair<std::string, uid_t> kEntries[] = {
            {"/", kRoot},
            {"/DCIM/", kRoot},
            {"/DCIM/a.jpg", kRoot},
            {"/top.txt", kRoot},
            {"/Android/", kRoot},
            {"/Android/note", kRoot},
            {"/Android/data/", kRoot},
            {"/Android/data/com.example.game/", kGame},
            {"/Android/data/com.example.game/files/", kGame},
            {"/Android/data/com.example.game/files/save", kGame},
            {"/Android/data/not.installed/", kRoot},
            {"/Android/media/", kRoot},
            {"/Android/media/com.example.other/", kOther},
            {"/Android/media/com.example.other/x.ogg", kOther},
            {"/Android/obb/", kRoot},
            {"/DCIM/Android/data/com.example.other/", kRoot},
    };
    for (const std::string user : {"0", "10"}) {
        Put(user + "/top.txt", "");
        Put(user + "/Android/media/com.example.other/x.ogg", "");
        PutDirectory(user + "/DCIM/Android/data/com.example.other");
    }
    StartViews({"-m", "-w"});
    if (Stopped()) return;

    for (const uid_t user : {0, 10}) {
        for (const auto& [entry, app] : kEntries) {
            const std::string path = std::to_string(user) + entry;
            const std::string uid = std::to_string(app == kRoot ? kRoot : InUser(user, app));
            const std::string ids = uid + ":" + std::to_string(InUser(user, kEverybody));
            const bool directory = entry.ends_with('/');
            EXPECT_EQ(Shown("default", path), uid + (directory ? ":1015 771" : ":1015 660"))
                    << path;
            EXPECT_EQ(Shown("read", path), ids + (directory ? " 750" : " 640")) << path;
            EXPECT_EQ(Shown("write", path), ids + (directory ? " 770" : " 660")) << path;
        }
    }
    EXPECT_EQ(ShownByAll(""), "0:1015 711, 0:9997 711, 0:9997 711, 0:9997 711");

    // No class gets a right that the lower file's owner lacks.
    ASSERT_EQ(Outcome(chmod(Lower("0/top.txt").c_str(), 0466)), "ok");
    EXPECT_EQ(ShownByAll("0/top.txt"), "0:1015 440, 0:9997 440, 0:9997 440, 0:9997 440");
}

TEST_P(ViewsTest, FlagsChangeGroupsAndMasks) {
    StartViews({"-m", "-i"});
    if (Stopped()) return;
    EXPECT_EQ(ShownByAll("0/DCIM"), "0:1015 771, 0:9997 750, 0:9997 750, 0:9997 770");
    EXPECT_EQ(ShownByAll("10/DCIM/a.jpg"),
              "0:1001015 660, 0:1009997 640, 0:1009997 640, 0:1009997 660");
    Stop();

    // A volume of one user, first as the primary storage and then as a card.
    Put("Android/obb/com.example.game/main.obb", "");
    Put("autorun.inf", "");
    ASSERT_NO_FATAL_FAILURE(StartViews({"-U", "10", "-w"}));
    EXPECT_EQ(ShownByAll(""), "0:1015 771, 0:1009997 750, 0:1009997 770, 0:1009997 770");
    EXPECT_EQ(Shown("read", kOwnData), "0:1009997 750");
    EXPECT_EQ(Shown("write", "Android/obb/com.example.game"), "1010057:1009997 770");
    Stop();

    ASSERT_NO_FATAL_FAILURE(StartViews({"-U", "0"}));
    EXPECT_EQ(ShownByAll(""), "0:1015 771, 0:9997 755, 0:9997 755, 0:9997 770");
    EXPECT_EQ(ShownByAll("0/DCIM/a.jpg"), "0:1015 660, 0:9997 644, 0:9997 644, 0:9997 660");
    EXPECT_EQ(ShownByAll("Android"), "0:1015 771, 0:9997 750, 0:9997 750, 0:9997 770");
    EXPECT_EQ(ShownByAll("Android/obb/com.example.game/main.obb"),
              "10057:1015 660, 10057:9997 640, 10057:9997 640, 10057:9997 660");
    EXPECT_EQ(Read(In("full", "AUTORUN.INF")), "EACCES");
    EXPECT_PRED2(Contains, List(In("full")), "autorun.inf");

    const As game(kGame, {kEverybody});
    EXPECT_EQ(Write(In("write", "new"), ""), "EACCES");
    EXPECT_EQ(Write(In("write", "Android/obb/com.example.game/new"), ""), "ok");
}

TEST_P(ViewsTest, EnforceWhatTheyShow) {
    StartViews({"-m", "-w"});
    if (Stopped()) return;
    const std::string save = std::string(kOwnData) + "/files/save";
    {
        const As game(kGame, {kEverybody});
        EXPECT_EQ(Write(In("default", save), "new"), "ok");
        EXPECT_EQ(Read(In("default", "0/DCIM/a.jpg")), "EACCES");
        EXPECT_EQ(List(In("default", "0")), "EACCES");
        EXPECT_EQ(Read(In("read", "0/DCIM/a.jpg")), "photo");
        EXPECT_EQ(Unlink(In("read", "0/DCIM/a.jpg")), "EACCES");
        EXPECT_EQ(Write(In("read", "0/DCIM/b.jpg"), "b"), "EACCES");
        EXPECT_EQ(Write(In("write", "0/DCIM/b.jpg"), "b"), "ok");
        EXPECT_EQ(Outcome(chmod(In("write", "0/DCIM/b.jpg").c_str(), 0777)), "EPERM");
        EXPECT_EQ(Stat(In("write", "10/DCIM")), "EACCES");
    }
    const As other(kOther, {kEverybody});
    EXPECT_EQ(Read(In("default", save)), "EACCES");
    EXPECT_EQ(Read(In("read", save)), "new");
}

TEST_P(ViewsTest, AChangeShowsInTheOthersAtOnce) {
    StartViews({"-m", "-w"});
    if (Stopped()) return;
    const std::string moved = std::string(kOwnData) + "/DCIM";
    const unique_fd reader = OpenFd(In("read", "0/DCIM/a.jpg"), O_RDONLY);
    ASSERT_EQ(Read(reader.get()), "photo");
    ASSERT_EQ(Stat(In("read", moved)), "ENOENT");

    ASSERT_EQ(Append(In("write", "0/DCIM/a.jpg"), "graph"), "ok");
    EXPECT_EQ(Read(reader.get()), "photograph");
    ASSERT_EQ(Rename(In("write", "0/DCIM"), In("write", moved)), "ok");
    EXPECT_EQ(List(In("read", "0")), "Android");
    EXPECT_EQ(Shown("read", moved + "/a.jpg"), "10057:9997 640");

    Install("not.installed", 10100);
    ViewStatus();
    EXPECT_EQ(Shown("write", "0/Android/data/not.installed"), "10100:9997 770");
}

TEST_P(ViewsTest, ADirtyMappingDoesNotUndoAWriteThroughAnother) {
    StartViews({"-m", "-w"});
    if (Stopped()) return;
    const unique_fd mapped = OpenFd(In("write", "0/DCIM/a.jpg"), O_RDWR);
    const unique_fd written = OpenFd(In("full", "0/DCIM/a.jpg"), O_RDWR);
    const Mapping mapping(mapped.get(), 5, PROT_READ | PROT_WRITE, MAP_SHARED);
    ASSERT_EQ(mapping.outcome(), "ok");

    mapping.data()[0] = 'P';
    ASSERT_EQ(WriteAt(written.get(), "O", 4), "ok");
    EXPECT_EQ(mapping.Read(), "PhotO");
    EXPECT_EQ(Read(Lower("0/DCIM/a.jpg")), "PhotO");
}

TEST_P(ViewsTest, UsersShareTheirObbDirectory) {
    Put("obb/com.example.game/main.obb", "assets");
    StartViews({"-m", "-w"});
    if (Stopped()) return;
    const std::string obb = "/Android/obb/com.example.game";
    EXPECT_EQ(List(In("read", "10/Android")), "data note obb");
    EXPECT_EQ(Shown("read", "10" + obb), "1010057:1009997 750");
    EXPECT_EQ(Rmdir(In("full", "0/Android/obb")), "EBUSY");
    EXPECT_EQ(Rename(In("full", "0/DCIM"), In("full", "0/Android/obb")), "EBUSY");

    const As game(kGame);
    const unique_fd held = OpenFd(In("default", "0" + obb), O_RDONLY);
    ASSERT_EQ(Rename(In("default", "0" + obb + "/main.obb"), In("default", "0" + obb + "/b")),
              "ok");
    EXPECT_EQ(Outcome(mkdirat(held.get(), "made", 0775)), "ok");
    const As twin(InUser(10, kGame));
    EXPECT_EQ(Read(In("default", "10" + obb + "/b")), "assets");
    EXPECT_EQ(List(In("default", "10" + obb)), "b made");
}

TEST_P(ViewsTest, UnsharedObbMarkersAndReservedNames) {
    PutDirectory("11/Android");
    StartViews({"-m", "-w", "-o"});
    if (Stopped()) return;
    ASSERT_EQ(Write(In("write", "0/Android/obb/mine"), ""), "ok");
    EXPECT_EQ(List(In("write", "10/Android/obb")), "");

    for (const std::string name : {"data", "obb"}) {
        ASSERT_EQ(Mkdir(In("write", "11/Android/" + name)), "ok");
        EXPECT_EQ(List(Lower("11/Android/" + name)), ".nomedia");
    }
    for (const std::string name : {"autorun.inf", ".android_secure", "ANDROID_SECURE"}) {
        EXPECT_EQ(Mkdir(In("full", "0/" + name)), "EACCES");
        EXPECT_EQ(Mkdir(In("full", "0/DCIM/" + name)), "ok");
    }
}

using KernelViewsTest = ViewsTest;
INSTANTIATE_TIERS(KernelViewsTest, KernelTier());

TEST_P(KernelViewsTest, WarmCallsNeedNoDaemon) {
    StartViews(EmulatedFlags());
    if (Stopped()) return;
    const auto use_every_view = [this] {
        const As game(kGame, {kEverybody});
        for (const char* view : kViews) {
            const std::string files = In(view, kOwnData) + "/files";
            EXPECT_EQ(List(files), "save") << view;
            EXPECT_EQ(Read(files + "/save"), "save") << view;
            EXPECT_EQ(StatOf(files + "/save").st_uid, kGame) << view;
            EXPECT_EQ(Stat(files + "/missing"), "ENOENT") << view;
        }
        EXPECT_EQ(Open(In("read", "0/DCIM/a.jpg"), O_WRONLY), "EACCES");
    };
    use_every_view();
    EXPECT_TRUE(WhileStopped(std::stoi(ViewStatus()["pid"]), use_every_view));
}

}  // namespace
}  // namespace android::sdcardfs::vts
