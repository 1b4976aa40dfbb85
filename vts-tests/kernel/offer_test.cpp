// SPDX-License-Identifier: Apache-2.0

// Lookups, listings and changes that the programs send to the backing tree.

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstring>

#include <android-base/file.h>

#include "fixture.h"

namespace android::extfuse {
namespace {

using Names = std::set<std::string>;

class UnboundOfferTest : public KernelTest {
  protected:
    void SetUp() override {
        ASSERT_NO_FATAL_FAILURE(KernelTest::SetUp());
        link_ = programs().Register("offered");
        ASSERT_GE(link_, 0) << strerror(errno);
    }

    int Create(const std::string& path) const { return TryOpen(path, O_CREAT | O_WRONLY); }
    int Mkdir(const std::string& path) const {
        return ErrnoOf(mkdirat(root(), path.c_str(), 0777));
    }
    int Remove(const std::string& path, int flags = 0) const {
        return ErrnoOf(unlinkat(root(), path.c_str(), flags));
    }
    int Rename(const std::string& from, const std::string& to, unsigned int flags = 0) const {
        return ErrnoOf(syscall(__NR_renameat2, root(), from.c_str(), root(), to.c_str(), flags));
    }
    // With a zero st_mode if there is no such file.
    struct stat LowerStat(const std::string& path) const {
        struct stat st = {};
        lstat(Lower(path).c_str(), &st);
        return st;
    }

    unique_fd link_;
};

TEST_F(UnboundOfferTest, ServerOfTheFirstVersionGetsEveryRequest) {
    server_->AnswerInit();
    extfuse_bind bind = {};
    bind.version = 1;
    bind.flags = EXTFUSE_BIND_BACKING;
    strcpy(bind.name, TEST_OFFERED_OPS);
    bind.root_fd = server_->source();
    ASSERT_EQ(ErrnoOf(ioctl(server_->device(), EXTFUSE_IOC_BIND, &bind)), 0);
    server_->Mount();

    EXPECT_EQ(Remove("file"), kServerRefusal);
    EXPECT_EQ(server_->requests(FUSE_LOOKUP), 1);
}

class OfferTest : public UnboundOfferTest {
  protected:
    void SetUp() override {
        ASSERT_NO_FATAL_FAILURE(UnboundOfferTest::SetUp());
        MountWith({.programs = TEST_OFFERED_OPS, .root_fd = server_->source()});
        // Or the VFS would ask for a file's capabilities before it changes it.
        Override(&script().request, FUSE_GETXATTR, -EOPNOTSUPP);
    }
};

TEST_F(OfferTest, ColdNamesAndMissesNeedNoServer) {
    EXPECT_EQ(Read("dir/file"), kContents);
    EXPECT_EQ(Stat("dir/missing"), ENOENT);
    WriteLower("dir/missing");
    EXPECT_EQ(Stat("dir/missing"), 0);
    RenameLower("dir/file", "dir/moved");
    EXPECT_EQ(Stat("dir/file"), ENOENT);
    EXPECT_EQ(StatAs(kBob, "alice/file"), EACCES);
    EXPECT_EQ(server_->requests(), 0);
}

TEST_F(OfferTest, ServerCanKeepTheMisses) {
    Override(&script().offer, FUSE_LOOKUP, EXTFUSE_IF_FOUND);
    EXPECT_EQ(Stat("file"), 0);
    EXPECT_EQ(server_->requests(), 0);
    EXPECT_EQ(Stat("missing"), ENOENT);
    EXPECT_EQ(server_->requests(FUSE_LOOKUP), 1);
}

// tmpfs gets no snapshots. ListingTest of the daemon's suite covers those.
TEST_F(OfferTest, ListingFollowsTheBackingDirectory) {
    for (int i = 0; i < 3; i++) EXPECT_EQ(List("dir"), Names({".", "..", "file"}));
    WriteLower("dir/new");
    EXPECT_EQ(List("dir"), Names({".", "..", "file", "new"}));
    EXPECT_EQ(server_->requests(), 0);
}

TEST_F(OfferTest, NamesChangeWithoutTheServer) {
    ASSERT_EQ(Mkdir("dir/sub"), 0);
    ASSERT_EQ(Create("dir/sub/new"), 0);
    EXPECT_EQ(Remove("dir/sub", AT_REMOVEDIR), ENOTEMPTY);
    ASSERT_EQ(Rename("dir/sub", "moved"), 0);
    EXPECT_TRUE(S_ISREG(LowerStat("moved/new").st_mode));

    ASSERT_EQ(Rename("moved/new", "file", RENAME_EXCHANGE), 0);
    EXPECT_EQ(Read("moved/new"), kContents);
    EXPECT_EQ(Read("file"), "");
    const unique_fd replaced = Open("file");
    ASSERT_EQ(Rename("moved/new", "file"), 0);
    EXPECT_EQ(Read("file"), kContents);
    struct stat st = {};
    EXPECT_EQ(ErrnoOf(fstat(replaced.get(), &st)), 0);
    EXPECT_EQ(st.st_nlink, 0U);

    EXPECT_EQ(Remove("file"), 0);
    EXPECT_EQ(Remove("moved", AT_REMOVEDIR), 0);
    EXPECT_EQ(Stat("file"), ENOENT);
    EXPECT_EQ(LowerStat("file").st_mode + LowerStat("moved").st_mode, 0U);
    EXPECT_EQ(server_->requests(), 0);

    const extfuse_stats stats = *binding_->Stats();
    EXPECT_EQ(stats.served[FUSE_MKNOD], 1U);
    EXPECT_EQ(stats.served[FUSE_RENAME], 3U);
    EXPECT_EQ(stats.served[FUSE_UNLINK], 1U);
}

TEST_F(OfferTest, GateComesFirst) {
    for (const uint32_t opcode : {FUSE_MKNOD, FUSE_MKDIR, FUSE_UNLINK, FUSE_RENAME, FUSE_SETATTR}) {
        Override(&script().gate, opcode, -EPERM);
        int error = 0;
        if (opcode == FUSE_MKNOD) error = Create("new");
        if (opcode == FUSE_MKDIR) error = Mkdir("new");
        if (opcode == FUSE_UNLINK) error = Remove("file");
        if (opcode == FUSE_RENAME) error = Rename("file", "new");
        if (opcode == FUSE_SETATTR) error = TryOpen("file", O_WRONLY | O_TRUNC);
        EXPECT_EQ(error, EPERM) << opcode;
    }
    EXPECT_EQ(LowerStat("new").st_mode, 0U);
    EXPECT_EQ(Read("file"), kContents);
}

TEST_F(OfferTest, ProgramChoosesOwnerAndMode) {
    ASSERT_EQ(ErrnoOf(chmod(Lower("dir").c_str(), S_ISGID | 0700)), 0);
    extfuse_new made = {};
    made.valid = EXTFUSE_NEW_UID | EXTFUSE_NEW_GID | EXTFUSE_NEW_MODE;
    made.uid = kBob;
    made.gid = TEST_STAFF;
    made.mode = 0666;
    const mode_t mask = umask(0077);
    Override(&script().offer, FUSE_MKNOD, EXTFUSE_BACKING, BytesOf(made));
    EXPECT_EQ(Create("new"), 0);
    EXPECT_EQ(Create("dir/inherits"), 0);

    made.valid |= EXTFUSE_NEW_EXACT_GID | EXTFUSE_NEW_EXACT_MODE | EXTFUSE_NEW_PROJECT;
    made.mode = 0751;
    Override(&script().offer, FUSE_MKDIR, EXTFUSE_BACKING, BytesOf(made));
    EXPECT_EQ(Mkdir("dir/exact"), 0) << "although tmpfs has no projects";
    umask(mask);

    EXPECT_EQ(LowerStat("new").st_uid, kBob);
    EXPECT_EQ(LowerStat("new").st_gid, gid_t{TEST_STAFF});
    EXPECT_EQ(LowerStat("new").st_mode, mode_t{S_IFREG | 0666});
    EXPECT_EQ(LowerStat("dir/inherits").st_gid, 0U);
    EXPECT_EQ(LowerStat("dir/exact").st_gid, gid_t{TEST_STAFF});
    EXPECT_EQ(LowerStat("dir/exact").st_mode, mode_t{S_IFDIR | 0751});
}

TEST_F(OfferTest, InvalidResultIsEioAndMakesNothing) {
    const std::function<void(extfuse_new&)> changes[] = {
            [](auto& made) { made.valid = 1U << 31; },
            [](auto& made) { made.valid = EXTFUSE_NEW_EXACT_MODE; },
            [](auto& made) { made.mode = S_IFCHR; },
            [](auto& made) { made.uid = -1; },
            [](auto& made) { made.acl_size = sizeof(made.default_acl) + 1; },
    };
    for (const auto& change : changes) {
        extfuse_new made = {};
        change(made);
        Override(&script().offer, FUSE_MKDIR, EXTFUSE_BACKING, BytesOf(made));
        EXPECT_EQ(Mkdir("new"), EIO);
    }
    Override(&script().offer, FUSE_MKDIR, EXTFUSE_BACKING, "short");
    EXPECT_EQ(Mkdir("new"), EIO);
    for (const int verdict : kInvalidVerdicts) {
        Override(&script().offer, FUSE_MKDIR, verdict);
        EXPECT_EQ(Mkdir("new"), EIO) << verdict;
    }
    EXPECT_EQ(LowerStat("new").st_mode, 0U);
}

TEST_F(OfferTest, WhatCannotBeSettledIsUndoneAndGoesToTheServer) {
    extfuse_new made = {};
    made.acl_size = sizeof(made.default_acl);
    Override(&script().offer, FUSE_MKDIR, EXTFUSE_BACKING, BytesOf(made));
    EXPECT_EQ(Mkdir("new"), kServerRefusal);
    EXPECT_EQ(LowerStat("new").st_mode, 0U);
}

TEST_F(OfferTest, BranchIsTheFirstNameBelowTheInheritedTag) {
    const auto branch_of = [&](const std::string& path) -> std::string {
        EXPECT_EQ(Create(path), 0) << path;
        return script().branch.status < 0 ? "none" : script().branch.bytes;
    };
    ASSERT_EQ(Mkdir("alice/a"), 0);
    ASSERT_EQ(Mkdir("alice/a/b"), 0);
    EXPECT_EQ(branch_of("dir/new"), "none");
    EXPECT_EQ(branch_of("alice/new"), "new");
    EXPECT_EQ(branch_of("alice/a/new"), "a");
    EXPECT_EQ(branch_of("alice/a/b/new"), "a");

    const unique_fd held = Open("alice/a/b", O_PATH);
    RenameLower("alice/a/b", "alice/c");
    ASSERT_EQ(ErrnoOf(mknodat(held.get(), "more", S_IFREG, 0)), 0);
    EXPECT_STREQ(script().branch.bytes, "c");
}

TEST_F(OfferTest, RenameWithDifferentKeysGoesToTheServer) {
    EXPECT_EQ(Rename("dir/file", "alice/new"), kServerRefusal);
    // One for each directory.
    EXPECT_EQ(server_->requests(FUSE_LOOKUP), 2);
}

TEST_F(OfferTest, RenameBetweenTwoNamesOfOneFileGoesToTheServer) {
    ASSERT_EQ(ErrnoOf(link(Lower("file").c_str(), Lower("link").c_str())), 0);
    EXPECT_EQ(Rename("file", "link"), kServerRefusal);
}

TEST_F(OfferTest, FixedDirectoryIsTheServersToChange) {
    ASSERT_EQ(Mkdir("dir/sub"), 0);
    EXPECT_EQ(ErrnoOf(binding_->Find(FUSE_ROOT_ID, "alice")), ENOENT);
    const auto node = binding_->Find(binding_->Find(FUSE_ROOT_ID, "dir").value_or(0), "sub");
    ASSERT_EQ(ErrnoOf(node), 0);
    ASSERT_EQ(ErrnoOf(binding_->Fix(*node)), 0);
    EXPECT_EQ(Remove("dir/sub", AT_REMOVEDIR), kServerRefusal);
    EXPECT_EQ(Rename("dir/sub", "dir/moved"), kServerRefusal);

    // The kernel moves it along with its parent. By its new path it works, once the server knows.
    ASSERT_EQ(Rename("dir", "moved"), 0);
    EXPECT_EQ(Stat("moved/sub"), 0);
    EXPECT_EQ(server_->TakeQuestions().size(), 1U);
    EXPECT_EQ(Remove("moved/sub", AT_REMOVEDIR), 0);
}

TEST_F(OfferTest, SizeTimesAndSpaceNeedNoServer) {
    const unique_fd file = Open("file", O_RDWR | O_TRUNC);
    EXPECT_EQ(LowerStat("file").st_size, 0);
    EXPECT_EQ(ErrnoOf(ftruncate(file.get(), 5)), 0);
    EXPECT_EQ(LowerStat("file").st_size, 5);
    EXPECT_EQ(ErrnoOf(fallocate(file.get(), 0, 0, 9000)), 0);
    EXPECT_EQ(lseek(file.get(), 0, SEEK_END), 9000);
    const timespec times[] = {{1, 0}, {2, 0}};
    EXPECT_EQ(ErrnoOf(futimens(file.get(), times)), 0);
    EXPECT_EQ(LowerStat("file").st_mtime, 2);
    EXPECT_EQ(ErrnoOf(fsync(Open("dir").get())), 0);

    struct statfs ours = {}, theirs = {};
    ASSERT_EQ(ErrnoOf(fstatfs(file.get(), &ours)), 0);
    ASSERT_EQ(ErrnoOf(statfs(lower_.c_str(), &theirs)), 0);
    EXPECT_EQ(ours.f_blocks, theirs.f_blocks);
    EXPECT_EQ(ours.f_type, FUSE_SUPER_MAGIC);
    EXPECT_EQ(server_->requests(), 0);
}

TEST_F(OfferTest, ChangeOfModeIsIgnoredOrTheServers) {
    const mode_t mode = LowerStat("file").st_mode;
    const auto change = [&] { return ErrnoOf(fchmodat(root(), "file", 0, 0)); };
    Override(&script().offer, FUSE_SETATTR, EXTFUSE_DONE);
    EXPECT_EQ(change(), 0);
    Override(&script().offer, FUSE_SETATTR, EXTFUSE_BACKING);
    EXPECT_EQ(change(), EIO);
    EXPECT_EQ(LowerStat("file").st_mode, mode);
}

TEST_F(OfferTest, FileIsIntroducedOnceEvenWithoutANameAndThenForgotten) {
    ASSERT_EQ(Remove("dir/file"), 0);
    unique_fd file = Open("file");
    ASSERT_EQ(Remove("file"), 0);
    EXPECT_EQ(ErrnoOf(fchmod(file.get(), 0)), kServerRefusal);
    EXPECT_EQ(ErrnoOf(fchmod(file.get(), 0)), kServerRefusal);
    EXPECT_EQ(server_->requests(FUSE_LOOKUP), 1);
    EXPECT_EQ(ErrnoOf(binding_->Open(server_->NodeOf("introduced"), O_RDONLY)), 0);
    EXPECT_EQ(server_->requests(FUSE_FORGET) + server_->requests(FUSE_BATCH_FORGET), 0);

    file.reset();
    EXPECT_TRUE(Eventually([&] { return server_->requests(FUSE_FORGET) == 1; }));
}

// The server aborts on a node id that it has not given out.
TEST_F(OfferTest, FileThatTheServerOpensIsReleasedByItsNode) {
    int flags = 0;
    EXPECT_EQ(ErrnoOf(ioctl(Open("dir").get(), FS_IOC_GETFLAGS, &flags)), ENOTTY);
    Override(&script().offer, FUSE_OPEN, EXTFUSE_SERVER);
    EXPECT_EQ(TryOpen("file"), 0);
    EXPECT_TRUE(Eventually([&] {
        return server_->requests(FUSE_RELEASE) == 1 && server_->requests(FUSE_RELEASEDIR) == 1;
    }));
}

TEST_F(OfferTest, WatchOutlivesItsDentry) {
    const unique_fd watches(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    const std::string path = "/proc/self/fd/" + std::to_string(root()) + "/dir/file";
    ASSERT_EQ(ErrnoOf(inotify_add_watch(watches.get(), path.c_str(), IN_OPEN)), 0);
    ASSERT_TRUE(Eventually([&] {
        return base::WriteStringToFile("2", "/proc/sys/vm/drop_caches") &&
               !binding_->Find(FUSE_ROOT_ID, "dir").ok();
    }));

    ASSERT_EQ(TryOpen("dir/file"), 0);
    inotify_event event = {};
    EXPECT_EQ(ErrnoOf(read(watches.get(), &event, sizeof(event))), 0);
}

}  // namespace
}  // namespace android::extfuse
