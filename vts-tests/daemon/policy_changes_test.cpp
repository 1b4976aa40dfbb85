// SPDX-License-Identifier: Apache-2.0

// Moves, installs and uninstalls change verdicts at once, and apps learn nothing from them.

#include <linux/fs.h>
#include <linux/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include <android-base/strings.h>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kPublic[] = "0/Download/tree";
constexpr char kPrivate[] = "0/Android/data/com.example.game/tree";

class MovesTest : public TierTest {
  protected:
    void Prepare() override {
        Put(std::string(kPublic) + "/deep/f", "data");
        PutDirectory("0/Android/data/com.example.game");
    }

    static std::string ReadBelow(uid_t uid, const unique_fd& dir) {
        const As caller(uid);
        return ReadAt(dir.get(), "f");
    }
};
INSTANTIATE_TIERS(MovesTest, EveryTier());

TEST_P(MovesTest, MoveThroughTheMountReachesHeldDirectories) {
    const unique_fd deep = OpenFd(Mounted(kPublic) + "/deep", O_PATH);
    for (int round = 0; round < 2; round++) {
        EXPECT_EQ(ReadBelow(kWriter, deep), "data");
        EXPECT_EQ(ReadBelow(kGame, deep), "EACCES");
        ASSERT_EQ(Rename(Mounted(kPublic), Mounted(kPrivate)), "ok");
        EXPECT_EQ(ReadBelow(kWriter, deep), "ENOENT");
        EXPECT_EQ(ReadBelow(kGame, deep), "data");
        EXPECT_EQ(ReadAs(kWriter, std::string(kPrivate) + "/deep/f"), "ENOENT");
        ASSERT_EQ(Rename(Mounted(kPrivate), Mounted(kPublic)), "ok");
    }
}

TEST_P(MovesTest, ExchangeMovesBothTrees) {
    Put(std::string(kPrivate) + "/deep/f", "secret");
    const unique_fd was_public = OpenFd(Mounted(kPublic) + "/deep", O_PATH);
    const unique_fd was_private = OpenFd(Mounted(kPrivate) + "/deep", O_PATH);
    ASSERT_EQ(ReadBelow(kWriter, was_public), "data");
    ASSERT_EQ(ReadBelow(kGame, was_private), "secret");
    ASSERT_EQ(Rename(Mounted(kPublic), Mounted(kPrivate), RENAME_EXCHANGE), "ok");
    EXPECT_EQ(ReadBelow(kWriter, was_public), "ENOENT");
    EXPECT_EQ(ReadBelow(kGame, was_private), "EACCES");
    EXPECT_EQ(ReadBelow(kGame, was_public), "data");
    EXPECT_EQ(ReadBelow(kWriter, was_private), "secret");
}

TEST_P(MovesTest, MoveBehindTheMountsBackRevokesAtOnce) {
    // In the lower tree, and then under another spelling, which the kernel takes for another tree.
    for (const bool in_lower_tree : {true, false}) {
        SCOPED_TRACE(in_lower_tree ? "in the lower tree" : "under another spelling");
        const unique_fd deep = OpenFd(Mounted(kPublic) + "/deep", O_PATH);
        const unique_fd file = OpenFd(Mounted(kPublic) + "/deep/f", O_PATH);
        ASSERT_EQ(ReadBelow(kWriter, deep), "data");
        ASSERT_EQ(in_lower_tree ? Rename(Lower(kPublic), Lower(kPrivate))
                                : Rename(Mounted("0/DOWNLOAD/TREE"), Mounted(kPrivate)),
                  "ok");
        {
            const As writer(kWriter);
            EXPECT_EQ(Read("/proc/self/fd/" + std::to_string(file.get())), "ENOENT");
            EXPECT_EQ(ReadAt(deep.get(), "f"), "ENOENT");
            EXPECT_EQ(Outcome(mkdirat(deep.get(), "new", 0775)), "ENOENT");
            EXPECT_EQ(Outcome(unlinkat(deep.get(), "f", 0)), "ENOENT");
        }
        EXPECT_EQ(ReadBelow(kGame, deep), "data");
        EXPECT_EQ(ReadAs(kWriter, std::string(kPublic) + "/deep/f"), "ENOENT");
        EXPECT_EQ(ReadAs(kGame, std::string(kPrivate) + "/deep/f"), "data");
        EXPECT_EQ(ReadAs(kWriter, std::string(kPrivate) + "/deep/f"), "ENOENT");

        ASSERT_EQ(Rename(Lower(kPrivate), Lower(kPublic)), "ok");
        EXPECT_EQ(ReadAs(kWriter, std::string(kPublic) + "/deep/f"), "data");
    }
}

TEST_P(MovesTest, RenamedPackageDirectoryChangesHands) {
    const std::string game = "0/Android/obb/com.example.game";
    const std::string other = "0/Android/obb/com.example.other";
    Put(game + "/f", "data");
    const unique_fd held = OpenFd(Mounted(game), O_PATH);
    ASSERT_EQ(ReadBelow(kGame, held), "data");
    {
        const As installer(kInstaller);
        ASSERT_EQ(Rename(Mounted(game), Mounted(other)), "ok");
    }
    EXPECT_EQ(ReadBelow(kGame, held), "ENOENT");
    EXPECT_EQ(ReadAs(kOther, other + "/f"), "data");

    ASSERT_EQ(Rename(Lower(other), Lower(game)), "ok");
    EXPECT_NE(ReadBelow(kOther, held), "data");
    EXPECT_EQ(ReadAs(kGame, game + "/f"), "data");
}

using PackagesTest = TierTest;
INSTANTIATE_TIERS(PackagesTest, EveryTier());

TEST_P(PackagesTest, ObbPlacedBeforeTheInstallBecomesThePackages) {
    constexpr uid_t kFirst = 10100;
    constexpr uid_t kSecond = 10101;
    const std::string obb = "0/Android/obb/com.example.late/main.obb";
    PutDirectory("0/Android/obb");
    {
        const As installer(kInstaller);
        ASSERT_EQ(Mkdir(Mounted("0/Android/obb/com.example.late")), "ok");
        ASSERT_EQ(Write(Mounted(obb), "data"), "ok");
    }
    EXPECT_EQ(ReadAs(kFirst, obb), "ENOENT");

    Install("com.example.late", kFirst);
    Status();
    EXPECT_EQ(ReadAs(kFirst, obb), "data");
    EXPECT_EQ(ReadAs(kSecond, obb), "ENOENT");

    Install("com.example.late", kSecond);
    Status();
    EXPECT_EQ(ReadAs(kFirst, obb), "ENOENT");
    EXPECT_EQ(ReadAs(kSecond, obb), "data");

    Uninstall("com.example.late");
    Status();
    EXPECT_EQ(ReadAs(kSecond, obb), "ENOENT");
}

TEST_P(PackagesTest, ProductGrantFollowsThePackageAndNotItsUid) {
    PutShared("f", "data");
    ASSERT_EQ(ReadAs(kReader, "0/Download/f"), "data");
    Install("com.example.reader", 10100);
    Install("com.example.newcomer", kReader);
    Status();
    EXPECT_EQ(ReadAs(kReader, "0/Download/f"), "EACCES");
    EXPECT_EQ(ReadAs(10100, "0/Download/f"), "data");
}

TEST_P(PackagesTest, DamagedLineCostsOnlyItsOwnPackage) {
    Put("0/Android/obb/com.example.game/f", "data");
    const std::string list = Scratch("system/packages.list");
    ASSERT_EQ(Write(list + ".tmp", "com.broken 1x\n\xff\xfe\ncom.apex -1\n" + Read(list)), "ok");
    ASSERT_EQ(Rename(list + ".tmp", list), "ok");
    Status();
    EXPECT_PRED2(Contains, Log(), "line 1");
    EXPECT_EQ(ReadAs(kGame, "0/Android/obb/com.example.game/f"), "data");
    EXPECT_EQ(ReadAs(kOther, "0/Android/obb/com.example.game/f"), "ENOENT");
}

TEST_P(PackagesTest, LastGoodListStaysUntilThereIsAnother) {
    const std::string obb = "0/Android/obb/com.example.game/f";
    const std::string list = Scratch("system/packages.list");
    Put(obb, "data");
    ASSERT_EQ(Unlink(list), "ok");
    Status();
    EXPECT_EQ(ReadAs(kGame, obb), "data");

    ASSERT_EQ(Write(list + ".tmp", std::string("c\0o\0m\0", 6)), "ok");
    ASSERT_EQ(Rename(list + ".tmp", list), "ok");
    Status();
    EXPECT_EQ(ReadAs(kGame, obb), "data");

    ASSERT_EQ(Write(list, base::Join(std::vector<std::string>(2000, "x"), '\n')), "ok");
    Status();
    EXPECT_EQ(ReadAs(kGame, obb), "data");
    EXPECT_LT(std::ranges::count(Log(), '\n'), 10);

    // In place, and as an editor on Windows would save it.
    ASSERT_EQ(
            Write(list, "\ufeffcom.example.game\t10058 0 /d default none 0 7 1 x\r\n\r\na.b 10001"),
            "ok");
    EXPECT_EQ(Status()["packages"], "2");
    EXPECT_EQ(ReadAs(kOther, obb), "data");
    EXPECT_EQ(ReadAs(kGame, obb), "ENOENT");
}

// The outcome of every kind of call that names `path`.
std::string Probe(const std::string& path, const std::string& own) {
    std::string outcomes;
    for (const std::string& outcome :
         {Stat(path), Stat(path + "/f"), Access(path, F_OK), Outcome(chdir(path.c_str())),
          Open(path, O_RDONLY), Open(path, O_WRONLY | O_CREAT), Open(path, O_CREAT | O_EXCL),
          Mkdir(path), Rmdir(path), Unlink(path), Rename(path, own + "2"), Rename(own, path),
          Rename(own, path, RENAME_NOREPLACE), Rename(own, path, RENAME_EXCHANGE),
          Outcome(symlink("x", path.c_str())), Outcome(link((own + "/f").c_str(), path.c_str())),
          Outcome(mknod(path.c_str(), S_IFIFO | 0600, 0))}) {
        if (outcomes.empty() || outcome != "ENOENT") outcomes += outcome;
    }
    return outcomes;
}

TEST_P(PackagesTest, NothingTellsAnAppWhatIsInstalled) {
    for (const std::string parent : {"0/Android/data/", "0/Android/obb/"}) {
        SCOPED_TRACE(parent);
        const std::string own = parent + "com.example.writer/dir";
        Put(own + "/f", "");
        const As app(kWriter);
        const auto links = StatOf(Mounted(parent)).st_nlink;
        Put(parent + "com.example.game/f", "data");
        EXPECT_EQ(StatOf(Mounted(parent)).st_nlink, links);
        EXPECT_EQ(List(Mounted(parent)), "EACCES");

        // Installed with a directory, installed without one, and absent.
        for (const char* name : {"com.example.game", "com.example.other", "com.example.absent"}) {
            DropEntries();
            EXPECT_EQ(Probe(Mounted(parent + name), Mounted(own)), "ENOENT") << name << ", cold";
            ReadAs(kRoot, parent + name + "/f");
            EXPECT_EQ(Probe(Mounted(parent + name), Mounted(own)), "ENOENT") << name << ", warm";
        }

        // A listing carries attributes too, and statx() can ask for the cached ones.
        DropEntries();
        ASSERT_PRED2(Contains, List(Mounted("0/Android")), "data");
        struct statx cached = {};
        ASSERT_EQ(Outcome(syscall(__NR_statx, AT_FDCWD, Mounted(parent).c_str(), AT_STATX_DONT_SYNC,
                                  STATX_NLINK, &cached)),
                  "ok");
        EXPECT_EQ(cached.stx_nlink, links);
    }
}

}  // namespace
}  // namespace android::sdcardfs::vts
