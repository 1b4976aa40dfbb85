// SPDX-License-Identifier: Apache-2.0

// What CTS asks of the file system, where no other file has it. docs/cts.md has the whole map.

#include <sys/inotify.h>

#include <android-base/file.h>

#include "support/observer.h"
#include "support/views.h"

namespace android::sdcardfs::vts {
namespace {

// What the caller can do in a directory: "rw", "r" or "-".
std::string Reach(const std::string& directory) {
    const bool reads = Open(directory, O_RDONLY | O_DIRECTORY) == "ok";
    const std::string probe = directory + "/probe";
    if (Write(probe, "data") != "ok") return reads ? "r" : "-";
    EXPECT_EQ(Read(probe), "data");
    EXPECT_EQ(Unlink(probe), "ok");
    return reads ? "rw" : "w";
}

// Moves a file from shared storage through each of a package's directories and back.
void ExpectDataToSurviveMoves(const std::string& storage, const std::string& package) {
    std::string from = storage + "/Download/moved";
    ASSERT_EQ(Write(from, "data"), "ok");
    for (const std::string& directory : {"Android/data/" + package, "Android/obb/" + package,
                                         "Android/media/" + package, std::string("Download")}) {
        const std::string to = storage + "/" + directory + "/moved";
        ASSERT_EQ(Rename(from, to), "ok") << to;
        EXPECT_EQ(Stat(from), "ENOENT");
        EXPECT_EQ(Read(to), "data");
        from = to;
    }
}

class CtsViewsTest : public ViewsFixture {
  protected:
    void SetUp() override {
        ViewsFixture::SetUp();
        if (Stopped()) return;
        for (const std::string user : {"0", "10"}) {
            Put(user + "/Download/f", "data");
            for (const char* kind : {"data", "obb", "media"}) {
                PutDirectory(user + "/Android/" + kind + "/com.example.game");
            }
        }
        StartViews(EmulatedFlags());
    }
};
INSTANTIATE_TIERS(CtsViewsTest, EveryTier());

TEST_P(CtsViewsTest, EachViewReachesWhatItsPermissionAllows) {
    const char* const kTable[][4] = {
            // The default, read and write views
            {"", "-", "-", "-"},
            {"0", "-", "r", "rw"},
            {"0/Download", "-", "r", "rw"},
            {"0/Android/data", "-", "r", "rw"},
            {"0/Android/data/com.example.game", "rw", "rw", "rw"},
            {"0/Android/obb/com.example.game", "rw", "rw", "rw"},
            {"0/Android/media/com.example.game", "rw", "rw", "rw"},
            {"10", "-", "-", "-"},
            {"10/Android/data/com.example.game", "-", "-", "-"},
    };
    {
        const As game(kGame, {kEverybody});
        for (const auto& [path, in_default, in_read, in_write] : kTable) {
            EXPECT_EQ(Reach(In("default", path)), in_default) << path;
            EXPECT_EQ(Reach(In("read", path)), in_read) << path;
            EXPECT_EQ(Reach(In("write", path)), in_write) << path;
        }
    }
    const As shell(kShell, {kSdcardRw});
    EXPECT_EQ(Reach(In("default", "0")), "rw");
    for (const char* view : {"default", "read", "write", "full"}) {
        EXPECT_EQ(Reach(In(view, "10")), "-") << view;
        EXPECT_EQ(Read(In(view, "10/Download/f")), "EACCES") << view;
    }
}

TEST_P(CtsViewsTest, GiftsAndMovesChangeWhoMayWrite) {
    constexpr uid_t kLate = 10100;
    const std::string gift = "0/Android/data/com.example.late/gift";
    const auto open_as = [this](uid_t uid, const char* view, const std::string& path) {
        const As app(uid, {kEverybody});
        return Open(In(view, path), O_RDWR);
    };
    {
        const As writer(kWriter, {kEverybody});
        ASSERT_EQ(Mkdir(In("write", base::Dirname(gift))), "ok");
        ASSERT_EQ(Write(In("write", gift), "data"), "ok");
    }
    EXPECT_EQ(open_as(kLate, "default", gift), "EACCES");
    Install("com.example.late", kLate);
    ViewStatus();
    EXPECT_EQ(open_as(kLate, "default", gift), "ok");
    EXPECT_EQ(open_as(kGame, "read", gift), "EACCES");

    const std::string moved = "0/Android/data/com.example.game/late";
    ASSERT_EQ(Rename(In("write", base::Dirname(gift)), In("write", moved)), "ok");
    EXPECT_EQ(open_as(kGame, "read", moved + "/gift"), "ok");
    EXPECT_EQ(open_as(kLate, "read", moved + "/gift"), "EACCES");

    const As game(kGame, {kEverybody});
    ExpectDataToSurviveMoves(In("write", "0"), "com.example.game");
    // Without the gate the kernel keeps explicit times for the owner, as it does under sdcard.
    const bool gated = tier() == "bpf";
    EXPECT_EQ(SetTimes(In("write", moved + "/gift"), {12345, 0}), "ok");
    EXPECT_EQ(SetTimes(In("write", "0/Download/f"), {12345, 0}), gated ? "ok" : "EPERM");
    EXPECT_EQ(StatOf(In("read", "0/Download/f")).st_mtim.tv_sec == 12345, gated);
}

class CtsTest : public TierTest {
  protected:
    void Prepare() override {
        for (const char* kind : {"data", "obb", "media"}) {
            PutDirectory(std::string("0/Android/") + kind + "/com.example.writer");
        }
        PutDirectory("10/Android/obb/com.example.writer");
    }
};
INSTANTIATE_TIERS(CtsTest, EveryTier());

TEST_P(CtsTest, AppsReachTheirOwnUserUnderAnySpelling) {
    const As app(kWriter);
    ExpectDataToSurviveMoves(Mounted("0"), "com.example.writer");
    for (const std::string path : {"ANDROID/DATA", "ANDROID/OBB"}) {
        EXPECT_EQ(StatOf(Mounted("0/" + path + "/com.example.writer")).st_dev,
                  StatOf(Mounted("0")).st_dev);
    }
    for (int user = 1; user < 128; user++) {
        EXPECT_EQ(Stat(Mounted(std::to_string(user))), "EACCES") << user;
    }
}

TEST_P(CtsTest, InstallerLeavesAnObbForOneUserUntilItIsRevoked) {
    const std::string obb = "/Android/obb/com.example.writer/main.obb";
    const auto write_as_other = [this](const std::string& path) {
        const As app(kOther);
        return Write(Mounted(path), "gift");
    };
    Grant(kOther, "installer");
    EXPECT_EQ(write_as_other("0" + obb), "ok");
    EXPECT_EQ(write_as_other("0/Android/data/com.example.writer/gift"), "ENOENT");
    EXPECT_EQ(ReadAs(kWriter, "0" + obb), "gift");
    EXPECT_EQ(ReadAs(InUser(10, kWriter), "10" + obb), "ENOENT");
    Grant(kOther, "write");
    EXPECT_EQ(write_as_other("0" + obb), "ENOENT");
}

TEST_P(CtsTest, ObserversHearEachChange) {
    const std::string directory = "0/Android/data/com.example.writer/files";
    Put(directory + "/f", "old");
    // MediaProvider watches there, and so does any watcher on a kernel with FUSE_CANONICAL_PATH.
    Observer lower(Lower(directory));
    const As app(kWriter);
    const std::string path = Mounted(directory);
    Observer upper(path);
    const auto expect = [&](const std::string& outcome, const std::vector<uint32_t>& masks) {
        ASSERT_EQ(outcome, "ok");
        EXPECT_TRUE(upper.Hears(masks)) << "through the mount, mask " << masks.front();
        EXPECT_TRUE(lower.Hears(masks)) << "in the lower tree, mask " << masks.front();
    };
    // Whether O_TRUNC's event comes before or after IN_OPEN depends on the kernel's version.
    expect(Write(path + "/f", "new"), {IN_OPEN, IN_MODIFY, IN_CLOSE_WRITE});
    expect(Append(path + "/f", "er"), {IN_OPEN, IN_MODIFY, IN_CLOSE_WRITE});
    expect(Open(path + "/g", O_WRONLY | O_CREAT | O_EXCL), {IN_CREATE, IN_OPEN, IN_CLOSE_WRITE});
    expect(Rename(path + "/g", path + "/f"), {IN_MOVED_FROM, IN_MOVED_TO});
    expect(Unlink(path + "/f"), {IN_DELETE});
    expect(Rmdir(path), {IN_DELETE_SELF, IN_IGNORED});
}

}  // namespace
}  // namespace android::sdcardfs::vts
