// SPDX-License-Identifier: Apache-2.0

// Every way to a file that is not a plain walk from the root. Descriptors are opened by the owner
// and used by another uid, as if passed over binder or kept past a revocation.

#include <linux/fs.h>
#include <linux/stat.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "support/fixture.h"
#include "support/observer.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kHome[] = "0/Android/data/com.example.game";
constexpr char kSave[] = "0/Android/data/com.example.game/save";

std::string ProcPath(const unique_fd& fd) {
    return "/proc/self/fd/" + std::to_string(fd.get());
}

class WaysInTest : public TierTest {
  protected:
    void Prepare() override {
        Put(kSave, "secret");
        PutDirectory(std::string(kHome) + "/empty");
        PutShared("f", "shared");
    }

    unique_fd OpenAsOwner(const std::string& path, int flags) const {
        const As owner(kGame);
        unique_fd fd = OpenFd(Mounted(path), flags);
        EXPECT_EQ(Outcome(fd.get()), "ok") << path;
        return fd;
    }

    void ExpectHiddenBelow(int dir) const {
        {
            const As owner(kGame);
            EXPECT_EQ(ReadAt(dir, "save"), "secret");
        }
        const As other(kWriter);
        struct stat st = {};
        EXPECT_EQ(Outcome(fstatat(dir, "save", &st, 0)), "ENOENT");
        EXPECT_EQ(ReadAt(dir, "save"), "ENOENT");
        EXPECT_EQ(ReadAt(dir, "."), "ENOENT");
        EXPECT_EQ(Outcome(unique_fd(openat(dir, "new", O_CREAT | O_WRONLY, 0664)).get()), "ENOENT");
        EXPECT_EQ(Outcome(mkdirat(dir, "new", 0775)), "ENOENT");
        EXPECT_EQ(Outcome(mkdirat(dir, "empty", 0775)), "ENOENT");
        EXPECT_EQ(Outcome(unlinkat(dir, "save", 0)), "ENOENT");
        EXPECT_EQ(Outcome(unlinkat(dir, "empty", AT_REMOVEDIR)), "ENOENT");
        EXPECT_EQ(Outcome(utimensat(dir, "save", nullptr, 0)), "ENOENT");
        EXPECT_EQ(Outcome(renameat(dir, "save", AT_FDCWD, Shared("loot").c_str())), "ENOENT");
        EXPECT_EQ(Outcome(renameat(AT_FDCWD, Shared("f").c_str(), dir, "gift")), "ENOENT");
        EXPECT_EQ(List(Lower(kHome)), "empty save");
    }
};
INSTANTIATE_TIERS(WaysInTest, EveryTier());

TEST_P(WaysInTest, HeldDirectoriesGiveNoAccess) {
    const unique_fd dir = OpenAsOwner(kHome, O_RDONLY);
    ExpectHiddenBelow(dir.get());
    ExpectHiddenBelow(OpenAsOwner(kHome, O_PATH).get());
    ASSERT_EQ(Outcome(fchdir(dir.get())), "ok");
    ExpectHiddenBelow(AT_FDCWD);

    {
        const As owner(kGame);
        ASSERT_EQ(List(dir.get()), "empty save");
    }
    const As other(kWriter);
    EXPECT_EQ(List(dir.get()), "ENOENT");
    EXPECT_EQ(Outcome(fchdir(dir.get())), "ENOENT");
}

TEST_P(WaysInTest, DotDotIsNoWayRound) {
    PutDirectory("0/Android/data/com.example.other");
    Put("10/Download/f", "theirs");
    ASSERT_EQ(Read(Mounted(kSave)), "secret");
    const As other(kOther);
    const unique_fd own = OpenFd(Mounted("0/Android/data/com.example.other"), O_PATH);
    EXPECT_EQ(ReadAt(own.get(), "../com.example.game/save"), "ENOENT");
    EXPECT_EQ(ReadAt(own.get(), ".."), "EACCES");
    EXPECT_EQ(ReadAt(own.get(), "../../../Download/f"), "EACCES");
    EXPECT_EQ(ReadAt(own.get(), "../../../../10/Download/f"), "EACCES");
}

TEST_P(WaysInTest, ReopeningThroughProcIsANewOpen) {
    for (const int flags : {O_PATH, O_RDONLY}) {
        const unique_fd fd = OpenAsOwner(kSave, flags);
        const As other(kWriter);
        EXPECT_EQ(Read(ProcPath(fd)), "ENOENT");
        EXPECT_EQ(Open(ProcPath(fd), O_WRONLY | O_TRUNC), "ENOENT");
        EXPECT_EQ(Access(ProcPath(fd), R_OK), "ENOENT");
        EXPECT_EQ(Truncate(ProcPath(fd), 0), "ENOENT");
        EXPECT_EQ(SetTimes(ProcPath(fd), {1, 0}), "ENOENT");
        EXPECT_NE(Outcome(linkat(AT_FDCWD, ProcPath(fd).c_str(), AT_FDCWD, Shared("link").c_str(),
                                 AT_SYMLINK_FOLLOW)),
                  "ok");
        const As owner(kGame);
        EXPECT_EQ(Read(ProcPath(fd)), "secret");
    }
    const As reader(kReader);
    const unique_fd fd = OpenFd(Shared("f"), O_RDONLY);
    EXPECT_EQ(Read(ProcPath(fd)), "shared");
    EXPECT_EQ(Open(ProcPath(fd), O_RDWR), "EACCES");
}

TEST_P(WaysInTest, CallsThatOnlyLookAreCheckedToo) {
    const std::string save = Mounted(kSave);
    for (const uid_t uid : {kGame, kWriter}) {
        SCOPED_TRACE(uid);
        const As caller(uid);
        const std::string expected = uid == kGame ? "ok" : "ENOENT";
        struct statx st = {};
        EXPECT_EQ(Outcome(syscall(__NR_statx, AT_FDCWD, save.c_str(), AT_STATX_DONT_SYNC,
                                  STATX_BASIC_STATS, &st)),
                  expected);
        EXPECT_EQ(Open(save, O_PATH), expected);
        EXPECT_EQ(Access(save, F_OK), expected);
        EXPECT_EQ(Access(save, R_OK | W_OK), expected);
        EXPECT_EQ(Outcome(chdir(Mounted(kHome).c_str())), expected);
        EXPECT_EQ(Watch(save), expected);
        EXPECT_EQ(Watch(Mounted(kHome)), expected);
    }
    const As reader(kReader);
    EXPECT_EQ(Access(Shared("f"), R_OK), "ok");
    EXPECT_EQ(Access(Shared("f"), W_OK), "EACCES");
    EXPECT_EQ(Access(Mounted("0/Android/data"), X_OK), "ok");
    EXPECT_EQ(Access(Mounted("0/Android/data"), R_OK), "EACCES");
}

TEST_P(WaysInTest, ExtendedAttributesAreNoWayIn) {
    ASSERT_EQ(Outcome(setxattr(Lower(kSave).c_str(), "user.note", "secret", 6, 0)), "ok");
    const unique_fd held = OpenAsOwner(kSave, O_PATH);
    const std::string save = Mounted(kSave);
    char value[64] = {};
    const As other(kReader);
    EXPECT_EQ(Outcome(getxattr(save.c_str(), "user.note", value, sizeof(value))), "ENOENT");
    EXPECT_EQ(Outcome(listxattr(save.c_str(), value, sizeof(value))), "ENOENT");
    EXPECT_EQ(Outcome(setxattr(save.c_str(), "user.note", "x", 1, 0)), "ENOENT");
    EXPECT_EQ(Outcome(removexattr(save.c_str(), "user.note")), "ENOENT");
    EXPECT_LT(getxattr(ProcPath(held).c_str(), "user.note", value, sizeof(value)), 0);
    EXPECT_LT(removexattr(ProcPath(held).c_str(), "user.note"), 0);
    EXPECT_LT(setxattr(Shared("f").c_str(), "user.note", "x", 1, 0), 0);
    EXPECT_EQ(Outcome(getxattr(LowerShared("f").c_str(), "user.note", value, 1)), "ENODATA");
}

TEST_P(WaysInTest, BothEndsOfARenameAreChecked) {
    const std::string own = Mounted("0/Android/data/com.example.reader/f");
    Put("0/Android/data/com.example.reader/f", "own");
    PutDirectory("10/Download");
    for (const unsigned int flags : {0, RENAME_NOREPLACE, RENAME_EXCHANGE}) {
        SCOPED_TRACE(flags);
        const As writer(kWriter);
        EXPECT_EQ(Rename(Mounted(kSave), Shared("f"), flags), "ENOENT");
        EXPECT_EQ(Rename(Mounted(kHome), Shared("loot"), flags), "ENOENT");
        EXPECT_EQ(Rename(Shared("f"), Mounted(kSave), flags), "ENOENT");
        EXPECT_EQ(Rename(Shared("f"), Mounted(kHome), flags), "ENOENT");
        EXPECT_EQ(Rename(Shared("f"), Mounted("0/Android/data/com.absent"), flags), "ENOENT");
        EXPECT_EQ(Rename(Shared("f"), Mounted("10/Download/f"), flags), "EACCES");
    }
    const As reader(kReader);
    EXPECT_EQ(Rename(own, Shared("new")), "EACCES");
    EXPECT_EQ(Rename(Shared("f"), own), "EACCES");
    EXPECT_EQ(Rename(own, Shared("f"), RENAME_EXCHANGE), "EACCES");
    EXPECT_EQ(Read(own), "own");
    EXPECT_EQ(Read(Shared("f")), "shared");
}

TEST_P(WaysInTest, PassedFileStaysUsable) {
    const unique_fd fd = OpenAsOwner(kSave, O_RDWR);
    Uninstall("com.example.game");
    Status();
    for (const uid_t uid : {kGame, kOther, InUser(10, kOther), uid_t{99000}}) {
        SCOPED_TRACE(uid);
        const As caller(uid);
        // In the lower tiers this also drops the entries on the way to the file.
        ASSERT_NE(Stat(Mounted(kSave)), "ok");
        const std::string data = "uid " + std::to_string(uid);
        EXPECT_EQ(Outcome(ftruncate(fd.get(), 0)), "ok");
        EXPECT_EQ(WriteAt(fd.get(), data, 0), "ok");
        EXPECT_EQ(Outcome(fsync(fd.get())), "ok");
        EXPECT_EQ(StatOf(fd.get()).st_size, static_cast<off_t>(data.size()));
        EXPECT_EQ(Read(fd.get()), data);
        EXPECT_EQ(Mapping(fd.get(), data.size(), PROT_READ, MAP_SHARED).Read(), data);
        EXPECT_EQ(Outcome(close(dup(fd.get()))), "ok");
    }
}

// What only the gate can do.
using GateTest = WaysInTest;
INSTANTIATE_TIERS(GateTest, KernelTier());

TEST_P(GateTest, WatchingNeedsTheRightToRead) {
    const unique_fd dir = OpenAsOwner(kHome, O_PATH);
    const As other(kWriter);
    EXPECT_EQ(Watch(ProcPath(dir)), "ENOENT");
    EXPECT_EQ(Watch(Mounted("0/Android/data")), "EACCES");
    EXPECT_EQ(Watch(Shared("")), "ok");
}

TEST_P(GateTest, RefusedCallerDoesNotDisturbTheOwner) {
    const unique_fd held = OpenAsOwner(kSave, O_RDONLY);
    const uint64_t requests = DaemonRequests();
    for (const uid_t uid : {kOther, kWriter, InUser(10, kGame)}) {
        const As other(uid);
        EXPECT_NE(Stat(Mounted(kSave)), "ok");
        EXPECT_NE(Write(Mounted(kSave), ""), "ok");
        EXPECT_NE(Mkdir(Mounted(kHome)), "ok");
        EXPECT_NE(Rmdir(Mounted(kHome)), "ok");
        EXPECT_NE(Rename(Mounted(kHome), Mounted(kHome) + "2"), "ok");
    }
    // A dropped entry would show as deleted, and would have to be looked up again.
    char target[PATH_MAX] = {};
    ASSERT_GT(readlink(ProcPath(held).c_str(), target, sizeof(target) - 1), 0);
    EXPECT_EQ(target, Mounted(kSave));
    EXPECT_EQ(ReadAs(kGame, kSave), "secret");
    EXPECT_EQ(DaemonRequests(), requests) << Control("stats").out;
}

}  // namespace
}  // namespace android::sdcardfs::vts
