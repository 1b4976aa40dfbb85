// SPDX-License-Identifier: Apache-2.0

// inotify watches on directories, which report names for as long as the gate would show them.

#include <sys/inotify.h>
#include <unistd.h>

#include <cstring>

#include <android-base/file.h>

#include "fixture.h"

namespace android::extfuse {
namespace {

class Watch {
  public:
    Watch(uid_t uid, const std::string& path, const std::vector<gid_t>& groups = {}) {
        const auto add = [&] {
            fd_.reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
            return ErrnoOf(inotify_add_watch(fd_.get(), path.c_str(), IN_ALL_EVENTS));
        };
        EXPECT_EQ(As(uid, add, groups), 0) << path;
    }

    // Since the watch was added.
    bool Heard(uint32_t mask, const std::string& name = "") {
        std::string bytes;
        base::ReadFdToString(fd_, &bytes);
        for (size_t at = 0; at < bytes.size();) {
            inotify_event event = {};
            memcpy(&event, &bytes[at], sizeof(event));
            at += sizeof(event);
            heard_[event.len == 0 ? "" : &bytes[at]] |= event.mask;
            at += event.len;
        }
        return (heard_[name] & mask) != 0;
    }

    bool Ended() { return Heard(IN_IGNORED); }

  private:
    unique_fd fd_;
    std::map<std::string, uint32_t> heard_;
};

class NotifyTest : public KernelTest {
  protected:
    void SetUp() override {
        ASSERT_NO_FATAL_FAILURE(KernelTest::SetUp());
        MountGated();
        Override(&script().control, 0, EXTFUSE_DONE);
    }

    std::string Mounted(const std::string& path) const {
        return "/proc/self/fd/" + std::to_string(root()) + "/" + path;
    }

    void SendControlMessage() { ASSERT_EQ(ErrnoOf(binding_->Control({})), 0); }
};

TEST_F(NotifyTest, WatchEndsWithTheMessageThatWithdrawsAccess) {
    for (const std::string dir : {".", "dir"}) {
        SCOPED_TRACE(dir);
        script().gate = {};
        Watch watch(kBob, Mounted(dir));
        SendControlMessage();
        ASSERT_EQ(TryOpen(dir + "/file"), 0);
        EXPECT_TRUE(watch.Heard(IN_OPEN, "file"));

        WriteLower(dir + "/private");
        Override(&script().gate, FUSE_ACCESS, -EACCES);
        SendControlMessage();
        EXPECT_TRUE(watch.Ended());
        RenameLower(dir + "/private", dir + "/renamed");
        ASSERT_EQ(TryOpen(dir + "/renamed"), 0);
        EXPECT_FALSE(watch.Heard(IN_ALL_EVENTS, "renamed"));
    }
}

TEST_F(NotifyTest, MoveEndsOnlyTheWatchesOfThoseWhoLoseAccess) {
    ASSERT_EQ(ErrnoOf(mkdir(Lower("dir/sub").c_str(), 0700)), 0);
    Watch alices(kAlice, Mounted("dir/sub"));
    Watch bobs(kBob, Mounted("dir/sub"));
    Watch bobs_other(kBob, Mounted("dir/sub"));
    RenameLower("dir", "alice/dir");
    EXPECT_TRUE(Eventually([&] { return bobs.Ended() && bobs_other.Ended(); }));
    SendControlMessage();
    EXPECT_FALSE(alices.Ended());
}

TEST_F(NotifyTest, WatcherIsJudgedWithItsGroups) {
    Watch watch(kBob, Mounted("staff"), {TEST_STAFF});
    SendControlMessage();
    EXPECT_FALSE(watch.Ended());
}

TEST_F(NotifyTest, ServerJudgesAWatcherToo) {
    Watch watch(kBob, Mounted("askgate"));
    server_->SetAnswer({EACCES, ""});
    SendControlMessage();
    EXPECT_TRUE(Eventually([&] { return watch.Ended(); }));
}

TEST_F(NotifyTest, NoWatchOutlivesTheMount) {
    Watch watch(kBob, Mounted("dir"));
    server_->Unmount();
    EXPECT_TRUE(Eventually([&] { return watch.Ended(); }));
}

// Android's kernels ask where a watch belongs, and ask again on every open().
using AndroidKernelNotifyTest = NotifyTest;

TEST_F(AndroidKernelNotifyTest, WatchIsOnTheBackingDirectoryWithoutTheServer) {
    ASSERT_EQ(Stat("dir/file"), 0);
    server_->Pause();
    Watch watch(kBob, Mounted("dir"));
    const unique_fd file = Open("dir/file", O_WRONLY);
    ASSERT_EQ(write(file, "x", 1), 1);
    WriteLower("dir/new");
    EXPECT_TRUE(watch.Heard(IN_MODIFY, "file"));
    EXPECT_TRUE(watch.Heard(IN_CREATE, "new"));
}

TEST_F(AndroidKernelNotifyTest, WatchHearsThatItsDirectoryIsGone) {
    ASSERT_EQ(ErrnoOf(mkdir(Lower("empty").c_str(), 0700)), 0);
    Watch watch(kBob, Mounted("empty"));
    ASSERT_EQ(ErrnoOf(rmdir(Lower("empty").c_str())), 0);
    EXPECT_TRUE(Eventually([&] { return watch.Heard(IN_DELETE_SELF); }));
}

}  // namespace
}  // namespace android::extfuse
