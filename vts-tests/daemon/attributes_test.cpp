// SPDX-License-Identifier: Apache-2.0

#include <sys/mman.h>
#include <sys/statvfs.h>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

constexpr timespec kTime = {1234567890, 123456789};

std::string Text(const timespec& time) {
    return std::to_string(time.tv_sec) + "." + std::to_string(time.tv_nsec);
}

using AttributesTest = TierTest;
INSTANTIATE_TIERS(AttributesTest, EveryTier());

TEST_P(AttributesTest, StatShowsTheLowerFileAlikeToEveryCaller) {
    PutShared("f", Pattern(5000));
    const struct stat lower = StatOf(LowerShared("f"));
    const struct stat first = StatOf(Shared("f"));
    for (const uid_t uid : {kRoot, kShell, kReader, kWriter}) {
        SCOPED_TRACE(uid);
        const As caller(uid);
        const struct stat st = StatOf(Shared("f"));
        EXPECT_TRUE(S_ISREG(st.st_mode));
        EXPECT_EQ(st.st_size, 5000);
        EXPECT_EQ(st.st_blocks, lower.st_blocks);
        EXPECT_EQ(Text(st.st_mtim), Text(lower.st_mtim));
        EXPECT_EQ(st.st_nlink, 1U);
        EXPECT_EQ(st.st_ino, first.st_ino);
        EXPECT_EQ(st.st_uid, first.st_uid);
        EXPECT_EQ(st.st_gid, first.st_gid);
        EXPECT_EQ(st.st_mode, first.st_mode);
        EXPECT_EQ(StatOf(OpenFd(Shared("f"), O_RDONLY).get()).st_ino, first.st_ino);
        EXPECT_TRUE(S_ISDIR(StatOf(Shared("")).st_mode));
        EXPECT_EQ(Stat(Shared("missing")), "ENOENT");
    }
}

TEST_P(AttributesTest, AnyWriterSetsTimesToTheNanosecond) {
    PutShared("f", "data");
    {
        const As app(kWriter);
        for (const char* name : {"f", ""}) {
            ASSERT_EQ(SetTimes(Shared(name), kTime), "ok");
            EXPECT_EQ(Text(StatOf(Shared(name)).st_mtim), Text(kTime));
            EXPECT_EQ(Text(StatOf(LowerShared(name)).st_mtim), Text(kTime));
        }
        const timespec only_mtime[] = {{0, UTIME_OMIT}, {7, 8}};
        ASSERT_EQ(Outcome(futimens(OpenFd(Shared("f"), O_WRONLY).get(), only_mtime)), "ok");
        EXPECT_EQ(Text(StatOf(Shared("f")).st_atim), Text(kTime));
    }
    const As app(kReader);
    EXPECT_EQ(SetTimes(Shared("f"), kTime), "EACCES");
    EXPECT_EQ(SetTimes(Shared("f"), {0, UTIME_NOW}), "EACCES");
    EXPECT_EQ(Outcome(futimens(OpenFd(Shared("f"), O_RDONLY).get(), nullptr)), "EACCES");
    EXPECT_EQ(Text(StatOf(Shared("f")).st_mtim), "7.8");
}

TEST_P(AttributesTest, WritesUpdateSizeAndMtime) {
    PutShared("f", "abc");
    const As app(kWriter);
    ASSERT_EQ(SetTimes(Shared("f"), kTime), "ok");
    const unique_fd fd = OpenFd(Shared("f"), O_WRONLY);
    ASSERT_EQ(StatOf(fd.get()).st_size, 3);
    ASSERT_EQ(WriteAt(fd.get(), "defg", 3), "ok");
    EXPECT_EQ(StatOf(fd.get()).st_size, 7);
    EXPECT_EQ(StatOf(Shared("f")).st_size, 7);
    EXPECT_NE(Text(StatOf(Shared("f")).st_mtim), Text(kTime));
    EXPECT_EQ(Text(StatOf(Shared("f")).st_mtim), Text(StatOf(LowerShared("f")).st_mtim));
}

TEST_P(AttributesTest, EveryKindOfWriteLeavesAFreshMtime) {
    PutShared("f", "abc");
    const As app(kWriter);
    const auto expect_fresh = [&](const char* kind, const std::function<std::string()>& write) {
        ASSERT_EQ(SetTimes(Shared("f"), kTime), "ok");
        ASSERT_EQ(Text(StatOf(Shared("f")).st_mtim), Text(kTime));
        ASSERT_EQ(write(), "ok") << kind;
        EXPECT_GT(StatOf(Shared("f")).st_mtim.tv_sec, kTime.tv_sec) << kind;
    };
    expect_fresh("append", [&] { return Append(Shared("f"), "def"); });
    expect_fresh("overwrite", [&] { return Write(Shared("f"), "ABCDEF"); });
    expect_fresh("truncate", [&] { return Truncate(Shared("f"), 3); });
    expect_fresh("mapping", [&] {
        const Mapping mapping(OpenFd(Shared("f"), O_RDWR).get(), 3, PROT_WRITE, MAP_SHARED);
        if (mapping.data() != nullptr) mapping.data()[0] = 'x';
        return Outcome(msync(mapping.data(), 3, MS_SYNC));
    });
}

TEST_P(AttributesTest, TruncatesByPathAndByDescriptor) {
    PutShared("f", "abcdef");
    const As app(kWriter);
    const unique_fd fd = OpenFd(Shared("f"), O_RDWR);
    ASSERT_EQ(Read(fd.get()), "abcdef");
    EXPECT_EQ(Truncate(Shared("f"), 4), "ok");
    EXPECT_EQ(Read(fd.get()), "abcd");
    EXPECT_EQ(Outcome(ftruncate(fd.get(), 2)), "ok");
    EXPECT_EQ(Outcome(ftruncate(fd.get(), 4)), "ok");
    EXPECT_EQ(Read(Shared("f")), std::string("ab\0\0", 4));
    EXPECT_EQ(Outcome(ftruncate(OpenFd(Shared("f"), O_RDONLY).get(), 0)), "EINVAL");
    EXPECT_EQ(Truncate(Shared(""), 0), "EISDIR");

    const As reader(kReader);
    EXPECT_EQ(Truncate(Shared("f"), 0), "EACCES");
    EXPECT_EQ(Open(Shared("f"), O_RDONLY | O_TRUNC), "EACCES");
    EXPECT_EQ(StatOf(LowerShared("f")).st_size, 4);
}

TEST_P(AttributesTest, OwnerAndModeAreNotTheCallersToSet) {
    const As app(kWriter);
    const unique_fd fd(open(Shared("f").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 06777));
    const struct stat before = StatOf(LowerShared("f"));
    EXPECT_EQ(before.st_mode & 07111, 0U);
    EXPECT_EQ(Outcome(chmod(Shared("f").c_str(), 04700)), "ok");
    EXPECT_EQ(Outcome(chown(Shared("f").c_str(), kWriter, kWriter)), "ok");
    for (const std::string& path : {Shared("f"), LowerShared("f")}) {
        EXPECT_EQ(StatOf(path).st_mode, before.st_mode);
        EXPECT_EQ(StatOf(path).st_uid, before.st_uid);
    }
}

TEST_P(AttributesTest, StatfsIsThatOfTheLowerFileSystem) {
    struct statvfs lower = {};
    ASSERT_EQ(Outcome(statvfs(Lower().c_str(), &lower)), "ok");
    const As app(kGame);
    struct statvfs upper = {};
    ASSERT_EQ(Outcome(statvfs(Mounted("0").c_str(), &upper)), "ok");
    EXPECT_EQ(upper.f_blocks, lower.f_blocks);
    EXPECT_EQ(upper.f_frsize, lower.f_frsize);
    EXPECT_EQ(upper.f_namemax, 255U);
    EXPECT_GT(upper.f_bavail, 0U);
    constexpr unsigned long kFlags = ST_NOSUID | ST_NODEV | ST_NOEXEC | ST_NOATIME;
    EXPECT_EQ(upper.f_flag & kFlags, kFlags);
}

TEST_P(AttributesTest, CopyKeepsContentsAndTimes) {
    PutShared("a", "data");
    ASSERT_EQ(SetTimes(LowerShared("a"), kTime), "ok");
    const Finished copied = RunProgram({"cp", "-p", Shared("a"), Shared("b")}, kWriter);
    EXPECT_EQ(copied.status, 0) << copied.err;
    EXPECT_EQ(Read(LowerShared("b")), "data");
    EXPECT_EQ(StatOf(Shared("b")).st_mtim.tv_sec, kTime.tv_sec);
    EXPECT_EQ(StatOf(Shared("b")).st_uid, kMediaRw);
}

}  // namespace
}  // namespace android::sdcardfs::vts
