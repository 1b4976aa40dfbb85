// SPDX-License-Identifier: Apache-2.0

// Without ExtFUSE the kernel caches names in views and under covers, and must still show each
// change.

#include <fcntl.h>

#include <csignal>

#include "support/stock.h"

namespace android::sdcardfs::vts {
namespace {

// Each test runs twice: in the folder Games under a cover, and in that of a view.
class CachedNamesTest : public StockFixture {
  protected:
    void SetUp() override {
        StockFixture::SetUp();
        Cover("Games\n");
        if (Stopped()) return;
        PutDirectory("0/Viewed");
        const std::string id = std::to_string(kMediaRw);
        CheckStarted(Launch({"-u", id, "-g", id, "-m", "-w", "--accel=" + tier(),
                             "--packages-list=" + Scratch("system/packages.list"),
                             "--runtime-root=" + Scratch("runtime"), Lower(), "emulated"}),
                     tier());
    }

    std::string In(const std::string& view, const std::string& path) const {
        return Scratch("runtime/" + view + "/emulated/0/" + path);
    }

    // The folder as it is shown and in the lower tree, and another way to it through the daemon.
    struct Place {
        std::string shown;
        std::string lower;
        std::string other;
    };
    std::vector<Place> Places() const {
        return {{Storage("Games/"), Lower("0/Games/"), Mounted("0/GAMES/")},
                {In("write", "Viewed/"), Lower("0/Viewed/"), In("full", "Viewed/")}};
    }

    static Fields Report(const std::string& command, const std::string& path) {
        return ParseJson(RunProgram({"sdcardctl", command, path, "--json"}).out);
    }

    // Twice, since a directory's attributes are cached from its second request on.
    static std::string Size(const std::string& path) {
        struct stat st = {};
        const std::string first =
                stat(path.c_str(), &st) == 0 ? std::to_string(st.st_size) : Outcome(-1);
        Stat(path);
        return first;
    }
};
INSTANTIATE_TIERS(CachedNamesTest, EveryTierAndLower());

TEST_P(CachedNamesTest, WarmStatNeedsNoDaemon) {
    for (const Place& place : Places()) {
        ASSERT_EQ(Mkdir(place.lower + "d"), "ok");
        for (const char* name : {"d/listed", "d/caf\u00e9"})
            ASSERT_EQ(Write(place.lower + name, "1"), "ok");
        const pid_t daemon = std::stoi(Report("status", place.shown)["pid"]);
        ASSERT_EQ(List(place.shown + "d"), "caf\u00e9 listed");
        ASSERT_EQ(Size(place.shown + "d/LISTED"), "1");
        EXPECT_TRUE(WhileStopped(daemon, [&] {
            for (const char* name : {"d/listed", "d/LISTED", "d/caf\u00e9"}) {
                EXPECT_EQ(Size(place.shown + name), "1") << place.shown << name;
            }
        }));
    }
}

TEST_P(CachedNamesTest, ListingRenewsWhatAReadHasOutdated) {
    for (const Place& place : Places()) {
        ASSERT_EQ(Mkdir(place.lower + "d"), "ok");
        ASSERT_EQ(Write(place.lower + "d/f", "1"), "ok");
        const pid_t daemon = std::stoi(Report("status", place.shown)["pid"]);
        ASSERT_EQ(Read(place.shown + "d/f"), "1");
        ASSERT_EQ(List(place.shown + "d"), "f");
        // In a view, the walk checks the directory's mode.
        ASSERT_EQ(Stat(place.shown + "d"), "ok");
        EXPECT_TRUE(WhileStopped(daemon, [&] { EXPECT_EQ(Size(place.shown + "d/f"), "1"); }));
    }
}

TEST_P(CachedNamesTest, ChangesByAnotherWayShowAtOnce) {
    for (const Place& place : Places()) {
        for (const std::string& by : {place.other, place.lower}) {
            SCOPED_TRACE(by);
            const std::string& at = place.shown;
            for (int round = 0; round < Scaled(3); round++) {
                ASSERT_EQ(Size(at + "d/f"), "ENOENT");
                const nlink_t links = StatOf(at).st_nlink;
                ASSERT_EQ(Mkdir(by + "d"), "ok");
                ASSERT_EQ(StatOf(at).st_nlink, links + 1);
                ASSERT_EQ(Write(by + "d/f", "1"), "ok");
                ASSERT_EQ(Size(at + "d/f"), "1");
                ASSERT_EQ(Size(at + "D/F"), "1");
                ASSERT_EQ(Append(by + "d/f", "2"), "ok");
                ASSERT_EQ(Size(at + "d/f"), "2");
                ASSERT_EQ(Read(at + "D/F"), "12");
                ASSERT_EQ(SetTimes(by + "d/f", {1000, 0}), "ok");
                ASSERT_EQ(StatOf(at + "D/F").st_mtim.tv_sec, 1000);

                ASSERT_EQ(Write(by + "new", "123"), "ok");
                ASSERT_EQ(Rename(by + "new", by + "d/f"), "ok");
                ASSERT_EQ(Size(at + "d/f"), "3");
                ASSERT_EQ(Rename(by + "d", by + "e"), "ok");
                ASSERT_EQ(Size(at + "d/f"), "ENOENT");
                ASSERT_EQ(Access(at + "D/F", F_OK), "ENOENT");
                ASSERT_EQ(Size(at + "e/f"), "3");
                ASSERT_EQ(Unlink(by + "e/f"), "ok");
                ASSERT_EQ(Size(at + "e/f"), "ENOENT");
                ASSERT_EQ(Rmdir(by + "e"), "ok");
                ASSERT_EQ(Size(at + "e"), "ENOENT");
            }
        }
    }
}

TEST_P(CachedNamesTest, AnotherSpellingInTheSameDirectoryShowsAtOnce) {
    for (const Place& place : Places()) {
        const std::string& at = place.shown;
        ASSERT_EQ(Write(at + "f", "1"), "ok");
        ASSERT_EQ(Size(at + "f"), "1");
        const unique_fd writer = OpenFd(at + "F", O_WRONLY);
        for (int size = 2; size < 30; size++) {
            ASSERT_EQ(WriteAt(writer.get(), "x", size - 1), "ok");
            ASSERT_EQ(Size(at + "f"), std::to_string(size));
        }
        ASSERT_EQ(Unlink(at + "F"), "ok");
        EXPECT_EQ(Size(at + "f"), "ENOENT");

        if (!GetParam().casefolded) continue;
        ASSERT_EQ(Write(at + "\u00e9", "1"), "ok");
        ASSERT_EQ(Size(at + "\u00c9"), "1");
        ASSERT_EQ(Unlink(place.lower + "\u00e9"), "ok");
        EXPECT_EQ(Size(at + "\u00c9"), "ENOENT");
    }
}

TEST_P(CachedNamesTest, RenamedEntriesGoOnFollowingTheLowerTree) {
    for (const Place& place : Places()) {
        ASSERT_EQ(Mkdir(place.shown + "to"), "ok");
        ASSERT_EQ(Write(place.shown + "f", "1"), "ok");
        const unique_fd held = OpenFd(place.shown + "f", O_RDONLY);
        ASSERT_EQ(Rename(place.shown + "f", place.shown + "to/g"), "ok");
        ASSERT_EQ(Size(place.shown + "to/g"), "1");
        ASSERT_EQ(Append(place.lower + "to/g", "2"), "ok");
        EXPECT_EQ(Size(place.shown + "to/g"), "2");
        // While it is open, only dropping the entry can make the name go.
        ASSERT_EQ(Unlink(place.lower + "to/g"), "ok");
        EXPECT_TRUE(WaitUntil([&] { return Size(place.shown + "to/g") == "ENOENT"; }));
        EXPECT_EQ(Read(held.get()), "12");
    }
}

TEST_P(CachedNamesTest, ChangesThatADeadProcessMissedShow) {
    for (const Place& place : Places()) {
        for (const char* name : {"gone", "grown", "later"}) {
            ASSERT_EQ(Write(place.lower + name, "1"), "ok");
            ASSERT_EQ(Size(place.shown + name), "1");
        }
        const pid_t daemon = std::stoi(Report("status", place.shown)["pid"]);
        ASSERT_EQ(Outcome(kill(daemon, SIGSTOP)), "ok");
        EXPECT_EQ(Unlink(place.lower + "gone"), "ok");
        EXPECT_EQ(Append(place.lower + "grown", "2"), "ok");
        ASSERT_EQ(Outcome(kill(daemon, SIGKILL)), "ok");
        EXPECT_TRUE(WaitUntil([&] {
            return Size(place.shown + "gone") == "ENOENT" && Size(place.shown + "grown") == "2";
        }));
        ASSERT_EQ(Size(place.shown + "later"), "1");
        ASSERT_EQ(Append(place.lower + "later", "2"), "ok");
        EXPECT_EQ(Size(place.shown + "later"), "2");
    }
}

TEST_P(CachedNamesTest, ViewShowsNewOwnersAtOnce) {
    const std::string package = "Android/data/com.example.new";
    Put("0/" + package + "/f", "");
    Put("0/Viewed/d/f", "");
    const auto owner = [&](const std::string& path) {
        Size(In("write", path));
        return StatOf(In("write", path)).st_uid;
    };
    ASSERT_EQ(owner(package + "/f"), kRoot);
    ASSERT_EQ(owner("Viewed/d/f"), kRoot);
    Install("com.example.new", 10070);
    Report("status", In("write", ""));
    EXPECT_EQ(owner(package + "/f"), 10070U);
    ASSERT_EQ(Rename(In("write", "Viewed/d"), In("write", package + "/d")), "ok");
    EXPECT_EQ(owner(package + "/d/f"), 10070U);
}

TEST_P(CachedNamesTest, ListingAViewDoesNotOpenReservedNames) {
    Put("0/autorun.inf", "");
    ASSERT_PRED2(Contains, List(In("write", "")), "autorun.inf");
    EXPECT_EQ(Stat(In("write", "autorun.inf")), "EACCES");
}

TEST_P(CachedNamesTest, PackageDirectoriesOfTheSameMountAreNotCached) {
    Put("0/Android/data/com.example.game/f", "");
    const unique_fd dir = OpenFd(Mounted("0/Android/data/com.example.game"), O_RDONLY);
    ASSERT_EQ(List(dir.get()), "f");
    struct stat st = {};
    ASSERT_EQ(Outcome(fstatat(dir.get(), "f", &st, 0)), "ok");
    const As other(kOther);
    EXPECT_EQ(Outcome(fstatat(dir.get(), "f", &st, 0)), "ENOENT");
}

}  // namespace

}  // namespace android::sdcardfs::vts
