// SPDX-License-Identifier: Apache-2.0

// Several backing trees. The server knows only the first, so what works here needs no server.

#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <android-base/file.h>

#include "fixture.h"

namespace android::extfuse {
namespace {

using namespace std::chrono_literals;

class UnionTest : public KernelTest {
  protected:
    void SetUp() override {
        ASSERT_NO_FATAL_FAILURE(KernelTest::SetUp());
        link_ = programs().Register("offered");
        second_ = lower_ + ".second";
        ASSERT_EQ(ErrnoOf(mkdir(second_.c_str(), 0755)), 0);
        ASSERT_EQ(ErrnoOf(mount("second", second_.c_str(), "tmpfs", 0, "mode=755")), 0);
        second_fd_.reset(open(second_.c_str(), O_PATH | O_CLOEXEC));
        for (const char* dir : {"dir", "own"}) {
            ASSERT_EQ(ErrnoOf(mkdirat(second_fd_.get(), dir, 0755)), 0);
        }
        for (const char* file : {"file", "dir/second", "own/second"}) WriteSecond(file);
    }

    void TearDown() override {
        KernelTest::TearDown();
        second_fd_.reset();
        EXPECT_TRUE(Eventually([this] { return ErrnoOf(umount(second_.c_str())) != EBUSY; }))
                << "the layer is still in use";
        rmdir(second_.c_str());
    }

    BindOptions Options() const {
        return {.programs = TEST_OFFERED_OPS,
                .root_fd = server_->source(),
                .root_tag = {.id = 0, .kind = TEST_KIND_PUBLIC, .flags = EXTFUSE_TAG_INHERIT}};
    }

    void MountUnion(std::chrono::milliseconds timeout) {
        BindOptions options = Options();
        options.layer_fds = {second_fd_.get()};
        options.layer_timeout = timeout;
        MountWith(options);
    }

    void WriteSecond(const std::string& path) const {
        ASSERT_TRUE(base::WriteStringToFile("second", second_ + "/" + path));
    }

    int AddLayer(int fd, uint32_t count = 1) const {
        extfuse_layers layers = {.timeout_ms = 0, .count = count, .root_fds = {fd}};
        return ErrnoOf(ioctl(server_->device(), EXTFUSE_IOC_LAYERS, &layers));
    }

    std::string second_;
    unique_fd link_, second_fd_;
};

TEST_F(UnionTest, NameIsThatOfTheFirstLayerToHaveIt) {
    MountUnion(1h);
    EXPECT_EQ(Read("file"), kContents);
    EXPECT_EQ(Read("dir/file"), kContents);
    EXPECT_EQ(Read("dir/second"), "second");
    EXPECT_EQ(Read("own/second"), "second");
    EXPECT_EQ(Stat("own/missing"), ENOENT);
    EXPECT_EQ(server_->requests(), 0);
}

TEST_F(UnionTest, InodeNumberTellsTheLayer) {
    MountUnion(1h);
    struct stat shown = {};
    struct stat real = {};
    ASSERT_EQ(Stat("dir/second", &shown), 0);
    ASSERT_EQ(ErrnoOf(fstatat(second_fd_.get(), "dir/second", &real, 0)), 0);
    EXPECT_EQ(shown.st_ino, EXTFUSE_UNION_INO(1, real.st_ino));
}

TEST_F(UnionTest, LinkInALayerIsNoTwin) {
    ASSERT_EQ(ErrnoOf(symlinkat("own", second_fd_.get(), "staff")), 0);
    MountUnion(1h);
    EXPECT_EQ(Stat("staff/second"), ENOENT);
}

TEST_F(UnionTest, ChangeInALayerShowsInTheNextEpoch) {
    MountUnion(0ms);
    ASSERT_EQ(Read("dir/second"), "second");
    ASSERT_EQ(Stat("dir/new"), ENOENT);
    WriteLower("dir/second", "first");
    WriteSecond("dir/new");
    EXPECT_EQ(Read("dir/second"), "first");
    EXPECT_EQ(Stat("dir/new"), 0);
}

TEST_F(UnionTest, DirectoryKeepsItsInodeAndShowsItsFirstTwin) {
    MountUnion(0ms);
    struct stat before = {};
    struct stat after = {};
    ASSERT_EQ(Stat("own", &before), 0);
    ASSERT_EQ(ErrnoOf(mkdir(Lower("own").c_str(), 0700)), 0);
    ASSERT_EQ(Stat("own", &after), 0);
    EXPECT_EQ(after.st_ino, before.st_ino);
    EXPECT_EQ(after.st_mode, S_IFDIR | 0700U);
}

TEST_F(UnionTest, LayerThatKeepsTheCallerOutHidesItsFiles) {
    ASSERT_EQ(ErrnoOf(fchmodat(second_fd_.get(), "dir", 0700, 0)), 0);
    MountUnion(1h);
    EXPECT_EQ(StatAs(kAlice, "dir/second"), EACCES) << "cold";
    EXPECT_EQ(Stat("dir/second"), 0);
    EXPECT_EQ(StatAs(kAlice, "dir/second"), EACCES) << "cached";
    EXPECT_EQ(StatAs(kAlice, "own/second"), 0);
}

TEST_F(UnionTest, ChangesOfNamesGoToTheServer) {
    MountUnion(1h);
    EXPECT_EQ(ErrnoOf(unlinkat(root(), "file", 0)), kServerRefusal);
    EXPECT_EQ(ErrnoOf(mkdirat(root(), "new", 0700)), kServerRefusal);
}

TEST_F(UnionTest, BadLayersAreRefusedAndLeaveNoTrace) {
    server_->AnswerInit();
    EXPECT_EQ(AddLayer(second_fd_.get()), EPERM) << "not bound";
    ASSERT_TRUE(Binding::Bind(server_->device(), Options()).ok());

    const unique_fd file(openat(second_fd_.get(), "file", O_PATH | O_CLOEXEC));
    EXPECT_EQ(AddLayer(second_fd_.get(), 0), EINVAL);
    EXPECT_EQ(AddLayer(second_fd_.get(), EXTFUSE_MAX_LAYERS), EINVAL);
    EXPECT_EQ(AddLayer(server_->source()), EINVAL) << "the mount of another layer";
    EXPECT_EQ(AddLayer(-1), EBADF);
    EXPECT_EQ(AddLayer(file.get()), ENOTDIR);
    EXPECT_EQ(As(kAlice, [&] { return AddLayer(second_fd_.get()); }), EPERM);
    EXPECT_EQ(AddLayer(second_fd_.get()), 0);
    EXPECT_EQ(AddLayer(second_fd_.get()), EBUSY);
}

TEST_F(UnionTest, LayersNeedOneTagForAll) {
    server_->AnswerInit();
    BindOptions options = Options();
    options.root_tag = {};
    ASSERT_TRUE(Binding::Bind(server_->device(), options).ok());
    EXPECT_EQ(AddLayer(second_fd_.get()), EINVAL);
}

TEST_F(UnionTest, LayersComeBeforeTheMount) {
    MountWith(Options());
    EXPECT_EQ(AddLayer(second_fd_.get()), EBUSY);
}

}  // namespace
}  // namespace android::extfuse
