// SPDX-License-Identifier: Apache-2.0

// One file that is in use through the mount and in the lower tree at once.

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

std::string LockByte(const unique_fd& fd, short type, off_t byte) {
    struct flock range = {};
    range.l_type = type;
    range.l_start = byte;
    range.l_len = 1;
    return Outcome(fcntl(fd.get(), F_OFD_SETLK, &range));
}

using SharedFilesTest = TierTest;
INSTANTIATE_TIERS(SharedFilesTest, EveryTier());

TEST_P(SharedFilesTest, DirtyMappingDoesNotUndoALowerWrite) {
    PutShared("f", "abcde");
    const Mapping mapping(OpenFd(Shared("f"), O_RDWR).get(), 5, kReadWrite, MAP_SHARED);
    ASSERT_EQ(mapping.outcome(), "ok");
    memcpy(mapping.data(), "AB", 2);
    ASSERT_EQ(WriteAt(OpenFd(LowerShared("f"), O_WRONLY).get(), "12", 1), "ok");
    mapping.data()[4] = 'E';
    ASSERT_EQ(Outcome(msync(mapping.data(), 5, MS_SYNC)), "ok");
    ASSERT_EQ(Read(LowerShared("f")), "A12dE");
    EXPECT_TRUE(WaitUntil([&] { return mapping.Read() == "A12dE"; }));
}

// These are the bytes that the page had when it was read.
TEST_P(SharedFilesTest, MappingCanPutOldBytesBack) {
    PutShared("f", "abcd");
    const unique_fd fd = OpenFd(Shared("f"), O_RDWR);
    const Mapping mapping(fd.get(), 4, kReadWrite, MAP_SHARED);
    const auto put_back = [&] {
        memcpy(mapping.data(), "abcd", 4);
        EXPECT_EQ(Outcome(msync(mapping.data(), 4, MS_SYNC)), "ok");
        return Read(LowerShared("f"));
    };
    ASSERT_EQ(mapping.Read(), "abcd");
    ASSERT_EQ(WriteAt(fd.get(), "XY", 1), "ok");
    EXPECT_EQ(put_back(), "abcd");
    ASSERT_EQ(Outcome(fallocate(fd.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 1, 2)), "ok");
    EXPECT_EQ(put_back(), "abcd");
}

TEST_P(SharedFilesTest, LockShowsWhatItsLastHolderWrote) {
    PutShared("counter", "a");
    const unique_fd sides[] = {OpenFd(Shared("counter"), O_RDWR),
                               OpenFd(LowerShared("counter"), O_RDWR)};
    for (char count = 'a'; count < 'z'; count++) {
        const unique_fd& side = sides[count % 2];
        ASSERT_EQ(LockByte(side, F_WRLCK, 0), "ok");
        ASSERT_EQ(Read(side.get()), std::string(1, count));
        ASSERT_EQ(WriteAt(side.get(), {static_cast<char>(count + 1)}, 0), "ok");
        ASSERT_EQ(Read(side.get()).size(), 1U);
        ASSERT_EQ(LockByte(side, F_UNLCK, 0), "ok");
    }
}

// SQLite's connections each map the file and read-lock this byte. If they cannot share the pages,
// the second must find the database busy.
TEST_P(SharedFilesTest, WalIndexIsSharedOrBusy) {
    constexpr off_t kInUse = 128;
    PutShared("db-shm", "index");
    const std::string across = tier() == "none" ? "EAGAIN" : "ok";
    for (const auto& [first, second] : {std::pair{Shared("db-shm"), LowerShared("db-shm")},
                                        {LowerShared("db-shm"), Shared("db-shm")}}) {
        unique_fd one = OpenFd(first, O_RDWR);
        unique_fd beside = OpenFd(first, O_RDWR);
        const unique_fd other = OpenFd(second, O_RDWR);
        ASSERT_TRUE(WaitUntil([&] { return LockByte(one, F_WRLCK, kInUse) == "ok"; }));
        EXPECT_EQ(LockByte(beside, F_RDLCK, kInUse), "EAGAIN");
        ASSERT_EQ(LockByte(one, F_RDLCK, kInUse), "ok");
        EXPECT_EQ(LockByte(beside, F_RDLCK, kInUse), "ok");
        one.reset();
        EXPECT_EQ(LockByte(other, F_RDLCK, kInUse), across);
        beside.reset();
        EXPECT_TRUE(WaitUntil([&] { return LockByte(other, F_WRLCK, kInUse) == "ok"; }));
    }
}

TEST_P(SharedFilesTest, SecondSpellingSharesAMappingOrIsRefused) {
    PutShared("f", "old");
    const Mapping first(OpenFd(Shared("f"), O_RDWR).get(), 3, kReadWrite, MAP_SHARED);
    const Mapping second(OpenFd(Shared("F"), O_RDWR).get(), 3, kReadWrite, MAP_SHARED);
    ASSERT_EQ(first.outcome(), "ok");
    memcpy(first.data(), "new", 3);
    EXPECT_EQ(second.Read(), tier() == "none" ? "ENODEV" : "new");
}

TEST_P(SharedFilesTest, SigtermLosesNoStore) {
    PutShared("f", "old");
    const Mapping mapping(OpenFd(Shared("f"), O_RDWR).get(), 3, kReadWrite, MAP_SHARED);
    ASSERT_EQ(mapping.outcome(), "ok");
    const pid_t supervisor = std::stoi(Status()["supervisor_pid"]);
    memcpy(mapping.data(), "new", 3);
    ASSERT_EQ(Outcome(kill(supervisor, SIGTERM)), "ok");
    EXPECT_EQ(ReapChildren(), 0);
    EXPECT_EQ(Read(LowerShared("f")), "new");
}

TEST_P(SharedFilesTest, CopyFileRangeFollowsAGrowingFile) {
    PutShared("from", "1");
    const unique_fd from = OpenFd(Shared("from"), O_RDONLY);
    const unique_fd to = OpenFd(Shared("to"), O_WRONLY | O_CREAT);
    const auto copies = [&] {
        return syscall(__NR_copy_file_range, from.get(), nullptr, to.get(), nullptr, 9, 0) > 0;
    };
    ASSERT_TRUE(copies());
    for (const std::string& by : {LowerShared("from"), Shared("FROM"), LowerShared("from")}) {
        ASSERT_EQ(Append(by, "2"), "ok");
        // Without ExtFUSE it is the daemon that hears of it, a little later.
        ASSERT_TRUE(tier() == "bpf" ? copies() : WaitUntil(copies)) << by;
    }
    EXPECT_EQ(Read(LowerShared("to")), "1222");
}

using SharedMarksTest = TierTest;
INSTANTIATE_TIERS(SharedMarksTest, KernelTier());

// By the size that the VFS has cached.
int Unread(const unique_fd& fd) {
    int bytes = -1;
    ioctl(fd.get(), FIONREAD, &bytes);
    return bytes;
}

TEST_P(SharedMarksTest, AnAppThatHoldsManySpellingsLosesOnlyItsOwnUpdates) {
    PutShared("abcdefg", "");
    std::vector<unique_fd> held;
    for (unsigned int capitals = 0; capitals < 100; capitals++) {
        std::string name = "abcdefg";
        for (size_t i = 0; i < name.size(); i++) {
            if ((capitals >> i & 1) != 0) name[i] = static_cast<char>(toupper(name[i]));
        }
        const As app(kReader);
        held.push_back(OpenFd(Shared(name), O_RDONLY));
    }
    const unique_fd others = OpenFd(Shared("ABCDEFG"), O_RDONLY);
    ASSERT_EQ(Append(LowerShared("abcdefg"), "1"), "ok");
    EXPECT_EQ(std::ranges::count(held, 1, Unread), 64);
    EXPECT_EQ(Unread(others), 1);
}

TEST_P(SharedMarksTest, SizeIsFollowedAgainAfterAClose) {
    PutShared("f", "");
    const unique_fd other = OpenFd(Shared("F"), O_RDONLY);
    for (int size = 0; size < 6; size += 2) {
        ASSERT_EQ(Append(LowerShared("f"), "1"), "ok");
        const unique_fd fd = OpenFd(Shared("f"), O_RDONLY);
        ASSERT_EQ(Append(LowerShared("f"), "2"), "ok");
        EXPECT_EQ(Unread(fd), size + 2);
        EXPECT_EQ(Unread(other), size + 2);
    }
}

TEST_P(SharedMarksTest, ASpellingOutlivesTheOneThatMadeTheMark) {
    ASSERT_EQ(Mkdir(LowerShared("dir")), "ok");
    ASSERT_EQ(Stat(Shared("dir")), "ok");
    const unique_fd held = OpenFd(Shared("DIR"), O_RDONLY | O_DIRECTORY);
    ASSERT_EQ(Write("/proc/sys/vm/drop_caches", "2"), "ok");
    for (const std::string name : {"a", "b"}) {
        for (const std::string dir : {"DIR/", "Dir/"})
            EXPECT_EQ(Read(Shared(dir + name)), "ENOENT");
        PutShared("dir/" + name, "new");
        for (const std::string dir : {"DIR/", "Dir/"}) EXPECT_EQ(Read(Shared(dir + name)), "new");
    }
}

// The kernel refuses passthrough to a file system that is stacked twice.
using RefusedPassthroughTest = VolumeTest;

TEST_F(RefusedPassthroughTest, SpellingsStayCoherent) {
    // Overlayfs takes no layer on a file system that can fold case.
    ASSERT_EQ(Mkdir(Scratch("layers")), "ok");
    for (const std::string& path : {Lower(), Scratch("layers")}) {
        ASSERT_EQ(Outcome(mount("tmpfs", path.c_str(), "tmpfs", 0, nullptr)), "ok");
    }
    Put("0/f", "old");
    for (const char* layer : {"layers/1", "layers/2"}) {
        const std::string upper = Scratch(layer);
        for (const std::string& path : {upper, upper + ".work"}) ASSERT_EQ(Mkdir(path), "ok");
        const std::string options =
                "lowerdir=" + Lower() + ",upperdir=" + upper + ",workdir=" + upper + ".work";
        if (mount("overlay", Lower().c_str(), "overlay", 0, options.c_str()) != 0) {
            GTEST_SKIP() << "this needs overlayfs: " << Outcome(-1);
        }
    }
    ASSERT_EQ(Write(Lower("0/f"), "old"), "ok");
    Start("passthrough");
    if (Stopped()) return;

    const unique_fd reader = OpenFd(Mounted("0/f"), O_RDWR);
    const unique_fd writer = OpenFd(Mounted("0/F"), O_RDWR);
    ASSERT_PRED2(Contains, Log(), "without passthrough");
    // The same time after each, as within one tick of the clock.
    for (const char* data : {"one", "two"}) {
        ASSERT_EQ(WriteAt(writer.get(), data, 0), "ok");
        ASSERT_EQ(SetTimes(Lower("0/f"), {1000, 0}), "ok");
        EXPECT_EQ(Read(reader.get()), data);
    }
    EXPECT_EQ(Mapping(reader.get(), 3, kReadWrite, MAP_SHARED).outcome(), "ENODEV");
}

}  // namespace

}  // namespace android::sdcardfs::vts
