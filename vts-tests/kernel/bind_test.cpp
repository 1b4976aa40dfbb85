// SPDX-License-Identifier: Apache-2.0

// Binding a connection, and the ioctls that a bound one takes.

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstring>

#include <android-base/file.h>

#include "fixture.h"

namespace android::extfuse {
namespace {

class BindTest : public KernelTest {
  protected:
    // Binds with valid arguments, but for what `change` does to them.
    int Bind(const std::function<void(extfuse_bind&)>& change = [](extfuse_bind&) {}) {
        extfuse_bind bind = {};
        bind.version = EXTFUSE_VERSION;
        bind.flags = EXTFUSE_BIND_BACKING;
        strcpy(bind.name, TEST_GATED_OPS);
        bind.root_fd = server_->source();
        change(bind);
        return Ioctl(EXTFUSE_IOC_BIND, &bind);
    }

    int Ioctl(unsigned int command, void* argument) {
        return ErrnoOf(ioctl(server_->device(), command, argument));
    }

    int Control() { return ErrnoOf(binding_->Control({})); }
};

TEST_F(BindTest, BadArgumentsAreRefusedAndLeaveNoTrace) {
    server_->AnswerInit();
    const unique_fd file(open(Lower("file").c_str(), O_PATH | O_CLOEXEC));

    EXPECT_EQ(Bind([](auto& bind) { bind.version = 0; }), EPROTONOSUPPORT);
    EXPECT_EQ(Bind([](auto& bind) { bind.version++; }), EPROTONOSUPPORT);
    EXPECT_EQ(Bind([](auto& bind) { bind.flags |= 1U << 31; }), EINVAL);
    EXPECT_EQ(Bind([](auto& bind) { bind.padding = 1; }), EINVAL);
    EXPECT_EQ(Bind([](auto& bind) { bind.root_tag.flags = 1U << 31; }), EINVAL);
    EXPECT_EQ(Bind([](auto& bind) { strcpy(bind.name, "unknown"); }), ENOENT);
    EXPECT_EQ(Bind([](auto& bind) { memset(bind.name, 'x', sizeof(bind.name)); }), ENOENT);
    EXPECT_EQ(Bind([](auto& bind) { bind.root_fd = -1; }), EBADF);
    EXPECT_EQ(Bind([&](auto& bind) { bind.root_fd = file.get(); }), ENOTDIR);
    EXPECT_EQ(Bind([](auto& bind) { bind.flags = 0; }), EINVAL) << "a gate needs backing inodes";
    EXPECT_EQ(Ioctl(EXTFUSE_IOC_BIND, nullptr), EFAULT);
    const auto tag_without_backing = [](extfuse_bind& bind) {
        strcpy(bind.name, TEST_HOOK_OPS);
        bind.flags = 0;
        bind.root_tag.id = 1;
    };
    EXPECT_EQ(Bind(tag_without_backing), EINVAL);

    ASSERT_EQ(Bind(), 0);
    server_->Mount();
    EXPECT_EQ(StatAs(kBob, "alice"), EACCES);
}

TEST_F(BindTest, NeedsPrivilege) {
    server_->AnswerInit();
    EXPECT_EQ(As(kAlice, [&] { return Bind(); }), EPERM);
}

TEST_F(BindTest, NeedsAConnectionThatHasAnsweredInit) {
    const unique_fd unmounted(open("/dev/fuse", O_RDWR | O_CLOEXEC));
    const auto bound = Binding::Bind(unmounted, {.programs = TEST_HOOK_OPS});
    ASSERT_FALSE(bound.ok());
    EXPECT_EQ(bound.error().code(), EPERM);

    EXPECT_EQ(Bind(), EAGAIN);
    server_->AnswerInit();
    EXPECT_EQ(Bind(), 0);
}

TEST_F(BindTest, BackingInodesExcludeTheWritebackCache) {
    server_->AnswerInit(FUSE_WRITEBACK_CACHE);
    EXPECT_EQ(Bind(), EOPNOTSUPP);
}

TEST_F(BindTest, MountsStackTwoDeep) {
    MountGated();
    const auto bind_above = [](Server& below, std::optional<Server>& above) {
        above.emplace("/proc/self/fd/" + std::to_string(below.root()));
        above->AnswerInit();
        const BindOptions options = {.programs = TEST_GATED_OPS, .root_fd = above->source()};
        const auto bound = Binding::Bind(above->device(), options);
        return bound.ok() ? 0 : bound.error().code();
    };
    std::optional<Server> second, third;
    ASSERT_EQ(bind_above(*server_, second), 0);
    second->Mount();
    EXPECT_EQ(bind_above(*second, third), ELOOP);
}

TEST_F(BindTest, OnlyOnce) {
    server_->AnswerInit();
    ASSERT_EQ(Bind(), 0);
    EXPECT_EQ(Bind(), EBUSY);
}

TEST_F(BindTest, NotAfterMounting) {
    server_->AnswerInit();
    server_->Mount();
    EXPECT_EQ(Bind(), EBUSY);
}

TEST_F(BindTest, UnboundConnectionRunsNoProgram) {
    Override(&script().gate, FUSE_LOOKUP, -EDOM);
    Override(&script().request, FUSE_OPEN, -EDOM);
    server_->AnswerInit();
    server_->Mount();

    EXPECT_EQ(As(kBob, [&] { return TryOpen("alice/file"); }), 0);
    EXPECT_EQ(server_->requests(FUSE_OPEN), 1);
    EXPECT_EQ(Read("alice/file"), kContents);
    EXPECT_GE(server_->requests(FUSE_READ), 1);

    // Entries live by their timeout, whatever happens below.
    ASSERT_EQ(Stat("new"), ENOENT);
    WriteLower("new");
    EXPECT_EQ(Stat("new"), ENOENT);

    extfuse_control control = {};
    extfuse_open open = {FUSE_ROOT_ID, O_PATH, 0};
    extfuse_stats stats = {};
    EXPECT_EQ(Ioctl(EXTFUSE_IOC_CONTROL, &control), EPERM);
    EXPECT_EQ(Ioctl(EXTFUSE_IOC_OPEN, &open), EPERM);
    EXPECT_EQ(Ioctl(EXTFUSE_IOC_STATS, &stats), EPERM);
    extfuse_audit audit = {};
    EXPECT_EQ(Ioctl(EXTFUSE_IOC_AUDIT, &audit), EPERM);

    server_.reset();
    EXPECT_EQ(script().release_turns, 0U);
}

TEST_F(BindTest, ConnectionDataComesFromBindingAndControl) {
    MountWith({.programs = TEST_GATED_OPS, .data = {7}, .root_fd = server_->source()});
    ASSERT_EQ(Stat("file"), 0);
    EXPECT_EQ(script().conn_word, 7U);

    // Also when the callback fails.
    Override(&script().control, 0, -ENOSPC, BytesOf(uint64_t{8}));
    EXPECT_EQ(Control(), ENOSPC);
    ASSERT_EQ(Stat("file"), 0);
    EXPECT_EQ(script().conn_word, 8U);
}

TEST_F(BindTest, ControlChecksTheMessageAndTheResult) {
    MountHooked();
    extfuse_control control = {};
    control.size = EXTFUSE_CONTROL_MAX + 1;
    EXPECT_EQ(Ioctl(EXTFUSE_IOC_CONTROL, &control), EINVAL);
    control.size = 0;
    control.padding = 1;
    EXPECT_EQ(Ioctl(EXTFUSE_IOC_CONTROL, &control), EINVAL);

    Override(&script().control, 0, EXTFUSE_SERVER);
    EXPECT_EQ(Control(), EOPNOTSUPP);
    Override(&script().control, 0, EXTFUSE_DONE, std::string(8 * EXTFUSE_CONN_WORDS + 1, 'x'));
    EXPECT_EQ(Control(), 0);
    EXPECT_EQ(script().control.write_status, -ERANGE);
    for (const int verdict : kInvalidVerdicts) {
        Override(&script().control, 0, verdict);
        EXPECT_EQ(Control(), EIO) << verdict;
    }
}

TEST_F(BindTest, OpenReachesABackingFileThatHasLostItsName) {
    MountGated();
    const unique_fd held = Open("file", O_PATH);
    const uint64_t node = server_->NodeOf("file");
    ASSERT_EQ(ErrnoOf(unlink(Lower("file").c_str())), 0);

    const auto backing = binding_->Open(node, O_RDONLY);
    ASSERT_TRUE(backing.ok());
    std::string contents;
    ASSERT_TRUE(base::ReadFdToString(*backing, &contents));
    EXPECT_EQ(contents, kContents);

    EXPECT_EQ(ErrnoOf(binding_->Open(node, O_RDWR | O_TRUNC)), EINVAL);
    EXPECT_EQ(ErrnoOf(binding_->Open(FUSE_ROOT_ID, O_RDWR)), EINVAL);
    EXPECT_EQ(ErrnoOf(binding_->Open(node + 100, O_PATH)), ESTALE);
    EXPECT_EQ(As(kBob, [&] { return ErrnoOf(binding_->Open(node, O_RDWR)); }), EACCES);
    extfuse_open padded = {node, O_PATH, 1};
    EXPECT_EQ(Ioctl(EXTFUSE_IOC_OPEN, &padded), EINVAL);
}

}  // namespace
}  // namespace android::extfuse
