// SPDX-License-Identifier: Apache-2.0

// The request and reply callbacks, on a connection without backing inodes.

#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstring>

#include "fixture.h"

namespace android::extfuse {
namespace {

class RequestTest : public KernelTest {
  protected:
    void SetUp() override {
        ASSERT_NO_FATAL_FAILURE(KernelTest::SetUp());
        MountHooked();
    }

    int StatFs() const {
        struct statfs st = {};
        return ErrnoOf(fstatfs(root(), &st));
    }

    std::string GetXattr(const char* name = kXattrName) const {
        char value[32];
        const ssize_t size = fgetxattr(Open("file"), name, value, sizeof(value));
        return size < 0 ? strerror(errno) : std::string(value, size);
    }

    static void Aim(test_probe* probe, uint32_t source, uint32_t offset = 0) {
        *probe = {source, offset, 0, 0, {}};
        memset(probe->bytes, 'x', sizeof(probe->bytes));
    }

    static std::string Padded(std::string text) {
        text.resize(sizeof(test_probe::bytes));
        return text;
    }
};

TEST_F(RequestTest, AnswersFromAMapThatRepliesFilled) {
    struct stat st = {};
    ASSERT_EQ(Stat("file"), 0);
    ASSERT_EQ(server_->requests(FUSE_GETATTR), 1);

    WriteLower("file", "");
    ASSERT_EQ(Stat("file", &st), 0);
    EXPECT_EQ(st.st_size, std::ssize(kContents) - 1);
    EXPECT_EQ(server_->requests(FUSE_GETATTR), 1);
    EXPECT_EQ(binding_->Stats()->served[FUSE_GETATTR], 1U);

    const uint64_t node = server_->NodeOf("file");
    ASSERT_EQ(ErrnoOf(binding_->Control(std::as_bytes(std::span(&node, 1)))), 0);
    ASSERT_EQ(Stat("file", &st), 0);
    EXPECT_EQ(st.st_size, 0);
    EXPECT_EQ(server_->requests(FUSE_GETATTR), 2);
}

TEST_F(RequestTest, RefusesOrPassesOn) {
    Override(&script().request, FUSE_MKDIR, -EDOM);
    EXPECT_EQ(ErrnoOf(mkdirat(root(), "new", 0700)), EDOM);
    EXPECT_EQ(server_->requests(FUSE_MKDIR), 0);
    EXPECT_EQ(binding_->Stats()->refused[FUSE_MKDIR], 1U);

    Override(&script().request, FUSE_MKDIR, EXTFUSE_SERVER);
    EXPECT_EQ(ErrnoOf(mkdirat(root(), "new", 0700)), kServerRefusal);
}

TEST_F(RequestTest, AnswersAMissAndAReplyOfVariableLength) {
    Override(&script().request, FUSE_LOOKUP, EXTFUSE_DONE, BytesOf(fuse_entry_out()));
    EXPECT_EQ(Stat("dir"), ENOENT);
    EXPECT_EQ(server_->requests(FUSE_LOOKUP), 0);

    Override(&script().request, FUSE_GETXATTR, EXTFUSE_DONE, "from BPF");
    EXPECT_EQ(GetXattr(), "from BPF");
    EXPECT_EQ(server_->requests(FUSE_GETXATTR), 0);
}

TEST_F(RequestTest, CannotKeepAReleaseFromTheServer) {
    Override(&script().request, FUSE_RELEASE, -EDOM);
    ASSERT_EQ(TryOpen("file"), 0);
    EXPECT_TRUE(Eventually([&] { return server_->requests(FUSE_RELEASE) == 1; }));
}

TEST_F(RequestTest, InvalidVerdictIsEio) {
    const std::string reply = BytesOf(fuse_statfs_out());
    for (const int verdict : kInvalidVerdicts) {
        Override(&script().request, FUSE_STATFS, verdict, reply);
        EXPECT_EQ(StatFs(), EIO) << verdict;
    }
    Override(&script().request, FUSE_STATFS, EXTFUSE_BACKING, reply);
    EXPECT_EQ(StatFs(), EIO);

    // From a server, ENOSYS would turn the operation off.
    Override(&script().request, FUSE_GETXATTR, -ENOSYS);
    EXPECT_EQ(GetXattr(), strerror(EIO));
    script().request = {};
    EXPECT_EQ(GetXattr(), kXattrValue);
}

TEST_F(RequestTest, ReplyOfTheWrongLengthIsEio) {
    const std::string reply = BytesOf(fuse_statfs_out());
    for (const std::string& wrong : {std::string(), reply.substr(1), reply + "x"}) {
        Override(&script().request, FUSE_STATFS, EXTFUSE_DONE, wrong);
        EXPECT_EQ(StatFs(), EIO) << wrong.size();
    }
    Override(&script().request, FUSE_STATFS, EXTFUSE_DONE, reply);
    EXPECT_EQ(StatFs(), 0);
    EXPECT_EQ(server_->requests(FUSE_STATFS), 0);
}

TEST_F(RequestTest, SuccessThatTheServerMustKnowOfIsEio) {
    fuse_entry_out hit = {};
    hit.nodeid = 2;
    hit.attr.mode = S_IFREG;
    Override(&script().request, FUSE_LOOKUP, EXTFUSE_DONE, BytesOf(hit));
    EXPECT_EQ(TryOpen("file", O_PATH), EIO);

    Override(&script().request, FUSE_OPEN, EXTFUSE_DONE, BytesOf(fuse_open_out()));
    EXPECT_EQ(TryOpen("file"), EIO);
    EXPECT_EQ(script().request.write_status, -EPERM);

    Override(&script().request, FUSE_UNLINK, EXTFUSE_DONE);
    EXPECT_EQ(ErrnoOf(unlinkat(root(), "file", 0)), EIO);
}

TEST_F(RequestTest, ReadsArgumentsWithinTheirBounds) {
    test_probe& probe = script().request_probe;
    const auto read = [&](uint32_t source, uint32_t offset) {
        Aim(&probe, source, offset);
        GetXattr();
        return probe.status;
    };
    EXPECT_EQ(read(EXTFUSE_SRC_IN1, 0), std::ssize(kXattrName));
    EXPECT_EQ(BytesOf(probe.bytes), Padded(kXattrName));
    EXPECT_EQ(read(EXTFUSE_SRC_IN1, 5), std::ssize(kXattrName) - 5);
    EXPECT_EQ(BytesOf(probe.bytes), Padded(&kXattrName[5]));

    EXPECT_EQ(read(EXTFUSE_SRC_IN1, sizeof(kXattrName) + 1), -ERANGE);
    EXPECT_EQ(read(EXTFUSE_SRC_IN1, UINT32_MAX), -ERANGE);
    EXPECT_EQ(read(EXTFUSE_SRC_IN2, 0), -ENODATA);
    EXPECT_EQ(read(EXTFUSE_SRC_NAME, 0), -ENODATA);
    EXPECT_EQ(read(EXTFUSE_SRC_MESSAGE, 0), -ENODATA);
    EXPECT_EQ(read(100, 0), -EINVAL);
    EXPECT_EQ(BytesOf(probe.bytes), Padded(""));
}

TEST_F(RequestTest, OutArgumentsAreReadableOnlyAfterASuccessfulReply) {
    test_probe& before = script().request_probe;
    test_probe& after = script().reply_probe;
    Aim(&before, EXTFUSE_SRC_OUT0);
    Aim(&after, EXTFUSE_SRC_OUT0);

    ASSERT_EQ(GetXattr(), kXattrValue);
    EXPECT_EQ(before.status, -ENODATA);
    EXPECT_EQ(BytesOf(before.bytes), Padded(""));
    EXPECT_EQ(after.status, std::ssize(kXattrValue) - 1) << "only as much as the server wrote";
    EXPECT_EQ(BytesOf(after.bytes), Padded(kXattrValue));

    ASSERT_EQ(GetXattr("user.missing"), strerror(ENODATA));
    EXPECT_EQ(after.error, -ENODATA);
    EXPECT_EQ(after.status, -ENODATA);
    EXPECT_EQ(BytesOf(after.bytes), Padded(""));
}

}  // namespace
}  // namespace android::extfuse
