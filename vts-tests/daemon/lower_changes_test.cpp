// SPDX-License-Identifier: Apache-2.0

// What installd, MediaProvider or root do in the lower tree, behind the daemon's back.

#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

using LowerChangesTest = TierTest;
INSTANTIATE_TIERS(LowerChangesTest, EveryTierAndLower());

TEST_P(LowerChangesTest, NamesAppearAndDisappearAtOnce) {
    // Many rounds, so that some fall within one tick of the directory's clock.
    for (int round = 0; round < Scaled(10); round++) {
        ASSERT_EQ(Stat(Shared("a")), "ENOENT");
        ASSERT_EQ(Stat(Shared("A")), "ENOENT");
        ASSERT_EQ(List(Shared("")), "");
        ASSERT_EQ(Write(LowerShared("a"), "data"), "ok");
        ASSERT_EQ(Read(Shared("a")), "data");
        ASSERT_EQ(Read(Shared("A")), "data");
        ASSERT_EQ(List(Shared("")), "a");

        ASSERT_EQ(Rename(LowerShared("a"), LowerShared("b")), "ok");
        ASSERT_EQ(Stat(Shared("a")), "ENOENT");
        ASSERT_EQ(Read(Shared("b")), "data");
        ASSERT_EQ(List(Shared("")), "b");
        ASSERT_EQ(Unlink(LowerShared("b")), "ok");
        ASSERT_EQ(Stat(Shared("b")), "ENOENT");
    }
}

TEST_P(LowerChangesTest, SizeTimeAndDataFollowTheLowerFile) {
    PutShared("f", "abc");
    ASSERT_EQ(Read(Shared("f")), "abc");
    ASSERT_EQ(Append(LowerShared("f"), "def"), "ok");
    EXPECT_EQ(StatOf(Shared("f")).st_size, 6);
    EXPECT_EQ(Read(Shared("f")), "abcdef");
    ASSERT_EQ(Write(LowerShared("f"), "ABCDEF"), "ok");
    EXPECT_EQ(Read(Shared("f")), "ABCDEF");
    ASSERT_EQ(Truncate(LowerShared("f"), 2), "ok");
    ASSERT_EQ(SetTimes(LowerShared("f"), {1000, 0}), "ok");
    EXPECT_EQ(StatOf(Shared("f")).st_mtim.tv_sec, 1000);
    EXPECT_EQ(Read(Shared("f")), "AB");

    const unique_fd fd = OpenFd(Shared("f"), O_RDONLY);
    ASSERT_EQ(Read(fd.get()), "AB");
    ASSERT_EQ(Append(LowerShared("f"), "more"), "ok");
    if (tier() == "none") {
        // FUSE drops its cached pages only when the attributes expire and show the change.
        EXPECT_TRUE(WaitUntil([&] { return Read(fd.get()) == "ABmore"; }));
    }
    EXPECT_EQ(Read(fd.get()), "ABmore");
    EXPECT_EQ(StatOf(fd.get()).st_size, 6);
}

TEST_P(LowerChangesTest, WriteThroughALowerMappingShows) {
    PutShared("f", "old");
    const unique_fd held = OpenFd(Shared("f"), O_RDONLY);
    // Or the write below could fall within the same tick of the clock.
    ASSERT_EQ(SetTimes(LowerShared("f"), {1000, 0}), "ok");
    ASSERT_EQ(Read(held.get()), "old");
    const Mapping mapping(OpenFd(LowerShared("f"), O_RDWR).get(), 3, PROT_WRITE, MAP_SHARED);
    ASSERT_EQ(mapping.outcome(), "ok");
    mapping.data()[0] = 'O';
    EXPECT_TRUE(WaitUntil([&] { return Read(held.get()) == "Old"; }));
    EXPECT_EQ(StatOf(Shared("f")).st_mtim.tv_sec, StatOf(LowerShared("f")).st_mtim.tv_sec);
}

TEST_P(LowerChangesTest, ReplacedNameLeadsToTheNewFile) {
    PutShared("f", "old");
    const unique_fd old_file = OpenFd(Shared("f"), O_RDONLY);
    PutShared("f.tmp", "new");
    ASSERT_EQ(Rename(LowerShared("f.tmp"), LowerShared("f")), "ok");
    EXPECT_EQ(Read(Shared("f")), "new");
    EXPECT_EQ(Read(old_file.get()), "old");

    ASSERT_EQ(Unlink(LowerShared("f")), "ok");
    PutShared("f/below", "deep");
    EXPECT_EQ(Read(Shared("f/below")), "deep");

    ASSERT_EQ(Rename(LowerShared("f"), LowerShared("g")), "ok");
    PutShared("f/below", "another");
    EXPECT_EQ(Read(Shared("f/below")), "another");
    EXPECT_EQ(Read(Shared("g/below")), "deep");
}

TEST_P(LowerChangesTest, PlantedLinksAndDevicesLeadNowhere) {
    Put("0/Android/data/com.example.game/save", "secret");
    const std::string target = "../Android/data/com.example.game";
    ASSERT_EQ(Outcome(symlink(target.c_str(), LowerShared("dir").c_str())), "ok");
    ASSERT_EQ(Outcome(symlink((target + "/save").c_str(), LowerShared("file").c_str())), "ok");
    ASSERT_EQ(Outcome(mknod(LowerShared("null").c_str(), S_IFCHR | 0666, makedev(1, 3))), "ok");

    const As app(kWriter);
    EXPECT_EQ(List(Shared("")), "dir file null");
    EXPECT_TRUE(S_ISLNK(StatOf(Shared("file")).st_mode));
    EXPECT_EQ(Read(Shared("file")), "EPERM");
    EXPECT_EQ(Write(Shared("file"), "changed"), "EPERM");
    EXPECT_EQ(Read(Shared("dir/save")), "EPERM");
    EXPECT_EQ(Open(Shared("null"), O_RDONLY), "EACCES");
    for (const char* name : {"dir", "file", "null"}) EXPECT_EQ(Unlink(Shared(name)), "ok") << name;
    EXPECT_EQ(Read(Lower("0/Android/data/com.example.game/save")), "secret");
}

TEST_P(LowerChangesTest, DeletedFileFreesItsBlocksWithoutAnotherLookup) {
    constexpr int64_t kSize = 256 << 20;
    const auto free_bytes = [this] {
        struct statvfs st = {};
        EXPECT_EQ(Outcome(statvfs(Lower().c_str(), &st)), "ok");
        return static_cast<int64_t>(st.f_bfree) * static_cast<int64_t>(st.f_frsize);
    };
    PutShared("big", "");
    ASSERT_EQ(Outcome(fallocate(OpenFd(LowerShared("big"), O_RDWR).get(), 0, 0, kSize)), "ok");
    for (const char* spelling : {"big", "BIG"}) {
        char byte = 0;
        ASSERT_EQ(read(OpenFd(Shared(spelling), O_RDONLY).get(), &byte, 1), 1);
    }

    const int64_t before = free_bytes();
    ASSERT_EQ(Unlink(LowerShared("big")), "ok");
    EXPECT_TRUE(WaitUntil([&] { return free_bytes() - before > kSize / 2; }));
}

}  // namespace
}  // namespace android::sdcardfs::vts
