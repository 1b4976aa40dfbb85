// SPDX-License-Identifier: Apache-2.0

// Backing inodes: what needs no server, and how the caches follow the backing tree.

#include <dirent.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstring>

#include "fixture.h"

namespace android::extfuse {
namespace {

using Names = std::set<std::string>;

class BackingTest : public KernelTest {
  protected:
    void SetUp() override {
        ASSERT_NO_FATAL_FAILURE(KernelTest::SetUp());
        MountGated();
    }
};

TEST_F(BackingTest, FileIsUsedWithoutTheServer) {
    ASSERT_EQ(Stat("dir/file"), 0);
    const int requests = server_->requests();
    {
        const unique_fd file = Open("dir/file", O_RDWR);
        ASSERT_GE(file, 0);
        EXPECT_EQ(lseek(file, 0, SEEK_END), std::ssize(kContents) - 1);
        void* mapped = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        ASSERT_NE(mapped, MAP_FAILED);
        *static_cast<char*>(mapped) = 'C';
        munmap(mapped, 1);
        EXPECT_EQ(ErrnoOf(fsync(file)), 0);
    }
    EXPECT_EQ(Read("dir/file"), "Contents");
    EXPECT_EQ(server_->requests(), requests);
    EXPECT_EQ(server_->requests(FUSE_RELEASE), 0);
}

// Reads into FUSE's own page cache would be wasted, and could outlive the inode.
TEST_F(BackingTest, ReadaheadGoesToTheBackingFile) {
    const unique_fd file = Open("file");
    EXPECT_EQ(ErrnoOf(readahead(file, 0, 4096)), 0);
    EXPECT_EQ(posix_fadvise(file, 0, 0, POSIX_FADV_WILLNEED), 0);
    EXPECT_EQ(server_->requests(FUSE_READ), 0);
}

TEST_F(BackingTest, AppendingFollowsSetfl) {
    const unique_fd file = Open("file", O_WRONLY | O_APPEND);
    ASSERT_EQ(ErrnoOf(fcntl(file, F_SETFL, 0)), 0);
    ASSERT_EQ(sendfile(file, Open("dir/file"), nullptr, 3), 3);
    EXPECT_EQ(Read("file"), "contents");

    ASSERT_EQ(ErrnoOf(fcntl(file, F_SETFL, O_APPEND)), 0);
    ASSERT_EQ(pwrite(file, "!", 1, 0), 1);
    ASSERT_EQ(ErrnoOf(fcntl(file, F_SETFL, 0)), 0);
    ASSERT_EQ(pwrite(file, "C", 1, 0), 1);
    EXPECT_EQ(Read("file"), "Contents!");
}

TEST_F(BackingTest, UnprivilegedWriteClearsSetIdBitsThatCameAfterTheOpen) {
    const unique_fd file = Open("file", O_WRONLY);
    ASSERT_EQ(ErrnoOf(chmod(Lower("file").c_str(), 06777)), 0);
    const auto mode_after_write = [&](uid_t uid) {
        struct stat st = {};
        EXPECT_EQ(As(uid, [&] { return ErrnoOf(write(file, "x", 1)); }), 0);
        EXPECT_EQ(ErrnoOf(stat(Lower("file").c_str(), &st)), 0);
        return st.st_mode & ~S_IFMT;
    };
    EXPECT_EQ(mode_after_write(0), 06777U);
    EXPECT_EQ(mode_after_write(kBob), 0777U);
}

TEST_F(BackingTest, ClearingSetIdBitsTakesAByteAndNoServer) {
    ASSERT_EQ(ErrnoOf(chmod(Lower("file").c_str(), 06777)), 0);
    const unique_fd file = Open("file", O_WRONLY);
    struct stat st = {};
    for (const size_t size : {0, 1}) {
        EXPECT_EQ(As(kBob, [&] { return ErrnoOf(write(file, "x", size)); }), 0);
        EXPECT_EQ(ErrnoOf(stat(Lower("file").c_str(), &st)), 0);
        EXPECT_EQ(st.st_mode & ~S_IFMT, size == 0 ? 06777U : 0777U);
    }
    EXPECT_EQ(server_->requests(FUSE_SETATTR), 0);
}

TEST_F(BackingTest, SeekingToTheEndRefreshesTheSizeThatTheVfsGoesBy) {
    const unique_fd file = Open("file");
    WriteLower("file", "longer contents");
    ASSERT_EQ(lseek(file, -3, SEEK_END), 12);
    int left = 0;
    ASSERT_EQ(ErrnoOf(ioctl(file, FIONREAD, &left)), 0);
    EXPECT_EQ(left, 3);
}

TEST_F(BackingTest, ProgramsCanLeaveAnOpenToTheServerOrRefuseIt) {
    Override(&script().offer, FUSE_OPEN, -EDOM);
    EXPECT_EQ(TryOpen("file"), EDOM);

    Override(&script().offer, FUSE_OPEN, EXTFUSE_SERVER);
    EXPECT_EQ(Read("file"), kContents);
    EXPECT_EQ(server_->requests(FUSE_OPEN), 1);
    EXPECT_GE(server_->requests(FUSE_READ), 1);
}

// Each would miss the other's writes.
TEST_F(BackingTest, OpensThroughFusesPageCacheExcludeOurs) {
    const auto open_by = [&](extfuse_verdict verdict) {
        Override(&script().offer, FUSE_OPEN, verdict);
        return Open("file");
    };
    for (const auto& [first, second] :
         {std::pair(EXTFUSE_SERVER, EXTFUSE_BACKING), std::pair(EXTFUSE_BACKING, EXTFUSE_SERVER)}) {
        unique_fd held = open_by(first);
        ASSERT_GE(held, 0);
        EXPECT_EQ(ErrnoOf(open_by(second).get()), ETXTBSY);
        held.reset();
        EXPECT_EQ(ErrnoOf(open_by(second).get()), 0);
    }
}

TEST_F(BackingTest, RefusedQueryOfFlagsNeedsNoServer) {
    const unique_fd file = Open("file");
    Override(&script().request, FUSE_IOCTL, -ENOTTY);
    const int requests = server_->requests();
    long flags = 0;
    EXPECT_EQ(ErrnoOf(ioctl(file, FS_IOC_GETFLAGS, &flags)), ENOTTY);
    EXPECT_EQ(server_->requests(), requests);
}

TEST_F(BackingTest, EntriesAndAttributesFollowTheBackingTree) {
    struct stat st = {};
    ASSERT_EQ(Stat("new"), ENOENT);
    WriteLower("new", "1");
    EXPECT_EQ(Read("new"), "1");

    WriteLower("new", "123");
    ASSERT_EQ(Stat("new", &st), 0);
    EXPECT_EQ(st.st_size, 3);

    RenameLower("file", "new");
    EXPECT_EQ(Read("new"), kContents);
    ASSERT_EQ(ErrnoOf(unlink(Lower("new").c_str())), 0);
    EXPECT_EQ(Stat("new"), ENOENT);
    EXPECT_EQ(server_->requests(FUSE_GETATTR), 0);
}

TEST_F(BackingTest, ListingIsCachedUntilTheDirectoryChanges) {
    ASSERT_EQ(List("dir"), Names{"file"});
    const int requests = server_->requests();
    EXPECT_EQ(List("dir"), Names{"file"});
    EXPECT_EQ(server_->requests(), requests);

    RenameLower("dir/file", "dir/new");
    EXPECT_EQ(List("dir"), Names{"new"});
}

TEST_F(BackingTest, AbandonedListingDoesNotOutliveAChange) {
    // The kernel's cache can give more, but the server gives one entry at a time.
    const auto next = [](int dir) -> std::string {
        union {
            dirent64 entry;
            char bytes[32];
        } buffer = {};
        const long size = syscall(__NR_getdents64, dir, &buffer, sizeof(buffer.bytes));
        return size > 0 ? buffer.entry.d_name : "";
    };
    WriteLower("dir/b");
    WriteLower("dir/c");
    const unique_fd abandoned = Open("dir");
    next(abandoned);
    const std::string deleted = next(abandoned);
    ASSERT_EQ(ErrnoOf(unlink(Lower("dir/" + deleted).c_str())), 0);

    const unique_fd slow = Open("dir");
    Names seen = {next(slow)};
    const Names expected = List("dir");
    for (std::string name = next(slow); !name.empty(); name = next(slow)) seen.insert(name);
    EXPECT_FALSE(expected.contains(deleted));
    EXPECT_EQ(seen, expected);
}

TEST_F(BackingTest, ListingThatAChangeOvertakesIsNotCachedForOthers) {
    // The slow lister's buffer is a page of another server, which can stop it within getdents().
    Server pager(lower_);
    pager.AnswerInit();
    pager.Mount();
    const unique_fd paged(openat(pager.root(), "file", O_RDONLY | O_CLOEXEC));
    const size_t page = getpagesize();
    void* const buffer = mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_PRIVATE, paged.get(), 0);
    ASSERT_NE(buffer, MAP_FAILED);
    pager.DelayNext(FUSE_READ);

    const unique_fd slow = Open("dir");
    server_->DelayNext(FUSE_READDIR);
    std::thread lister([&] { EXPECT_GT(syscall(__NR_getdents64, slow.get(), buffer, page), 0); });
    EXPECT_TRUE(Eventually([&] { return server_->IsDelaying(); }));
    RenameLower("dir/file", "dir/new");

    // This one meets the change first, and has nothing to put into the cache.
    const unique_fd at_end = Open("dir");
    dirent64 entry = {};
    EXPECT_EQ(lseek(at_end.get(), 2, SEEK_SET), 2);
    EXPECT_EQ(syscall(__NR_getdents64, at_end.get(), &entry, sizeof(entry)), 0);

    server_->SendDelayed();
    EXPECT_TRUE(Eventually([&] { return pager.IsDelaying(); }));
    for (int i = 0; i < 2; i++) EXPECT_EQ(List("dir"), Names{"new"});
    pager.SendDelayed();
    lister.join();
    munmap(buffer, page);

    EXPECT_EQ(List("dir"), Names{"new"});
    const int requests = server_->requests();
    EXPECT_EQ(List("dir"), Names{"new"});
    EXPECT_EQ(server_->requests(), requests) << "the cache is in use again";
}

TEST_F(BackingTest, ServerNamesAFileThatItFoundUnderAnotherName) {
    server_->SetAnswer({0, "alice"});
    EXPECT_EQ(StatAs(kBob, "ALICE"), EACCES) << "the tag is that of the backing name";
    EXPECT_EQ(StatAs(kAlice, "ALICE/file"), 0);

    const std::vector<Question> questions = server_->TakeQuestions();
    ASSERT_FALSE(questions.empty());
    EXPECT_EQ(questions[0].kind, EXTFUSE_ASK_NAME);
    EXPECT_EQ(questions[0].name, "ALICE");
}

TEST_F(BackingTest, WrongNameFromTheServerReachesNothing) {
    for (const char* name :
         {"", "missing", "dir", "..", "alice/.", "../alice", "/", "//alice", "/..", "/dir"}) {
        server_->SetAnswer({0, name});
        const int error = Stat("ALICE");
        EXPECT_TRUE(error == ESTALE || error == EACCES) << name << ": " << strerror(error);
    }
}

TEST_F(BackingTest, GraftIsTaggedByWhereItIsShown) {
    server_->Graft("alice/graft", "dir");
    server_->SetAnswer({0, "/dir"});
    EXPECT_EQ(Read("alice/graft/file"), kContents);
    EXPECT_EQ(StatAs(kBob, "dir/file"), 0);

    const unique_fd held = Open("alice/graft/file", O_PATH);
    const auto may_read = [&](uid_t uid) {
        return As(uid, [&] {
            return ErrnoOf(syscall(__NR_faccessat2, held.get(), "", R_OK, AT_EMPTY_PATH));
        });
    };
    const int requests = server_->requests();
    // Makes the kernel derive the tag again, and without a walk.
    RenameLower("dir/file", "dir/renamed");
    EXPECT_EQ(may_read(kBob), EACCES);
    EXPECT_EQ(may_read(kAlice), 0);
    EXPECT_EQ(StatAs(kAlice, "alice/graft"), 0);
    EXPECT_EQ(server_->requests(), requests);

    RenameLower("dir/renamed", "moved out");
    EXPECT_EQ(may_read(kBob), 0);
}

TEST_F(BackingTest, MissWithoutATimeoutIsNotCached) {
    Override(&script().request, FUSE_LOOKUP, EXTFUSE_DONE, BytesOf(fuse_entry_out()));
    ASSERT_EQ(Stat("file"), ENOENT);
    script().request = {};
    EXPECT_EQ(Stat("file"), 0);
}

TEST_F(BackingTest, ProgramsReplaceAttributes) {
    const extfuse_attr attr = {
            EXTFUSE_ATTR_UID | EXTFUSE_ATTR_GID | EXTFUSE_ATTR_MODE | EXTFUSE_ATTR_NLINK, 11, 12,
            0640, 13};
    Override(&script().offer, FUSE_GETATTR, EXTFUSE_BACKING, BytesOf(attr));
    struct stat st = {};
    ASSERT_EQ(Stat("file", &st), 0);
    EXPECT_EQ(st.st_uid, 11U);
    EXPECT_EQ(st.st_gid, 12U);
    EXPECT_EQ(st.st_mode, S_IFREG | 0640U);
    EXPECT_EQ(st.st_nlink, 13U);
    EXPECT_EQ(st.st_size, std::ssize(kContents) - 1);
}

TEST_F(BackingTest, InvalidAttributesAreEio) {
    const std::string invalid[] = {
            BytesOf(extfuse_attr{1U << 31, 0, 0, 0, 0}),
            BytesOf(extfuse_attr{EXTFUSE_ATTR_UID, UINT32_MAX, 0, 0, 0}),
            BytesOf(extfuse_attr{EXTFUSE_ATTR_GID, 0, UINT32_MAX, 0, 0}),
            BytesOf(extfuse_attr{EXTFUSE_ATTR_MODE, 0, 0, S_IFDIR | 0700, 0}),
            BytesOf(extfuse_attr()).substr(1),
    };
    for (const std::string& attr : invalid) {
        Override(&script().offer, FUSE_GETATTR, EXTFUSE_BACKING, attr);
        EXPECT_EQ(Stat("file"), EIO) << testing::PrintToString(attr);
    }
}

TEST_F(BackingTest, InvalidVerdictOnAnOfferIsEio) {
    for (const fuse_opcode opcode : {FUSE_GETATTR, FUSE_OPEN, FUSE_OPENDIR}) {
        const auto operation = [&] {
            return opcode == FUSE_GETATTR ? Stat("file")
                                          : TryOpen(opcode == FUSE_OPEN ? "file" : "dir");
        };
        for (const int verdict : kInvalidVerdicts) {
            Override(&script().offer, opcode, verdict);
            EXPECT_EQ(operation(), EIO) << opcode << " " << verdict;
        }
        Override(&script().offer, opcode, EXTFUSE_DONE);
        EXPECT_EQ(operation(), EIO) << opcode;
    }
}

TEST_F(BackingTest, DeletedFileGivesItsSpaceBack) {
    const auto free_blocks = [this] {
        struct statfs st = {};
        return statfs(lower_.c_str(), &st) == 0 ? st.f_bfree : 0;
    };
    const auto before = free_blocks();
    WriteLower("dir/large", std::string(1 << 16, 'x'));
    ASSERT_EQ(TryOpen("dir/large"), 0);
    ASSERT_LT(free_blocks(), before);
    // More entries than the kernel scans at once.
    Override(&script().request, FUSE_LOOKUP, EXTFUSE_BACKING);
    for (int i = 0; i < 600; i++) ASSERT_EQ(Stat("dir/" + std::to_string(i)), ENOENT);

    ASSERT_EQ(ErrnoOf(unlink(Lower("dir/large").c_str())), 0);
    EXPECT_TRUE(Eventually([&] { return free_blocks() == before; }));
}

TEST_F(BackingTest, AFixedDirectoryDoesNotFollowAMove) {
    WriteLower("dir/other");
    const unique_fd dir = Open("dir", O_PATH);
    const unique_fd held = Open("dir/file");
    const uint64_t node = server_->NodeOf("dir");
    EXPECT_EQ(ErrnoOf(binding_->Fix(server_->NodeOf("dir/file"))), ENOTDIR);
    EXPECT_EQ(ErrnoOf(binding_->Fix(node + 1000)), ESTALE);
    ASSERT_EQ(ErrnoOf(binding_->Fix(node)), 0);
    struct stat st;
    EXPECT_EQ(ErrnoOf(fstatat(dir.get(), "file", &st, 0)), 0);
    EXPECT_TRUE(server_->TakeQuestions().empty());

    RenameLower("dir", "moved");
    // This gives the cached child its new place.
    EXPECT_EQ(ErrnoOf(fstat(held.get(), &st)), 0);
    EXPECT_EQ(ErrnoOf(fstatat(dir.get(), "file", &st, 0)), ESTALE);
    EXPECT_EQ(ErrnoOf(fstatat(dir.get(), "other", &st, 0)), ESTALE);
    EXPECT_EQ(ErrnoOf(fstat(dir.get(), &st)), ESTALE);
    EXPECT_EQ(ErrnoOf(mkdirat(dir.get(), "new", 0700)), ESTALE);
    const auto questions = server_->TakeQuestions();
    ASSERT_FALSE(questions.empty());
    for (const Question& question : questions) {
        EXPECT_EQ(question.kind, EXTFUSE_ASK_MOVED);
        EXPECT_EQ(question.ctx.nodeid, node);
    }
    EXPECT_EQ(Read("moved/file"), kContents);

    RenameLower("moved", "dir");
    EXPECT_EQ(ErrnoOf(fstatat(dir.get(), "other", &st, 0)), 0);
    EXPECT_TRUE(server_->TakeQuestions().empty());
}

}  // namespace
}  // namespace android::extfuse
