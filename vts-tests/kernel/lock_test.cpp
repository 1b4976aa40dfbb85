// SPDX-License-Identifier: Apache-2.0

// File locks, which are taken on the backing file.

#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include <android-base/file.h>

#include "fixture.h"

namespace android::extfuse {
namespace {

class LockTest : public KernelTest {
  protected:
    void SetUp() override {
        ASSERT_NO_FATAL_FAILURE(KernelTest::SetUp());
        // The server gives each name a node of its own.
        ASSERT_EQ(ErrnoOf(link(Lower("file").c_str(), Lower("alias").c_str())), 0);
        MountGated();
        file_ = Open("file", O_RDWR);
        alias_ = Open("alias", O_RDWR);
        backing_.reset(open(Lower("file").c_str(), O_RDWR | O_CLOEXEC));
        ASSERT_TRUE(file_ >= 0 && alias_ >= 0 && backing_ >= 0);
        ASSERT_NE(server_->NodeOf("file"), server_->NodeOf("alias"));
    }

    void TearDown() override {
        for (const fuse_opcode opcode : {FUSE_GETLK, FUSE_SETLK, FUSE_SETLKW, FUSE_FLUSH}) {
            EXPECT_TRUE(!server_ || server_->requests(opcode) == 0) << opcode;
        }
        for (unique_fd* fd : {&file_, &alias_, &backing_}) fd->reset();
        KernelTest::TearDown();
    }

    static int Flock(int fd, int operation) { return ErrnoOf(flock(fd, operation | LOCK_NB)); }

    static int Lock(int fd, int command, short type, off_t start = 0, off_t length = 0) {
        struct flock lock = {type, SEEK_SET, start, length, 0};
        return ErrnoOf(fcntl(fd, command, &lock));
    }

    // An open file is another owner than the process, so this sees the test's POSIX locks too.
    static struct flock InTheWayOf(int fd) {
        struct flock lock = {F_WRLCK, SEEK_SET, 0, 0, 0};
        EXPECT_EQ(ErrnoOf(fcntl(fd, F_OFD_GETLK, &lock)), 0);
        return lock;
    }

    static bool SomebodyWaits() {
        std::string locks;
        return base::ReadFileToString("/proc/locks", &locks) &&
               locks.find("->") != std::string::npos;
    }

    unique_fd file_, alias_, backing_;
};

TEST_F(LockTest, FlockExcludesOtherNodesAndTheBackingFile) {
    ASSERT_EQ(Flock(file_, LOCK_EX), 0);
    EXPECT_EQ(Flock(alias_, LOCK_SH), EWOULDBLOCK);
    EXPECT_EQ(Flock(backing_, LOCK_SH), EWOULDBLOCK);

    ASSERT_EQ(Flock(file_, LOCK_SH), 0);
    EXPECT_EQ(Flock(backing_, LOCK_SH), 0);
    ASSERT_EQ(Flock(file_, LOCK_UN), 0);
    EXPECT_EQ(Flock(alias_, LOCK_EX), EWOULDBLOCK);
}

TEST_F(LockTest, PosixLockHoldsThroughAMountStackedOnAnother) {
    Server upper("/proc/self/fd/" + std::to_string(root()));
    upper.AnswerInit();
    const auto bound =
            Binding::Bind(upper.device(), {.programs = TEST_GATED_OPS, .root_fd = upper.source()});
    ASSERT_TRUE(bound.ok()) << bound.error();
    upper.Mount();

    unique_fd file(openat(upper.root(), "file", O_RDWR | O_CLOEXEC));
    ASSERT_EQ(Lock(file, F_SETLK, F_WRLCK), 0);
    EXPECT_EQ(InTheWayOf(backing_).l_type, F_WRLCK);
    file.reset();
    EXPECT_EQ(InTheWayOf(backing_).l_type, F_UNLCK);
    upper.Unmount();
}

TEST_F(LockTest, LocksOfAnOpenFileEndWithItsLastDescriptor) {
    ASSERT_EQ(Flock(file_, LOCK_EX), 0);
    ASSERT_EQ(Lock(file_, F_OFD_SETLK, F_WRLCK), 0);
    EXPECT_EQ(InTheWayOf(file_).l_type, F_UNLCK);
    unique_fd copy(fcntl(file_, F_DUPFD_CLOEXEC, 0));
    file_.reset();
    EXPECT_EQ(Flock(alias_, LOCK_EX), EWOULDBLOCK);
    EXPECT_EQ(Lock(alias_, F_OFD_SETLK, F_RDLCK), EAGAIN);

    copy.reset();
    EXPECT_EQ(Flock(alias_, LOCK_EX), 0);
    EXPECT_EQ(Lock(alias_, F_OFD_SETLK, F_WRLCK), 0);
}

TEST_F(LockTest, PosixLockBelongsToTheProcessAndEndsWithAnyClose) {
    ASSERT_EQ(Lock(file_, F_SETLK, F_WRLCK, 10, 5), 0);
    ASSERT_EQ(Lock(alias_, F_SETLK, F_WRLCK, 15, 5), 0);
    for (const int fd : {alias_.get(), backing_.get()}) {
        const struct flock lock = InTheWayOf(fd);
        EXPECT_EQ(std::tuple(lock.l_type, lock.l_start, lock.l_len, lock.l_pid),
                  std::tuple(F_WRLCK, 10, 10, getpid()));
    }
    EXPECT_EQ(Lock(backing_, F_OFD_SETLK, F_WRLCK, 0, 10), 0);
    EXPECT_EQ(Lock(file_, F_SETLK, F_RDLCK, 9, 1), EAGAIN);

    ASSERT_EQ(TryOpen("alias"), 0);
    EXPECT_EQ(InTheWayOf(backing_).l_type, F_UNLCK);
}

TEST_F(LockTest, WaiterGetsTheLockOrASignal) {
    struct sigaction interrupt = {}, before = {};
    interrupt.sa_handler = [](int) {};
    ASSERT_EQ(sigaction(SIGUSR1, &interrupt, &before), 0);
    ASSERT_EQ(Lock(backing_, F_OFD_SETLK, F_WRLCK), 0);
    ASSERT_EQ(Flock(backing_, LOCK_EX), 0);

    const auto wait_until = [](const std::function<int()>& wait, unique_fd* holder) {
        int result = -1;
        std::thread waiter([&] { result = wait(); });
        EXPECT_TRUE(Eventually(SomebodyWaits));
        if (holder != nullptr) {
            holder->reset();
        } else {
            pthread_kill(waiter.native_handle(), SIGUSR1);
        }
        waiter.join();
        return result;
    };
    EXPECT_EQ(wait_until([&] { return Lock(file_, F_SETLKW, F_WRLCK); }, nullptr), EINTR);
    EXPECT_EQ(wait_until([&] { return ErrnoOf(flock(file_, LOCK_EX)); }, nullptr), EINTR);
    EXPECT_EQ(wait_until([&] { return Lock(file_, F_OFD_SETLKW, F_WRLCK); }, &backing_), 0);
    ASSERT_EQ(Flock(file_, LOCK_EX), 0);
    EXPECT_EQ(wait_until([&] { return ErrnoOf(flock(alias_, LOCK_EX)); }, &file_), 0);
    sigaction(SIGUSR1, &before, nullptr);
}

TEST_F(LockTest, LockGrantedAfterItsDescriptorWasClosedIsUndone) {
    ASSERT_EQ(Lock(backing_, F_OFD_SETLK, F_WRLCK), 0);
    auto waiter = std::async(std::launch::async,
                             [fd = file_.get()] { return Lock(fd, F_SETLKW, F_WRLCK); });
    EXPECT_TRUE(Eventually(SomebodyWaits));
    file_.reset();
    ASSERT_EQ(Lock(backing_, F_OFD_SETLK, F_UNLCK), 0);
    EXPECT_EQ(waiter.get(), EBADF);
    EXPECT_EQ(InTheWayOf(backing_).l_type, F_UNLCK);
}

TEST_F(LockTest, FlockOnADirectoryExcludesTheBackingOne) {
    const unique_fd backing(open(Lower("dir").c_str(), O_RDONLY | O_CLOEXEC));
    unique_fd dir = Open("dir");
    EXPECT_EQ(Flock(dir, LOCK_UN), 0);
    ASSERT_EQ(Flock(dir, LOCK_EX), 0);
    EXPECT_EQ(Flock(backing, LOCK_SH), EWOULDBLOCK);
    EXPECT_EQ(Flock(Open("dir"), LOCK_SH), EWOULDBLOCK);
    dir.reset();
    EXPECT_EQ(Flock(backing, LOCK_EX), 0);
}

TEST_F(LockTest, LocksNeedNoServer) {
    ASSERT_EQ(Lock(file_, F_SETLK, F_WRLCK), 0);
    server_->Exit();
    EXPECT_EQ(InTheWayOf(backing_).l_type, F_WRLCK);
    EXPECT_EQ(Flock(file_, LOCK_EX), 0);
    file_.reset();
    EXPECT_EQ(InTheWayOf(backing_).l_type, F_UNLCK);
    EXPECT_EQ(Flock(backing_, LOCK_EX), 0);
}

}  // namespace
}  // namespace android::extfuse
