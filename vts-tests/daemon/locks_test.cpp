// SPDX-License-Identifier: Apache-2.0

// A lock holds against every way to its file: each view, each spelling and the lower tree.

#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>

#include <atomic>
#include <thread>

#include "support/views.h"

namespace android::sdcardfs::vts {
namespace {

// fcntl() on a range. A length of zero reaches to the end.
std::string Lock(const unique_fd& fd, int command, short type, off_t start = 0, off_t length = 0) {
    struct flock lock = {};
    lock.l_type = type;
    lock.l_start = start;
    lock.l_len = length;
    return Outcome(fcntl(fd.get(), command, &lock));
}

std::string Flock(const unique_fd& fd, int operation) {
    return Outcome(flock(fd.get(), operation | LOCK_NB));
}

// The first lock in the way of writing, as in "write 10+5".
std::string Obstacle(const unique_fd& fd, int command) {
    struct flock lock = {};
    lock.l_type = F_WRLCK;
    if (fcntl(fd.get(), command, &lock) != 0) return Outcome(-1);
    if (lock.l_type == F_UNLCK) return "none";
    return (lock.l_type == F_WRLCK ? "write " : "read ") + std::to_string(lock.l_start) + "+" +
           std::to_string(lock.l_len);
}

// Another process, which opens a file and waits for a record lock on all of it.
class Holder {
  public:
    explicit Holder(const std::string& path) {
        unique_fd to_parent;
        EXPECT_TRUE(base::Pipe(&from_child_, &to_parent, O_CLOEXEC | O_NONBLOCK));
        pid_ = fork();
        if (pid_ != 0) return;
        const unique_fd fd = OpenFd(path, O_RDWR);
        if (Lock(fd, F_SETLKW, F_WRLCK) == "ok" && write(to_parent.get(), "", 1) == 1) pause();
        _exit(1);
    }
    Holder(const Holder&) = delete;
    Holder& operator=(const Holder&) = delete;
    ~Holder() {
        if (pid_ < 0) return;
        kill(pid_, SIGKILL);
        EXPECT_TRUE(WaitUntil([this] { return waitpid(pid_, nullptr, WNOHANG) != 0; }));
    }

    bool HasLock() {
        char byte = 0;
        return has_lock_ = has_lock_ || read(from_child_.get(), &byte, 1) == 1;
    }

  private:
    unique_fd from_child_;
    pid_t pid_;
    bool has_lock_ = false;
};

class LocksTest : public ViewsFixture {
  protected:
    void SetUp() override {
        ViewsFixture::SetUp();
        if (Stopped()) return;
        Put("db", "data");
        StartViews({"-w"});
    }

    std::vector<std::string> Ways() const {
        return {In("write", "db"), In("write", "DB"), In("full", "db"), Lower("db")};
    }
};
INSTANTIATE_TIERS(LocksTest, EveryTier());

TEST_P(LocksTest, ConflictBetweenAnyTwoWays) {
    for (const std::string& first : Ways()) {
        for (const std::string& second : Ways()) {
            SCOPED_TRACE(first + " against " + second);
            const unique_fd one = OpenFd(first, O_RDWR);
            const unique_fd other = OpenFd(second, O_RDWR);

            ASSERT_EQ(Flock(one, LOCK_SH), "ok");
            EXPECT_EQ(Flock(other, LOCK_SH), "ok");
            EXPECT_EQ(Flock(other, LOCK_EX), "EAGAIN");
            EXPECT_EQ(Flock(one, LOCK_UN), "ok");
            EXPECT_EQ(Flock(other, LOCK_EX), "ok");
            EXPECT_EQ(Flock(one, LOCK_SH), "EAGAIN");

            // A process's locks and an open file's have different owners, and ignore flock's.
            ASSERT_EQ(Lock(one, F_SETLK, F_WRLCK, 10, 5), "ok");
            EXPECT_EQ(Obstacle(other, F_OFD_GETLK), "write 10+5");
            EXPECT_EQ(Lock(other, F_OFD_SETLK, F_RDLCK, 14, 1), "EAGAIN");
            EXPECT_EQ(Lock(other, F_OFD_SETLK, F_WRLCK, 15, 0), "ok");
            EXPECT_EQ(Lock(one, F_OFD_SETLK, F_RDLCK, 1 << 30, 1), "EAGAIN");
            EXPECT_EQ(Lock(one, F_SETLK, F_RDLCK, 10, 5), "ok");
            EXPECT_EQ(Lock(other, F_OFD_SETLK, F_RDLCK, 14, 1), "ok");

            EXPECT_EQ(Lock(one, F_SETLK, F_UNLCK), "ok");
            EXPECT_EQ(Lock(other, F_OFD_SETLK, F_UNLCK), "ok");
            EXPECT_EQ(Flock(other, LOCK_UN), "ok");
        }
    }
}

TEST_P(LocksTest, EndWithTheirOwner) {
    const unique_fd lower = OpenFd(Lower("db"), O_RDWR);
    {
        // A process's own locks are never in its way, and any close() drops them.
        const unique_fd fd = OpenFd(In("write", "db"), O_RDWR);
        unique_fd again = OpenFd(In("write", "db"), O_RDONLY);
        ASSERT_EQ(Lock(fd, F_SETLK, F_WRLCK), "ok");
        EXPECT_EQ(Obstacle(again, F_GETLK), "none");
        EXPECT_EQ(Lock(again, F_SETLK, F_RDLCK), "ok");
        EXPECT_EQ(Lock(again, F_SETLK, F_WRLCK), "EBADF");
        EXPECT_EQ(Obstacle(lower, F_OFD_GETLK), "read 0+0");
        again.reset();
        EXPECT_EQ(Obstacle(lower, F_OFD_GETLK), "none");
    }
    {
        // The other two kinds last as long as any copy of the descriptor, whatever else is open.
        const unique_fd bystander = OpenFd(In("write", "db"), O_RDWR);
        unique_fd fd = OpenFd(In("write", "db"), O_RDWR);
        ASSERT_EQ(Flock(fd, LOCK_EX), "ok");
        ASSERT_EQ(Lock(fd, F_OFD_SETLK, F_WRLCK), "ok");
        fd.reset(dup(fd.get()));
        EXPECT_EQ(Flock(lower, LOCK_SH), "EAGAIN");
        EXPECT_EQ(Obstacle(lower, F_OFD_GETLK), "write 0+0");
        fd.reset();
        // FUSE sends the release of a file in the background.
        EXPECT_TRUE(WaitUntil([&] { return Flock(bystander, LOCK_EX) == "ok"; }));
        EXPECT_TRUE(WaitUntil([&] { return Obstacle(lower, F_OFD_GETLK) == "none"; }));
    }
    {
        Holder holder(In("full", "DB"));
        ASSERT_TRUE(WaitUntil([&] { return holder.HasLock(); }));
        EXPECT_EQ(Lock(OpenFd(In("read", "db"), O_RDONLY), F_SETLK, F_RDLCK), "EAGAIN");
    }
    EXPECT_EQ(Obstacle(lower, F_GETLK), "none");
}

TEST_P(LocksTest, WaitersSleepWithoutBlockingOthers) {
    const unique_fd lower = OpenFd(Lower("db"), O_RDWR);
    ASSERT_EQ(Lock(lower, F_OFD_SETLK, F_WRLCK), "ok");
    Holder patient(In("write", "db"));
    {
        // Its end fails the test unless it can be killed while it waits.
        Holder killed(In("full", "db"));
        EXPECT_EQ(Read(In("read", "db")), "data");
        EXPECT_FALSE(killed.HasLock());
    }

    // More than a daemon would have threads for.
    constexpr int kWaiters = 40;
    ASSERT_EQ(Flock(lower, LOCK_EX), "ok");
    std::atomic<int> started = 0;
    std::atomic<int> served = 0;
    std::thread waiters(InParallel, kWaiters, [&](int) {
        const unique_fd fd = OpenFd(In("write", "db"), O_RDWR);
        started++;
        EXPECT_EQ(Outcome(flock(fd.get(), LOCK_EX)), "ok");
        served++;
    });
    EXPECT_TRUE(WaitUntil([&] { return started == kWaiters; }));
    EXPECT_EQ(Write(In("write", "other"), "data"), "ok");
    EXPECT_EQ(served, 0);
    EXPECT_EQ(Flock(lower, LOCK_UN), "ok");
    waiters.join();

    EXPECT_FALSE(patient.HasLock());
    EXPECT_EQ(Lock(lower, F_OFD_SETLK, F_UNLCK), "ok");
    EXPECT_TRUE(WaitUntil([&] { return patient.HasLock(); }));
}

}  // namespace
}  // namespace android::sdcardfs::vts
