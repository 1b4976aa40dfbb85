// SPDX-License-Identifier: Apache-2.0

// The gate, the tags that it judges by, and the kernel's questions to the server.

#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "fixture.h"

namespace android::extfuse {
namespace {

constexpr extfuse_tag kAlicesTag = {kAlice, TEST_KIND_OWNED, EXTFUSE_TAG_INHERIT};

class GateTest : public KernelTest {
  protected:
    void SetUp() override {
        ASSERT_NO_FATAL_FAILURE(KernelTest::SetUp());
        MountGated();
    }

    // Fails with EAGAIN if the walk has to leave RCU mode.
    int WalkCached(const char* path) const {
        const open_how how = {O_PATH | O_CLOEXEC, 0, RESOLVE_CACHED};
        const unique_fd fd(
                static_cast<int>(syscall(__NR_openat2, root(), path, &how, sizeof(how))));
        return ErrnoOf(fd.get());
    }
};

TEST_F(GateTest, JudgesEachCallerOnCacheHits) {
    ASSERT_EQ(StatAs(kAlice, "alice/file"), 0);
    ASSERT_EQ(StatAs(kAlice, "alice/missing"), ENOENT);
    const unique_fd dir = Open("alice", O_PATH);
    const int requests = server_->requests();
    const extfuse_stats before = *binding_->Stats();

    EXPECT_EQ(StatAs(kBob, "alice/file"), EACCES);
    for (const char* name : {"file", "missing", "cold"}) {
        EXPECT_EQ(As(kBob, [&] { return ErrnoOf(faccessat(dir, name, F_OK, 0)); }), EACCES) << name;
    }
    EXPECT_EQ(StatAs(kAlice, "alice/file"), 0);
    EXPECT_EQ(StatAs(kAlice, "alice/missing"), ENOENT);

    EXPECT_EQ(server_->requests(), requests) << "a refusal dropped an entry";
    const extfuse_stats after = *binding_->Stats();
    EXPECT_GE(after.refused[FUSE_LOOKUP] - before.refused[FUSE_LOOKUP], 4U);
    EXPECT_GT(after.served[FUSE_LOOKUP], before.served[FUSE_LOOKUP]);
}

TEST_F(GateTest, StaysInRcuWalk) {
    ASSERT_EQ(Stat("alice/file"), 0);
    ASSERT_EQ(Stat("askgate/file"), 0);
    const auto walk = [&](uid_t uid, const char* path) {
        return As(uid, [&] { return WalkCached(path); });
    };
    // Any mount or rename on the system can disturb one attempt.
    EXPECT_TRUE(Eventually([&] { return walk(kAlice, "alice/file") == 0; }));
    EXPECT_EQ(walk(kAlice, "askgate/file"), EAGAIN);
}

// Only a refusal that has found no dentry yet stays in RCU walk, so both take the same way.
TEST_F(GateTest, RefusalCannotTellWhatIsCached) {
    ASSERT_EQ(ErrnoOf(mkdir(Lower("dir/alice").c_str(), 0700)), 0);
    for (const char* cached : {"alice", "dir/alice"}) ASSERT_EQ(StatAs(kAlice, cached), 0);
    for (const char* path : {"alice", "staff", "dir/alice", "dir/staff"}) {
        const auto walk = [&] { return WalkCached(path); };
        EXPECT_TRUE(Eventually([&] { return As(kBob, walk) == EACCES; })) << path;
    }
}

TEST_F(GateTest, SeesTheName) {
    WriteLower("dir/secret");
    EXPECT_EQ(StatAs(kBob, "dir/secret"), ENOENT);
    ASSERT_EQ(Stat("dir/secret"), 0);
    EXPECT_EQ(StatAs(kBob, "dir/secret"), ENOENT);
    EXPECT_EQ(StatAs(kBob, "dir/file"), 0);
}

TEST_F(GateTest, SeesTheGroups) {
    const auto stat = [&] { return Stat("staff/file"); };
    EXPECT_EQ(As(kBob, stat, {1, TEST_STAFF}), 0);
    EXPECT_EQ(As(kBob, stat, {1}), EACCES);
    EXPECT_EQ(As(TEST_STAFF, stat), 0) << "the primary group counts";
}

TEST_F(GateTest, ComesBeforeEveryOperation) {
    ASSERT_EQ(ErrnoOf(mkdir(Lower("dir/sub").c_str(), 0700)), 0);
    const unique_fd dir = Open("dir");
    char buffer[256];
    const std::pair<fuse_opcode, std::function<long()>> operations[] = {
            {FUSE_ACCESS, [&] { return faccessat(dir, "file", R_OK, 0); }},
            {FUSE_OPEN, [&] { return Open("file").get(); }},
            {FUSE_OPENDIR, [&] { return Open("dir").get(); }},
            {FUSE_READDIR, [&] { return syscall(__NR_getdents64, dir.get(), buffer, 256); }},
            {FUSE_GETATTR, [&] { return Stat("dir") == 0 ? 0 : -1; }},
            {FUSE_SETATTR, [&] { return fchmodat(dir, "file", 0600, 0); }},
            {FUSE_MKNOD, [&] { return Open("new", O_CREAT | O_WRONLY).get(); }},
            {FUSE_MKDIR, [&] { return mkdirat(dir, "new", 0700); }},
            {FUSE_SYMLINK, [&] { return symlinkat("file", dir, "new"); }},
            {FUSE_LINK, [&] { return linkat(dir, "file", dir, "new", 0); }},
            {FUSE_UNLINK, [&] { return unlinkat(dir, "file", 0); }},
            {FUSE_RMDIR, [&] { return unlinkat(dir, "sub", AT_REMOVEDIR); }},
            {FUSE_RENAME, [&] { return renameat(dir, "file", dir, "new"); }},
    };
    for (const auto& [opcode, operation] : operations) {
        SCOPED_TRACE(opcode);
        Override(&script().gate, opcode, -EDOM);
        EXPECT_EQ(ErrnoOf(operation()), EDOM);
        EXPECT_EQ(server_->requests(opcode), 0);

        script().gate = {};
        const int allowed = ErrnoOf(operation());
        EXPECT_TRUE(allowed == 0 || allowed == kServerRefusal) << allowed;
    }
}

TEST_F(GateTest, LeavesAnOpenFileUsable) {
    const unique_fd file = Open("alice/file");
    struct stat st = {};
    char byte = 0;
    EXPECT_EQ(As(kBob, [&] { return ErrnoOf(fstat(file, &st)); }), 0);
    EXPECT_EQ(As(kBob, [&] { return ErrnoOf(read(file, &byte, 1)); }), 0);
    EXPECT_EQ(byte, kContents[0]);
}

TEST_F(GateTest, TagsFollowAMoveInTheBackingTree) {
    const unique_fd dir = Open("dir", O_PATH);
    const auto bob_opens = [&] {
        return As(kBob, [&] { return ErrnoOf(unique_fd(openat(dir, "file", O_RDONLY)).get()); });
    };
    ASSERT_EQ(bob_opens(), 0);
    RenameLower("dir", "alice/dir");
    EXPECT_EQ(bob_opens(), EACCES);
    RenameLower("alice", "nobodys");
    EXPECT_EQ(bob_opens(), 0);
}

TEST_F(GateTest, TagsFollowAMoveAtAnyDepth) {
    // On both sides of the number of levels that the kernel follows one by one.
    std::string path = "dir";
    std::vector<unique_fd> held;
    for (int depth = 2; depth <= 24; depth++) {
        path += "/d";
        ASSERT_EQ(ErrnoOf(mkdir(Lower(path).c_str(), 0700)), 0);
        held.push_back(Open(path, O_PATH));
    }
    const auto expect_for_bob = [&](int error) {
        for (const unique_fd& dir : held) {
            EXPECT_EQ(As(kBob, [&] { return ErrnoOf(faccessat(dir, ".", R_OK, 0)); }), error)
                    << &dir - held.data();
        }
    };
    expect_for_bob(0);
    RenameLower("dir", "alice/dir");
    expect_for_bob(EACCES);
    RenameLower("alice", "nobodys");
    expect_for_bob(0);
    RenameLower("nobodys", "alice");
    expect_for_bob(EACCES);
}

TEST_F(GateTest, UnrelatedRenamesLeaveTagsAlone) {
    server_->SetAnswer({0, BytesOf(kAlicesTag)});
    const unique_fd file = Open("asktag/file");
    const unique_fd dir = Open("asktag");
    const int requests = server_->requests();
    struct stat st = {};

    RenameLower("file", "renamed");
    EXPECT_EQ(ErrnoOf(fstat(file, &st)), 0);
    RenameLower("dir", "moved");
    EXPECT_EQ(ErrnoOf(fstatat(dir, "file", &st, 0)), 0);
    EXPECT_EQ(server_->requests(), requests);
}

TEST_F(GateTest, DefersToTheServerOnEveryHit) {
    ASSERT_EQ(StatAs(kBob, "askgate/file"), 0);
    server_->SetAnswer({EDOM, ""});
    EXPECT_EQ(StatAs(kBob, "askgate/file"), EDOM);
    for (const int error : {ENOSYS, ESTALE, ECHILD}) {
        server_->SetAnswer({error, ""});
        EXPECT_EQ(StatAs(kBob, "askgate/file"), EIO) << error;
    }
    server_->SetAnswer({});
    EXPECT_EQ(StatAs(kBob, "askgate/file"), 0);
    EXPECT_EQ(server_->requests(FUSE_LOOKUP), 2);
}

TEST_F(GateTest, QuestionCarriesTheContextAndTheName) {
    const auto last_question = [&](const std::function<long()>& operation) {
        As(kBob, [&] { return ErrnoOf(operation()); });
        const std::vector<Question> questions = server_->TakeQuestions();
        return questions.empty() ? Question() : questions.back();
    };

    const Question make = last_question([&] { return mkdirat(root(), "askgate/new", 0700); });
    EXPECT_EQ(make.kind, EXTFUSE_ASK_GATE);
    EXPECT_EQ(make.name, "new");
    EXPECT_EQ(make.ctx.opcode, FUSE_MKDIR);
    EXPECT_EQ(make.ctx.flags, EXTFUSE_F_NO_INODE);
    EXPECT_EQ(make.ctx.nodeid, server_->NodeOf("askgate"));
    EXPECT_EQ(make.ctx.type, S_IFDIR);
    EXPECT_EQ(make.ctx.uid, kBob);
    EXPECT_EQ(make.ctx.gid, kBob);
    EXPECT_EQ(make.ctx.tag.kind, TEST_KIND_DEFERRED);

    ASSERT_EQ(ErrnoOf(chmod(Lower("askgate/file").c_str(), 0604)), 0);
    const Question open = last_question([&] { return Open("askgate/file", O_RDWR).get(); });
    EXPECT_EQ(open.name, "");
    EXPECT_EQ(open.ctx.opcode, FUSE_OPEN);
    EXPECT_EQ(open.ctx.flags, EXTFUSE_F_READ | EXTFUSE_F_WRITE);
    EXPECT_EQ(open.ctx.nodeid, server_->NodeOf("askgate/file"));
    EXPECT_EQ(open.ctx.type, S_IFREG);
    EXPECT_EQ(open.ctx.mode, 0604U);
    EXPECT_EQ(open.ctx.reserved, 0U);

    const Question change = last_question([&] { return fchmodat(root(), "askgate", 0700, 0); });
    EXPECT_EQ(change.ctx.flags, EXTFUSE_F_WRITE | EXTFUSE_F_OWNER);

    const Question query = last_question([&] { return faccessat(root(), "askgate", W_OK, 0); });
    EXPECT_EQ(query.ctx.flags, EXTFUSE_F_WRITE | EXTFUSE_F_QUERY);
    EXPECT_EQ(query.ctx.parent_tag.kind, TEST_KIND_PUBLIC);

    const unique_fd file = Open("askgate/file", O_WRONLY);
    const Question truncate = last_question([&] { return ftruncate(file, 0); });
    EXPECT_EQ(truncate.ctx.opcode, FUSE_SETATTR);
    EXPECT_EQ(truncate.ctx.flags, EXTFUSE_F_WRITE | EXTFUSE_F_FILE);
}

TEST_F(GateTest, ServerGivesATagWithoutKnowingTheCaller) {
    server_->SetAnswer({0, BytesOf(kAlicesTag)});
    EXPECT_EQ(StatAs(kAlice, "asktag/file"), 0);
    EXPECT_EQ(StatAs(kBob, "asktag/file"), EACCES);

    const std::vector<Question> questions = server_->TakeQuestions();
    ASSERT_FALSE(questions.empty());
    EXPECT_EQ(questions[0].kind, EXTFUSE_ASK_TAG);
    EXPECT_EQ(questions[0].name, "asktag");
    EXPECT_EQ(questions[0].ctx.uid, 0U);
}

TEST_F(GateTest, UsersIoctlIsNoQuestion) {
    const unique_fd file = Open("file");
    extfuse_question question = {};
    for (const unsigned int command : {EXTFUSE_ASK_GATE, EXTFUSE_ASK_TAG, EXTFUSE_ASK_NAME}) {
        const unsigned int sized = _IOW(EXTFUSE_IOC_MAGIC, _IOC_NR(command), extfuse_question);
        EXPECT_EQ(ErrnoOf(ioctl(file, command, &question)), ENOTTY);
        EXPECT_EQ(ErrnoOf(ioctl(file, sized, &question)), ENOTTY);
    }
    EXPECT_EQ(server_->requests(FUSE_IOCTL), 6);
    EXPECT_TRUE(server_->TakeQuestions().empty());
}

TEST_F(GateTest, InvalidVerdictIsEio) {
    ASSERT_EQ(Stat("file"), 0);
    std::vector<int> verdicts = {EXTFUSE_BACKING};
    std::ranges::copy(kInvalidVerdicts, std::back_inserter(verdicts));
    for (const int verdict : verdicts) {
        SCOPED_TRACE(verdict);
        Override(&script().gate, FUSE_LOOKUP, verdict);
        EXPECT_EQ(Stat("file"), EIO);
        EXPECT_EQ(Stat("cold"), EIO);
        script().gate = {};

        Override(&script().derive, FUSE_LOOKUP, verdict, BytesOf(kAlicesTag));
        EXPECT_EQ(Stat("cold"), EIO);
        script().derive = {};
    }
    EXPECT_EQ(Stat("file"), 0);
    EXPECT_EQ(server_->requests(FUSE_LOOKUP), 1);
}

TEST_F(GateTest, InvalidTagIsEio) {
    const std::string good = BytesOf(kAlicesTag);
    for (const std::string& tag :
         {std::string(), good.substr(1), good + "x", BytesOf(extfuse_tag{0, 0, 1U << 31})}) {
        SCOPED_TRACE(tag.size());
        Override(&script().derive, FUSE_LOOKUP, EXTFUSE_DONE, tag);
        EXPECT_EQ(Stat("file"), EIO);
        script().derive = {};

        server_->SetAnswer({0, tag});
        EXPECT_EQ(Stat("asktag"), EIO);
    }
}

TEST_F(GateTest, HasNoResultToWrite) {
    Override(&script().gate, FUSE_LOOKUP, EXTFUSE_DONE, "x");
    EXPECT_EQ(Stat("file"), 0);
    EXPECT_EQ(script().gate.write_status, -EPERM);
}

}  // namespace
}  // namespace android::extfuse
