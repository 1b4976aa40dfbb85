// SPDX-License-Identifier: Apache-2.0

// Opening files and moving data, as an app with the write grant.

#include <linux/aio_abi.h>
#include <linux/falloc.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <cstring>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

// Several requests long, and not a whole number of pages.
constexpr size_t kLarge = 1300 * 1024 + 17;
constexpr size_t kSmall = 40 * 1024 + 5;

using FileIoTest = TierTest;
INSTANTIATE_TIERS(FileIoTest, EveryTier());

TEST_P(FileIoTest, DataReachesTheLowerFileAndComesBack) {
    const std::string data = Pattern(kLarge);
    PutShared("old", data);
    const As app(kWriter);
    EXPECT_TRUE(Read(Shared("old")) == data);

    ASSERT_EQ(Write(Shared("new"), data), "ok");
    EXPECT_TRUE(Read(LowerShared("new")) == data);
    // A later open must not trip over what an earlier one left in the caches.
    for (int i = 0; i < 3; i++) EXPECT_TRUE(Read(Shared("new")) == data);
    EXPECT_EQ(StatOf(LowerShared("new")).st_uid, kMediaRw);
    EXPECT_EQ(StatOf(LowerShared("new")).st_gid, kMediaRw);
}

TEST_P(FileIoTest, OpenFlagsHaveTheirMeaning) {
    const As app(kWriter);
    const std::string file = Shared("f");
    EXPECT_EQ(Open(file, O_RDONLY), "ENOENT");
    EXPECT_EQ(Open(file, O_WRONLY | O_CREAT | O_EXCL), "ok");
    EXPECT_EQ(Open(file, O_WRONLY | O_CREAT | O_EXCL), "EEXIST");
    EXPECT_EQ(Write(file, "abc"), "ok");
    EXPECT_EQ(Open(file, O_RDWR | O_CREAT), "ok");
    EXPECT_EQ(Append(file, "def"), "ok");
    EXPECT_EQ(Read(file), "abcdef");

    EXPECT_EQ(WriteAt(OpenFd(file, O_RDONLY).get(), "x", 0), "EBADF");
    EXPECT_EQ(Read(OpenFd(file, O_WRONLY).get()), "EBADF");
    EXPECT_EQ(Read(OpenFd(file, O_PATH).get()), "EBADF");
    EXPECT_EQ(WriteAt(OpenFd(file, O_WRONLY | O_SYNC).get(), "X", 1), "ok");
    EXPECT_EQ(Read(OpenFd(file, O_RDONLY | O_NONBLOCK | O_NOFOLLOW).get()), "aXcdef");

    EXPECT_EQ(Open(file, O_RDONLY | O_DIRECTORY), "ENOTDIR");
    EXPECT_EQ(Open(file + "/below", O_RDONLY), "ENOTDIR");
    EXPECT_EQ(Open(Shared(""), O_WRONLY), "EISDIR");
    EXPECT_EQ(Open(Shared("missing/f"), O_WRONLY | O_CREAT), "ENOENT");

    EXPECT_EQ(Open(file, O_WRONLY | O_TRUNC), "ok");
    EXPECT_EQ(StatOf(file).st_size, 0);
    EXPECT_EQ(Read(LowerShared("f")), "");
}

TEST_P(FileIoTest, OffsetsPastFourGibibytesWork) {
    constexpr off_t kFar = off_t{5} << 30;
    const As app(kWriter);
    const unique_fd fd = OpenFd(Shared("sparse"), O_RDWR | O_CREAT);
    ASSERT_EQ(WriteAt(fd.get(), "end", kFar), "ok");
    EXPECT_EQ(StatOf(Shared("sparse")).st_size, kFar + 3);
    EXPECT_EQ(lseek(fd.get(), 0, SEEK_END), kFar + 3);
    EXPECT_EQ(lseek(fd.get(), 0, SEEK_DATA), kFar);

    char buffer[8] = {};
    ASSERT_EQ(pread(fd.get(), buffer, sizeof(buffer), kFar - 1), 4);
    EXPECT_EQ(std::string(buffer, 4), std::string("\0end", 4));
}

TEST_P(FileIoTest, SharedMappingAgreesWithReadAndWrite) {
    std::string data = Pattern(kSmall);
    PutShared("f", data);
    const As app(kWriter);
    const unique_fd fd = OpenFd(Shared("f"), O_RDWR);
    const Mapping mapping(fd.get(), kSmall, PROT_READ | PROT_WRITE, MAP_SHARED);
    ASSERT_EQ(mapping.outcome(), "ok");
    EXPECT_TRUE(mapping.Read() == data);

    memcpy(mapping.data() + 4094, "mapped", 6);
    ASSERT_EQ(WriteAt(fd.get(), "written", 20000), "ok");
    data.replace(4094, 6, "mapped").replace(20000, 7, "written");
    EXPECT_TRUE(mapping.Read() == data);
    EXPECT_TRUE(Read(fd.get()) == data);

    ASSERT_EQ(Outcome(msync(mapping.data(), kSmall, MS_SYNC)), "ok");
    EXPECT_TRUE(Read(LowerShared("f")) == data);
}

TEST_P(FileIoTest, MappingOutlivesItsDescriptor) {
    PutShared("f", "before");
    const As app(kWriter);
    {
        const Mapping mapping(OpenFd(Shared("f"), O_RDWR).get(), 6, PROT_READ | PROT_WRITE,
                              MAP_SHARED);
        ASSERT_EQ(mapping.outcome(), "ok");
        memcpy(mapping.data(), "after!", 6);
    }
    EXPECT_EQ(Read(Shared("f")), "after!");
    EXPECT_EQ(Read(LowerShared("f")), "after!");
}

TEST_P(FileIoTest, ReadOnlyDescriptorMapsPrivatelyButNotForWriting) {
    PutShared("f", "before");
    const As app(kReader);
    const unique_fd fd = OpenFd(Shared("f"), O_RDONLY);
    const Mapping copy(fd.get(), 6, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    ASSERT_EQ(copy.Read(), "before");
    memcpy(copy.data(), "after!", 6);
    EXPECT_EQ(Outcome(msync(copy.data(), 6, MS_SYNC)), "ok");

    EXPECT_EQ(Mapping(fd.get(), 6, PROT_WRITE, MAP_SHARED).outcome(), "EACCES");
    const Mapping shared(fd.get(), 6, PROT_READ, MAP_SHARED);
    EXPECT_EQ(shared.Read(), "before");
    EXPECT_EQ(Outcome(mprotect(shared.data(), 6, PROT_READ | PROT_WRITE)), "EACCES");
    EXPECT_EQ(Read(LowerShared("f")), "before");
}

TEST_P(FileIoTest, SpliceSendfileAndCopyFileRangeCopy) {
    const std::string data = Pattern(kSmall);
    PutShared("from", data);
    const As app(kWriter);
    unique_fd pipe_out;
    unique_fd pipe_in;
    ASSERT_TRUE(base::Pipe(&pipe_out, &pipe_in));

    const auto check = [&](const char* name, const std::function<ssize_t(int, int)>& copy_some) {
        const unique_fd from = OpenFd(Shared("from"), O_RDONLY);
        const unique_fd to = OpenFd(Shared(name), O_WRONLY | O_CREAT);
        ssize_t count = 0;
        while ((count = copy_some(from.get(), to.get())) > 0) {
        }
        EXPECT_EQ(Outcome(count), "ok") << name;
        EXPECT_EQ(StatOf(to.get()).st_size, static_cast<off_t>(kSmall)) << name;
        EXPECT_TRUE(Read(Shared(name)) == data) << name;
    };
    check("sendfile", [](int from, int to) { return sendfile(to, from, nullptr, kSmall); });
    check("splice", [&](int from, int to) {
        const ssize_t count = splice(from, nullptr, pipe_in.get(), nullptr, 16384, 0);
        return count <= 0 ? count : splice(pipe_out.get(), nullptr, to, nullptr, count, 0);
    });
    check("copy_file_range", [](int from, int to) {
        return syscall(__NR_copy_file_range, from, nullptr, to, nullptr, kSmall, 0);
    });
}

// With Android's older passthrough, nothing keeps FUSE's page cache in step with the lower one.
TEST_P(FileIoTest, SendfileSeesEachWrite) {
    PutShared("from", Pattern(kSmall, 1));
    const As app(kWriter);
    const unique_fd from = OpenFd(Shared("from"), O_RDONLY);
    const unique_fd writer = OpenFd(Shared("from"), O_WRONLY);
    const unique_fd to = OpenFd(Shared("to"), O_RDWR | O_CREAT);
    ASSERT_EQ(posix_fadvise(from.get(), 0, 0, POSIX_FADV_WILLNEED), 0);

    for (const size_t size : {kSmall, kSmall, 2 * kSmall}) {
        const std::string data = Pattern(size, StatOf(to.get()).st_size + 2);
        ASSERT_EQ(WriteAt(writer.get(), data, 0), "ok");
        off_t offset = 0;
        while (sendfile(to.get(), from.get(), &offset, size) > 0) {
        }
        EXPECT_TRUE(Read(to.get()).ends_with(data)) << offset << " of " << size;
    }
}

TEST_P(FileIoTest, SyncsAndAllocates) {
    const As app(kWriter);
    const unique_fd fd = OpenFd(Shared("f"), O_RDWR | O_CREAT);
    ASSERT_EQ(WriteAt(fd.get(), "data", 0), "ok");
    EXPECT_EQ(Outcome(fsync(fd.get())), "ok");
    EXPECT_EQ(Outcome(fdatasync(OpenFd(Shared("f"), O_RDONLY).get())), "ok");
    EXPECT_EQ(Outcome(fsync(OpenFd(Shared(""), O_RDONLY).get())), "ok");
    EXPECT_EQ(Read(LowerShared("f")), "data");

    ASSERT_EQ(Outcome(fallocate(fd.get(), 0, 0, 1 << 20)), "ok");
    EXPECT_EQ(StatOf(fd.get()).st_size, 1 << 20);
    EXPECT_GE(static_cast<int64_t>(StatOf(LowerShared("f")).st_blocks), (1 << 20) / 512);
}

TEST_P(FileIoTest, HolesArePunchedAndFound) {
    constexpr off_t kPart = 64 * 1024;
    std::string data = Pattern(3 * kPart);
    PutShared("f", data);
    const As app(kWriter);
    const unique_fd fd = OpenFd(Shared("f"), O_RDWR);
    ASSERT_TRUE(Read(fd.get()) == data);
    EXPECT_EQ(lseek(fd.get(), 0, SEEK_HOLE), 3 * kPart);

    constexpr int kPunch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    ASSERT_EQ(Outcome(fallocate(fd.get(), kPunch, kPart, kPart)), "ok");
    EXPECT_TRUE(Read(fd.get()) == data.replace(kPart, kPart, kPart, '\0'));
    EXPECT_EQ(lseek(fd.get(), 0, SEEK_HOLE), kPart);
    EXPECT_EQ(lseek(fd.get(), kPart, SEEK_DATA), 2 * kPart);

    ASSERT_EQ(Outcome(fallocate(fd.get(), FALLOC_FL_KEEP_SIZE, 3 * kPart, kPart)), "ok");
    EXPECT_EQ(StatOf(fd.get()).st_size, 3 * kPart);
    EXPECT_EQ(Outcome(fallocate(OpenFd(Shared("f"), O_RDONLY).get(), kPunch, 0, 1)), "EBADF");
}

TEST_P(FileIoTest, AppendFlagCanChangeAfterOpen) {
    PutShared("f", "0123");
    const As app(kWriter);
    const unique_fd log = OpenFd(Shared("f"), O_WRONLY | O_APPEND);
    const unique_fd plain = OpenFd(Shared("f"), O_WRONLY);
    ASSERT_EQ(write(log.get(), "A", 1), 1);
    ASSERT_EQ(WriteAt(plain.get(), "p", 0), "ok");
    ASSERT_EQ(Outcome(fcntl(log.get(), F_SETFL, 0)), "ok");
    ASSERT_EQ(WriteAt(log.get(), "q", 1), "ok");
    ASSERT_EQ(Outcome(fcntl(plain.get(), F_SETFL, O_APPEND)), "ok");
    ASSERT_EQ(write(plain.get(), "B", 1), 1);
    char last = 'C';
    const iovec part = {&last, 1};
    ASSERT_EQ(pwritev2(log.get(), &part, 1, 0, RWF_APPEND), 1);
    EXPECT_EQ(Read(Shared("f")), "pq23ABC");
}

TEST_P(FileIoTest, RefusedCallsLeaveNothingBehind) {
    const std::string data = Pattern(kSmall);
    PutShared("f", data);
    const As app(kWriter);
    EXPECT_EQ(Open(Shared(""), O_TMPFILE | O_RDWR), "EOPNOTSUPP");
    const unique_fd fd = OpenFd(Shared("f"), O_RDWR);
    for (const int mode : {FALLOC_FL_COLLAPSE_RANGE, FALLOC_FL_INSERT_RANGE}) {
        EXPECT_EQ(Outcome(fallocate(fd.get(), mode, 0, 16384)), "EOPNOTSUPP");
    }
    EXPECT_EQ(Outcome(fcntl(fd.get(), F_SETLEASE, F_WRLCK)), "EACCES");
    EXPECT_EQ(List(LowerShared("")), "f");
    EXPECT_TRUE(Read(LowerShared("f")) == data);
}

// One request through the kernel's asynchronous interface. Returns its result.
int64_t Submit(uint16_t opcode, int fd, char* buffer, size_t size, off_t offset) {
    aio_context_t context = 0;
    EXPECT_EQ(Outcome(syscall(__NR_io_setup, 1, &context)), "ok");
    iocb request = {};
    request.aio_lio_opcode = opcode;
    request.aio_fildes = fd;
    request.aio_buf = reinterpret_cast<uintptr_t>(buffer);
    request.aio_nbytes = size;
    request.aio_offset = offset;
    iocb* requests[] = {&request};
    io_event event = {};
    if (syscall(__NR_io_submit, context, 1, requests) != 1 ||
        syscall(__NR_io_getevents, context, 1, 1, &event, nullptr) != 1) {
        event.res = -errno;
    }
    syscall(__NR_io_destroy, context);
    return event.res;
}

TEST_P(FileIoTest, DirectAndAsynchronousIoAgreeWithTheCache) {
    constexpr int64_t kBlock = 16 * 1024;
    const Mapping aligned(-1, kBlock, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    PutShared("f", Pattern(kBlock, 1));
    const As app(kWriter);
    const unique_fd cached = OpenFd(Shared("f"), O_RDWR);
    const unique_fd direct = OpenFd(Shared("f"), O_RDWR | O_DIRECT);
    ASSERT_EQ(Outcome(direct.get()), "ok");
    ASSERT_TRUE(Read(cached.get()) == Pattern(kBlock, 1));

    Pattern(kBlock, 2).copy(aligned.data(), kBlock);
    ASSERT_EQ(pwrite(direct.get(), aligned.data(), kBlock, 0), kBlock);
    EXPECT_TRUE(Read(cached.get()) == Pattern(kBlock, 2));
    ASSERT_EQ(WriteAt(cached.get(), Pattern(kBlock, 3), 0), "ok");
    ASSERT_EQ(pread(direct.get(), aligned.data(), kBlock, 0), kBlock);
    EXPECT_TRUE(aligned.Read() == Pattern(kBlock, 3));

    // Each of these extends the file.
    std::string expected = Pattern(kBlock, 3);
    for (const int fd : {direct.get(), cached.get()}) {
        const auto end = static_cast<off_t>(expected.size());
        const std::string block = Pattern(kBlock, end);
        block.copy(aligned.data(), kBlock);
        ASSERT_EQ(Submit(IOCB_CMD_PWRITE, fd, aligned.data(), kBlock, end), kBlock);
        EXPECT_EQ(StatOf(Shared("f")).st_size, end + kBlock);
        memset(aligned.data(), 0, kBlock);
        ASSERT_EQ(Submit(IOCB_CMD_PREAD, fd, aligned.data(), kBlock, end), kBlock);
        EXPECT_TRUE(aligned.Read() == block);
        expected += block;
    }
    EXPECT_TRUE(Read(LowerShared("f")) == expected);
}

TEST_P(FileIoTest, ReaderAndWriterOpenInEitherOrder) {
    const As app(kWriter);
    for (const bool reader_first : {true, false}) {
        SCOPED_TRACE(reader_first ? "reader first" : "writer first");
        const std::string name = reader_first ? "a" : "b";
        PutShared(name, "old");
        unique_fd first = OpenFd(Shared(name), reader_first ? O_RDONLY : O_WRONLY);
        ASSERT_EQ(Outcome(first.get()), "ok");
        const unique_fd second = OpenFd(Shared(name), reader_first ? O_WRONLY : O_RDONLY);
        ASSERT_EQ(Outcome(second.get()), "ok");

        const int reader = reader_first ? first.get() : second.get();
        EXPECT_EQ(Read(reader), "old");
        EXPECT_EQ(WriteAt(reader_first ? second.get() : first.get(), "newer", 0), "ok");
        EXPECT_EQ(Read(reader), "newer");

        first.reset();
        EXPECT_EQ(Outcome(fsync(second.get())), "ok");
        EXPECT_EQ(Read(Shared(name)), "newer");
    }
}

TEST_P(FileIoTest, UnlinkedFileStaysUsable) {
    PutShared("old", "");
    const As app(kWriter);
    // A file that is opened may have no handle in the daemon, as one that is created has.
    for (const char* name : {"old", "new"}) {
        SCOPED_TRACE(name);
        const unique_fd fd = OpenFd(Shared(name), O_RDWR | O_CREAT);
        ASSERT_EQ(Unlink(Shared(name)), "ok");
        EXPECT_EQ(Stat(Shared(name)), "ENOENT");
        ASSERT_EQ(Write(Shared(name), "successor"), "ok");

        EXPECT_EQ(WriteAt(fd.get(), "abcdef", 0), "ok");
        EXPECT_EQ(Outcome(ftruncate(fd.get(), 3)), "ok");
        EXPECT_EQ(Outcome(fsync(fd.get())), "ok");
        EXPECT_EQ(Read(fd.get()), "abc");
        EXPECT_EQ(StatOf(fd.get()).st_size, 3);
        EXPECT_EQ(StatOf(fd.get()).st_nlink, 0U);
        EXPECT_EQ(Read(Shared(name)), "successor");
    }
}

class ConcurrentIoTest : public TierTest {
  protected:
    void Prepare() override { UseEveryCpu(); }
};
INSTANTIATE_TIERS(ConcurrentIoTest, EveryTier());

TEST_P(ConcurrentIoTest, AppendersDoNotOverwriteEachOther) {
    PutShared("log", "");
    const As app(kWriter);
    InParallel(4, [&](int) {
        const unique_fd fd = OpenFd(Shared("log"), O_WRONLY | O_APPEND);
        for (int i = 0; i < 25; i++) EXPECT_EQ(write(fd.get(), "line\n", 5), 5);
    });
    EXPECT_EQ(Read(Shared("log")).size(), 500U);
    EXPECT_EQ(StatOf(LowerShared("log")).st_size, 500);
}

// The kernel sends it as several requests, and each of them appends.
TEST_P(ConcurrentIoTest, LargeDirectAppendKeepsItsOrder) {
    constexpr ssize_t kSize = ssize_t{2} << 20;
    const std::string data = Pattern(kSize);
    const Mapping aligned(-1, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    data.copy(aligned.data(), kSize);
    for (int round = 0; round < Scaled(3); round++) {
        const std::string name = std::to_string(round);
        {
            const As app(kWriter);
            const unique_fd fd = OpenFd(Shared(name), O_WRONLY | O_CREAT | O_APPEND | O_DIRECT);
            ASSERT_EQ(write(fd.get(), aligned.data(), kSize), kSize);
        }
        ASSERT_TRUE(Read(LowerShared(name)) == data) << round;
    }
}

TEST_P(ConcurrentIoTest, FiftyThreadsShareOneFile) {
    const As app(kWriter);
    InParallel(50, [&](int thread) {
        for (int round = 0; round < Scaled(2); round++) {
            const unique_fd fd = OpenFd(Shared("f"), O_RDWR | O_CREAT);
            ASSERT_EQ(Outcome(fd.get()), "ok");
            const char mine = static_cast<char>(thread + round);
            ASSERT_EQ(WriteAt(fd.get(), {mine}, thread), "ok");
            char found = 0;
            ASSERT_EQ(pread(OpenFd(Shared("f"), O_RDONLY).get(), &found, 1, thread), 1);
            ASSERT_EQ(found, mine);
        }
    });
    EXPECT_EQ(StatOf(Shared("f")).st_size, 50);
}

}  // namespace
}  // namespace android::sdcardfs::vts
