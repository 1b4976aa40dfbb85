// SPDX-License-Identifier: Apache-2.0

// sdcard's views, where owners and modes carry the policy.

#include <sys/mman.h>

#include <android-base/stringprintf.h>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

constexpr gid_t kEverybody = 9997;
constexpr char kOwnData[] = "0/Android/data/com.example.game";

class ViewsTest : public VolumeTest, public testing::WithParamInterface<Config> {
  protected:
    void SetUp() override {
        if (GetParam().casefolded && !Casefold()) GTEST_SKIP() << "no casefolding in /data";
        for (const std::string user : {"0", "10"}) {
            Put(user + "/DCIM/a.jpg", "photo");
            Put(user + "/Android/note", "");
            Put(user + "/Android/data/com.example.game/files/save", "save");
            PutDirectory(user + "/Android/data/not.installed");
            PutDirectory(user + "/Android/obb");
            PutDirectory(user + "/DCIM/Android/data/com.example.game");
        }
    }

    void StartViews(const Arguments& flags) {
        Arguments arguments = DaemonArguments(flags);
        std::erase_if(arguments, [](const std::string& a) { return a.starts_with("--mount"); });
        label_ = arguments.back();
        arguments.push_back("--runtime-root=" + Scratch("runtime"));
        arguments.push_back("--accel=" + GetParam().tier);
        CheckStarted(Launch(arguments), GetParam().tier);
    }

    std::string In(const std::string& view, const std::string& path) const {
        return Scratch("runtime/" + view + "/" + label_ + "/" + path);
    }

    std::string Shown(const std::string& view, const std::string& path) const {
        const struct stat st = StatOf(In(view, path));
        return base::StringPrintf("%u:%u %o", st.st_uid, st.st_gid, st.st_mode & 07777);
    }

    std::string label_;
};
INSTANTIATE_TIERS(ViewsTest, EveryTier());

// The values are those that the daemon of Android 8.1 shows.
TEST_P(ViewsTest, ShowSdcardsOwnersAndModes) {
    StartViews({"-w"});
    if (Stopped()) return;

    const char* const kTable[][4] = {
            {"0", "0:1015 771", "0:9997 750", "0:9997 770"},
            {"0/DCIM/a.jpg", "0:1015 660", "0:9997 640", "0:9997 660"},
            {"0/Android/note", "0:1015 660", "0:9997 640", "0:9997 660"},
            {"0/Android/obb", "0:1015 771", "0:9997 750", "0:9997 770"},
            {"0/Android/data/not.installed", "0:1015 771", "0:9997 750", "0:9997 770"},
            {"0/DCIM/Android/data/com.example.game", "0:1015 771", "0:9997 750", "0:9997 770"},
            {kOwnData, "10057:1015 771", "10057:9997 750", "10057:9997 770"},
            {"10/Android/data/com.example.game/files/save", "1010057:1015 660",
             "1010057:1009997 640", "1010057:1009997 660"},
    };
    for (const auto& [path, in_default, in_read, in_write] : kTable) {
        EXPECT_EQ(Shown("default", path), in_default) << path;
        EXPECT_EQ(Shown("read", path), in_read) << path;
        EXPECT_EQ(Shown("write", path), in_write) << path;
        EXPECT_EQ(Shown("full", path), in_write) << path;
    }
    EXPECT_EQ(Shown("read", ""), "0:9997 711");
}

TEST_P(ViewsTest, EnforceWhatTheyShow) {
    StartViews({"-w"});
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
    StartViews({"-w"});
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
    ASSERT_EQ(RunProgram({"sdcardctl", "status", In("read", "")}).status, 0);
    EXPECT_EQ(Shown("write", "0/Android/data/not.installed"), "10100:9997 770");
}

TEST_P(ViewsTest, ADirtyMappingDoesNotUndoAWriteThroughAnother) {
    StartViews({"-w"});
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
    StartViews({"-w"});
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
    StartViews({"-w", "-o"});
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

}  // namespace
}  // namespace android::sdcardfs::vts
