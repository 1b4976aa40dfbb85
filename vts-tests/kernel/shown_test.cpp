// SPDX-License-Identifier: Apache-2.0

// Permission checks against the owners and modes that the programs show.

#include <unistd.h>

#include <cstring>

#include "fixture.h"

namespace android::extfuse {
namespace {

class ShownTest : public KernelTest {
  protected:
    void SetUp() override {
        ASSERT_NO_FATAL_FAILURE(KernelTest::SetUp());
        link_ = programs().Register("offered");
        server_.emplace(lower_, Server::Checks::kOwnersAndModes);
        Override(&script().control, 0, EXTFUSE_DONE);
    }

    BindOptions Options() const {
        return {.programs = TEST_OFFERED_OPS,
                .root_fd = server_->source(),
                .root_tag = {.id = 0, .kind = TEST_KIND_PUBLIC, .flags = EXTFUSE_TAG_INHERIT},
                .checks_shown = true};
    }

    static void Show(uid_t uid, gid_t gid, mode_t mode, int keep = 0) {
        const extfuse_attr attr = {EXTFUSE_ATTR_UID | EXTFUSE_ATTR_GID | EXTFUSE_ATTR_MODE, uid,
                                   gid, mode, 0};
        Override(&script().offer, FUSE_GETATTR, EXTFUSE_BACKING | keep, BytesOf(attr));
    }

    int OpenAs(uid_t uid, const std::vector<gid_t>& groups = {}) const {
        return As(uid, [&] { return TryOpen("dir/file"); }, groups);
    }

    int BindError(const BindOptions& options) const {
        const auto binding = Binding::Bind(server_->device(), options);
        return binding.ok() ? 0 : static_cast<int>(binding.error().code());
    }

    unique_fd link_;
};

TEST_F(ShownTest, CallersAreCheckedAgainstWhatIsShown) {
    MountWith(Options());
    EXPECT_EQ(OpenAs(kAlice), EACCES) << "with no result, the backing inode's count";
    Show(kAlice, TEST_STAFF, 0750);
    EXPECT_EQ(OpenAs(kAlice), 0);
    EXPECT_EQ(OpenAs(kBob), EACCES);
    EXPECT_EQ(OpenAs(kBob, {TEST_STAFF}), 0);
    Show(kAlice, TEST_STAFF, 0);
    EXPECT_EQ(OpenAs(kAlice), EACCES);
    EXPECT_EQ(OpenAs(0), 0);
    EXPECT_EQ(server_->requests(), 0);
}

TEST_F(ShownTest, ShownOwnerHasAnOwnersRights) {
    MountWith(Options());
    const auto touch = [&] {
        const timespec times[2] = {};
        return ErrnoOf(utimensat(root(), "file", times, 0));
    };
    Show(kAlice, 0, 0555);
    EXPECT_EQ(As(kBob, touch), EPERM);
    EXPECT_EQ(As(kAlice, touch), 0);
}

TEST_F(ShownTest, ProgramsReadTheBackingOwner) {
    ASSERT_EQ(ErrnoOf(chown(Lower("file").c_str(), kBob, TEST_STAFF)), 0);
    ASSERT_EQ(ErrnoOf(chmod(Lower("file").c_str(), 0640)), 0);
    MountWith(Options());
    ASSERT_EQ(Stat("file"), 0);

    extfuse_attr real = {};
    ASSERT_EQ(script().backing.status, static_cast<int>(sizeof(real)));
    memcpy(&real, script().backing.bytes, sizeof(real));
    EXPECT_EQ(std::tuple(real.uid, real.gid, real.mode), std::tuple(kBob, TEST_STAFF, 0640));
}

TEST_F(ShownTest, KeptViewEndsWithItsOwnerOrAControlMessage) {
    MountWith(Options());
    Show(kAlice, 0, 0700, EXTFUSE_KEEP);
    ASSERT_EQ(OpenAs(kAlice), 0);
    Show(kBob, 0, 0700, EXTFUSE_KEEP);
    ASSERT_EQ(ErrnoOf(chown(Lower("dir/file").c_str(), kBob, 0)), 0);
    EXPECT_EQ(OpenAs(kAlice), EACCES);

    Show(kAlice, 0, 0700, EXTFUSE_KEEP);
    ASSERT_EQ(ErrnoOf(binding_->Control({})), 0);
    EXPECT_EQ(OpenAs(kAlice), 0);
}

TEST_F(ShownTest, ServerMakesFilesWithSetIdBits) {
    MountWith(Options());
    EXPECT_EQ(ErrnoOf(mknodat(root(), "plain", S_IFREG | 0755, 0)), 0);
    EXPECT_EQ(ErrnoOf(mknodat(root(), "program", S_IFREG | 04755, 0)), kServerRefusal);
}

TEST_F(ShownTest, NeedsOneTagAndChecksByModeAlone) {
    server_->AnswerInit();
    BindOptions options = Options();
    options.root_tag = {};
    EXPECT_EQ(BindError(options), EINVAL);

    server_.emplace(lower_, Server::Checks::kOwnersAndModes);
    server_->AnswerInit(FUSE_POSIX_ACL);
    EXPECT_EQ(BindError(Options()), EINVAL);

    server_.emplace(lower_);
    server_->AnswerInit();
    EXPECT_EQ(BindError(Options()), EINVAL);
}

}  // namespace
}  // namespace android::extfuse
