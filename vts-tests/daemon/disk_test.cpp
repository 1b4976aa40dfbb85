// SPDX-License-Identifier: Apache-2.0

// A lower file system that is full, over quota, frozen, failing or gone.

#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/quota.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include <android-base/strings.h>

#include "support/disk.h"
#include "support/fixture.h"
#include "support/load.h"

namespace android::sdcardfs::vts {
namespace {

constexpr size_t kChunk = size_t{256} << 10;
constexpr int kDiskMebibytes = 12;

class DiskTest : public VolumeTest, public testing::WithParamInterface<std::string> {
  protected:
    void StartOnDisk(const Arguments& mkfs_options = {}, const std::string& mount_options = "") {
        disk_.Mount(Lower(), kDiskMebibytes, mkfs_options, mount_options);
        if (Stopped()) return;
        PutDirectory("0/Download");
        Start(GetParam());
    }

    std::string Shared(const std::string& name) const { return Mounted("0/Download/" + name); }
    std::string LowerShared(const std::string& name) const { return Lower("0/Download/" + name); }

    // Writes until it cannot, and returns why. All that a write has accepted must be there.
    std::string Fill(const std::string& name) const {
        const std::string chunk = Pattern(kChunk);
        std::string accepted;
        std::string outcome;
        {
            const As app(kWriter);
            const unique_fd fd = OpenFd(Shared(name), O_WRONLY | O_CREAT | O_EXCL);
            ssize_t count = fd.get();
            while (count >= 0 && (count = write(fd.get(), chunk.data(), chunk.size())) > 0) {
                accepted.append(chunk, 0, count);
            }
            outcome = Outcome(count);
            EXPECT_EQ(Outcome(fsync(fd.get())), "ok");
        }
        EXPECT_GE(accepted.size(), kChunk);
        EXPECT_TRUE(Read(LowerShared(name)) == accepted);
        return outcome;
    }

    void ExpectNoRoom(const std::string& error) const {
        const As app(kWriter);
        const unique_fd fd = OpenFd(Shared("big"), O_WRONLY);
        EXPECT_EQ(Outcome(fallocate(fd.get(), 0, StatOf(fd.get()).st_size, 4 * kChunk)), error);
        // The blocks that the failed write left free may be enough for a few more.
        std::string outcome = "ok";
        for (int i = 0; i < 100 && outcome == "ok"; i++) {
            outcome = Mkdir(Shared("dir" + std::to_string(i)));
        }
        EXPECT_EQ(outcome, error);
    }

    // As vold does, right after it has unmounted ours.
    void ExpectEjectable() const {
        EXPECT_TRUE(WaitUntil([&] { return umount(Lower().c_str()) == 0; }));
        EXPECT_TRUE(WaitUntil([&] { return !disk_.InUse(); }));
    }

    void LimitQuota(int type, uint32_t id, uint64_t bytes) const {
        dqblk limit = {};
        limit.dqb_bhardlimit = bytes / 1024;
        limit.dqb_valid = QIF_BLIMITS;
        EXPECT_EQ(Outcome(quotactl(QCMD(Q_SETQUOTA, type), disk_.device().c_str(),
                                   static_cast<int>(id), reinterpret_cast<char*>(&limit))),
                  "ok");
    }

    Disk disk_;
};
INSTANTIATE_TEST_SUITE_P(, DiskTest, testing::Values("bpf", "passthrough", "none"),
                         [](const auto& info) { return info.param + "_plain"; });

TEST_P(DiskTest, FullGivesEnospcAndSparesTheReservedBlocks) {
    StartOnDisk({"-m25"});
    if (Stopped()) return;
    EXPECT_EQ(Fill("big"), "ENOSPC");
    ExpectNoRoom("ENOSPC");

    struct statvfs lower = {};
    ASSERT_EQ(Outcome(statvfs(Lower().c_str(), &lower)), "ok");
    EXPECT_GE(lower.f_bfree, lower.f_blocks / 4);
    EXPECT_EQ(Write(Lower("reserved"), Pattern(kChunk)), "ok");

    const As app(kWriter);
    ASSERT_EQ(Unlink(Shared("big")), "ok");
    EXPECT_TRUE(WaitUntil([&] { return Write(Shared("next"), Pattern(kChunk)) == "ok"; }));
}

TEST_P(DiskTest, QuotaGivesEdquot) {
    constexpr uint64_t kLimit = 4 * kChunk;
    StartOnDisk({"-Oquota,project"}, "usrquota,prjquota");
    if (Stopped()) return;

    // Whichever owner and project a new file gets.
    const auto make_sample = [this] {
        const As app(kWriter);
        return Write(Shared("sample"), "");
    };
    fsxattr attributes = {};
    const unique_fd top = OpenFd(LowerShared(""), O_RDONLY);
    ASSERT_EQ(Outcome(ioctl(top.get(), FS_IOC_FSGETXATTR, &attributes)), "ok");
    attributes.fsx_projid = 1000;
    attributes.fsx_xflags |= FS_XFLAG_PROJINHERIT;
    ASSERT_EQ(Outcome(ioctl(top.get(), FS_IOC_FSSETXATTR, &attributes)), "ok");
    ASSERT_EQ(make_sample(), "ok");
    const unique_fd sample = OpenFd(LowerShared("sample"), O_RDONLY);
    ASSERT_EQ(Outcome(ioctl(sample.get(), FS_IOC_FSGETXATTR, &attributes)), "ok");

    constexpr int kProjectQuota = 2;
    LimitQuota(kProjectQuota, attributes.fsx_projid, kLimit);
    EXPECT_EQ(Fill("in-project"), "EDQUOT");
    EXPECT_LE(StatOf(LowerShared("in-project")).st_size, static_cast<off_t>(kLimit));

    LimitQuota(kProjectQuota, attributes.fsx_projid, 0);
    LimitQuota(USRQUOTA, StatOf(sample.get()).st_uid, 2 * kLimit);
    EXPECT_EQ(Fill("big"), "EDQUOT");
    EXPECT_LE(StatOf(LowerShared("big")).st_size, static_cast<off_t>(kLimit + kChunk));
    ExpectNoRoom("EDQUOT");
}

TEST_P(DiskTest, ReadAndSyncErrorsGiveEio) {
    StartOnDisk();
    if (Stopped()) return;
    const std::string data = Pattern(kChunk);
    Put("0/Download/f", data);
    const unique_fd lower = OpenFd(LowerShared("f"), O_RDONLY);
    ASSERT_EQ(Outcome(syncfs(lower.get())), "ok");
    ASSERT_EQ(posix_fadvise(lower.get(), 0, 0, POSIX_FADV_DONTNEED), 0);

    const As app(kWriter);
    const unique_fd fd = OpenFd(Shared("f"), O_RDWR);
    disk_.PullOut();
    EXPECT_EQ(Read(fd.get()).substr(0, 20), "EIO");
    disk_.PutBack();
    EXPECT_TRUE(Read(fd.get()) == data);

    ASSERT_EQ(WriteAt(fd.get(), "lost", 0), "ok");
    disk_.PullOut();
    EXPECT_EQ(Outcome(fdatasync(fd.get())), "EIO");
}

// The kernel sends no FUSE_SYNCFS to a /dev/fuse server, so only the bpf tier can pass syncfs() on.
using SyncfsTest = DiskTest;
INSTANTIATE_TEST_SUITE_P(, SyncfsTest, testing::Values("bpf"),
                         [](const auto& info) { return info.param + "_plain"; });

TEST_P(SyncfsTest, WritesToTheDiskOrSaysWhyNot) {
    StartOnDisk();
    if (Stopped()) return;
    const std::string data = Pattern(4096);
    const unique_fd fd = OpenFd(Shared("f"), O_RDWR | O_CREAT);
    ASSERT_EQ(WriteAt(fd.get(), data, 0), "ok");
    ASSERT_EQ(Outcome(syncfs(fd.get())), "ok");
    EXPECT_TRUE(Contains(Read(disk_.device()), data));

    ASSERT_EQ(WriteAt(fd.get(), "lost", 0), "ok");
    disk_.PullOut();
    EXPECT_EQ(Outcome(syncfs(fd.get())), "EIO");
}

TEST_P(DiskTest, PulledOutUnderLoad) {
    StartOnDisk();
    if (Stopped()) return;
    {
        Load load(*this);
        load.AwaitSteps(10);
        load.AllowErrors();
        disk_.PullOut();
        // Until now the page cache hides it.
        EXPECT_NE(Outcome(syncfs(OpenFd(Lower(), O_RDONLY).get())), "ok");
        load.AwaitErrors();
    }
    EXPECT_EQ(Status()["accel"], GetParam());
    ASSERT_EQ(Outcome(umount(Mounted().c_str())), "ok");
    ExpectEjectable();
}

TEST_P(DiskTest, NothingPinsItAfterUnmount) {
    StartOnDisk();
    if (Stopped()) return;
    {
        Load load(*this);
        load.AwaitSteps(15);
        load.Verify();
    }
    ASSERT_EQ(Mkdir(Shared("dir")), "ok");
    {
        const unique_fd dir = OpenFd(Shared("dir"), O_RDONLY);
        const unique_fd file = OpenFd(Shared("f"), O_RDWR | O_CREAT);
        ASSERT_EQ(WriteAt(file.get(), "data", 0), "ok");
        EXPECT_EQ(Mapping(file.get(), 4, PROT_READ, MAP_SHARED).Read(), "data");
        EXPECT_EQ(Outcome(lockf(file.get(), F_TLOCK, 0)), "ok");
        EXPECT_EQ(Unlink(Shared("f")), "ok");
        EXPECT_EQ(Rmdir(Shared("dir")), "ok");
    }
    ASSERT_EQ(Outcome(umount(Lower().c_str())), "EBUSY");
    ASSERT_EQ(Outcome(umount(Mounted().c_str())), "ok");
    ExpectEjectable();
}

bool IsInCall(pid_t thread) {
    const std::string stat = Read("/proc/self/task/" + std::to_string(thread) + "/stat");
    return Contains(stat, ") S ") || Contains(stat, ") D ");
}

// On a frozen file system a change waits in the daemon, and a read does not.
TEST_P(DiskTest, OneUidCannotTakeEveryThread) {
    constexpr int kCallers = 48;
    StartOnDisk();
    if (Stopped()) return;
    std::vector<unique_fd> files;
    for (int i = 0; i < kCallers; i++) {
        Put("0/Download/" + std::to_string(i), "data");
        files.push_back(OpenFd(Shared(std::to_string(i)), O_RDWR));
    }
    Put("0/Android/data/com.example.game/save", "data");
    const unique_fd lower = OpenFd(Lower(), O_RDONLY);
    ASSERT_EQ(Outcome(ioctl(lower.get(), FIFREEZE, 0)), "ok");

    std::vector<std::atomic<pid_t>> blocked(kCallers);
    std::atomic<bool> served = false;
    std::atomic<bool> thawed = false;
    InParallel(kCallers + 2, [&](int i) {
        if (i < kCallers) {
            const As app(kWriter);
            blocked[i] = gettid();
            EXPECT_EQ(Outcome(ftruncate(files[i].get(), 0)), "ok");
            EXPECT_TRUE(thawed) << "the call did not wait";
        } else if (i == kCallers) {
            for (const std::atomic<pid_t>& thread : blocked) {
                EXPECT_TRUE(WaitUntil([&] { return thread != 0 && (thawed || IsInCall(thread)); }));
            }
            EXPECT_EQ(ReadAs(kGame, "0/Android/data/com.example.game/save"), "data");
            served = true;
        } else {
            EXPECT_TRUE(WaitUntil([&] { return served.load(); })) << "the other app has to wait";
            thawed = true;
            EXPECT_EQ(Outcome(ioctl(lower.get(), FITHAW, 0)), "ok");
        }
    });
}

using PageCacheDiskTest = DiskTest;
INSTANTIATE_TEST_SUITE_P(, PageCacheDiskTest, testing::Values("none"),
                         [](const auto& info) { return info.param + "_plain"; });

// The second write waits for the page that the first has locked.
TEST_P(PageCacheDiskTest, KillingBothProcessesDuringWritesByTwoSpellingsHangsNobody) {
    StartOnDisk();
    if (Stopped()) return;
    Put("0/Download/f", "data");
    const unique_fd files[] = {OpenFd(Shared("f"), O_RDWR), OpenFd(Shared("F"), O_WRONLY)};
    Fields status = Status();
    const pid_t server = std::stoi(status["pid"]);
    // So that only the writes start children.
    ASSERT_EQ(Outcome(flock(files[0].get(), LOCK_SH)), "ok");
    usleep(200'000);
    const size_t children = Children(server).size();
    const unique_fd lower = OpenFd(Lower(), O_RDONLY);
    ASSERT_EQ(Outcome(ioctl(lower.get(), FIFREEZE, 0)), "ok");

    const auto is_stuck = [&] {
        const std::string tasks = "/proc/" + status["pid"] + "/task/";
        const auto waits = [&](const std::string& task) {
            return Contains(Read(tasks + task + "/stat"), ") D ");
        };
        return std::ranges::any_of(base::Split(List(tasks), " "), waits) &&
               Children(server).size() == children;
    };
    std::atomic<bool> second = false;
    std::atomic<int> returned = 0;
    InParallel(3, [&](int thread) {
        if (thread < 2) {
            if (thread == 1) {
                EXPECT_TRUE(WaitUntil(is_stuck));
                second = true;
            }
            WriteAt(files[thread].get(), "x", 1);
            returned++;
            return;
        }
        EXPECT_TRUE(WaitUntil([&] { return second && Children(server).size() > children; }));
        usleep(200'000);
        kill(std::stoi(status["supervisor_pid"]), SIGKILL);
        kill(server, SIGKILL);
        EXPECT_EQ(Outcome(ioctl(lower.get(), FITHAW, 0)), "ok");
        waitpid(std::stoi(status["supervisor_pid"]), nullptr, 0);
        EXPECT_TRUE(WaitUntil([&] { return returned == 2; }));
        umount2(Mounted().c_str(), MNT_FORCE);
    });
    ReapChildren();
}

}  // namespace
}  // namespace android::sdcardfs::vts
