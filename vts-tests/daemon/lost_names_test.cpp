// SPDX-License-Identifier: Apache-2.0

// Descriptors and callers whose name is moved, replaced or removed behind the mount's back.

#include <atomic>

#include "support/fixture.h"
#include "support/views.h"

namespace android::sdcardfs::vts {
namespace {

std::string ProcPath(const unique_fd& fd) {
    return "/proc/self/fd/" + std::to_string(fd.get());
}

// Each test runs twice: on a per-uid mount, and in a view, where names are cached in every tier.
class LostNamesTest : public ViewsFixture {
  protected:
    void SetUp() override {
        ViewsFixture::SetUp();
        if (Stopped()) return;
        PutDirectory("0/One");
        PutDirectory("0/Two");
        Start(tier());
        if (!Stopped()) StartViews({"-m", "-w"});
    }

    struct Place {
        std::string shown;
        std::string lower;
        std::string respelled;
    };
    std::vector<Place> Places() const {
        return {{Mounted("0/One/"), Lower("0/One/"), Mounted("0/ONE/")},
                {In("write", "0/Two/"), Lower("0/Two/"), In("full", "0/Two/")}};
    }
};
INSTANTIATE_TIERS(LostNamesTest, EveryTier());

TEST_P(LostNamesTest, HeldDirectoryFollowsItsMoves) {
    for (const Place& place : Places()) {
        SCOPED_TRACE(place.shown);
        for (const char* name : {"a", "a/d", "b"}) ASSERT_EQ(Mkdir(place.shown + name), "ok");
        ASSERT_EQ(Write(place.shown + "a/d/f", "data"), "ok");
        const unique_fd dir = OpenFd(place.shown + "a/d", O_RDONLY);
        const unique_fd unused = OpenFd(place.shown + "b", O_PATH);

        ASSERT_EQ(Rename(place.lower + "a", place.lower + "b/a"), "ok");
        EXPECT_EQ(ReadAt(dir.get(), "f"), "data");
        EXPECT_EQ(List(dir.get()), "f");
        ASSERT_EQ(Rename(place.respelled + "b", place.respelled + "c"), "ok");
        EXPECT_EQ(Outcome(mkdirat(dir.get(), "new", 0775)), "ok");
        EXPECT_EQ(List(place.shown + "c/a/d"), "f new");
        EXPECT_EQ(Stat(place.shown + "a/d/f"), "ENOENT");
        EXPECT_EQ(Stat(place.shown + "b"), "ENOENT");

        // Where names are cached, fstat() cannot be told from a stat() until they are dropped.
        struct stat st = {};
        ASSERT_TRUE(WaitUntil([&] { return fstat(unused.get(), &st) == 0; }));
        EXPECT_EQ(Outcome(renameat(dir.get(), "f", unused.get(), "g")), "ok");
        EXPECT_EQ(Read(place.lower + "c/g"), "data");
    }
}

TEST_P(LostNamesTest, DirectoryThatLeavesTheLowerTreeIsNotFollowed) {
    const Place place = Places()[0];
    Put("0/One/d/f", "data");
    const unique_fd dir = OpenFd(place.shown + "d", O_PATH);
    ASSERT_EQ(Rename(place.lower + "d", Scratch("outside")), "ok");
    EXPECT_NE(ReadAt(dir.get(), "f"), "data");
}

TEST_P(LostNamesTest, DescriptorOutlivesItsName) {
    for (const Place& place : Places()) {
        SCOPED_TRACE(place.shown);
        ASSERT_EQ(Write(place.shown + "f", "data"), "ok");
        DaemonRequests();
        const unique_fd path = OpenFd(place.shown + "f", O_PATH);
        ASSERT_EQ(Unlink(place.shown + "f"), "ok");
        EXPECT_EQ(StatOf(path.get()).st_size, 4);
        EXPECT_EQ(StatOf(path.get()).st_nlink, 0U);

        for (const bool reopens_first : {false, true}) {
            for (const bool unlinks : {false, true}) {
                ASSERT_EQ(Write(place.shown + "f", "data"), "ok");
                const unique_fd fd = OpenFd(place.shown + "f", O_RDWR);
                ASSERT_EQ(unlinks ? Unlink(place.lower + "f")
                                  : Rename(place.lower + "f", place.lower + "g"),
                          "ok");
                if (reopens_first) EXPECT_EQ(Read(ProcPath(fd)), "data");
                const timespec times[] = {{1000, 0}, {1000, 0}};
                EXPECT_EQ(Outcome(futimens(fd.get(), times)), "ok");
                EXPECT_EQ(StatOf(fd.get()).st_mtim.tv_sec, 1000);
                EXPECT_EQ(Read(ProcPath(fd)), "data");
                EXPECT_TRUE(WaitUntil([&] { return Stat(place.shown + "f") == "ENOENT"; }));
            }
        }
    }
}

TEST_P(LostNamesTest, ReaderOfAReplacedFileGetsTheOldOrTheNew) {
    for (const Place& place : Places()) {
        ASSERT_EQ(Write(place.lower + "f", "data"), "ok");
        std::atomic<bool> done = false;
        InParallel(2, [&](int thread) {
            if (thread == 0) {
                while (!done) {
                    ASSERT_EQ(Write(place.lower + "aside", "data"), "ok");
                    ASSERT_EQ(Rename(place.lower + "aside", place.lower + "f"), "ok");
                    usleep(1000);
                }
                return;
            }
            for (int round = 0; round < Scaled(100) && !HasFailure(); round++) {
                EXPECT_EQ(Stat(place.shown + "f"), "ok") << place.shown;
                EXPECT_EQ(Read(place.shown + "f"), "data") << place.shown;
            }
            done = true;
        });
    }
}

}  // namespace

}  // namespace android::sdcardfs::vts
