// SPDX-License-Identifier: Apache-2.0

// What needs no request to the daemon in the bpf tier.

#include <sys/vfs.h>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kFolder[] = "0/Android/obb/com.example.game";

class RequestCountTest : public TierTest {
  protected:
    void Prepare() override { PutDirectory(kFolder); }

    // Prepares in the lower tree, and runs on the mount as the game.
    void Workload(const std::string& command, const Arguments& arguments) const {
        Arguments line = {"fs-workload", command, std::string("--dir=") + kFolder + "/files"};
        line.push_back("--root=" + (command == "run" ? Mounted("") : Lower("")));
        if (command == "run") line.push_back("--uid=" + std::to_string(kGame));
        line.insert(line.end(), arguments.begin(), arguments.end());
        const Finished finished = RunProgram(line);
        EXPECT_EQ(finished.status, 0) << finished.err;
    }

    uint64_t RequestsOf(const Arguments& arguments) {
        const uint64_t before = DaemonRequests();
        Workload("run", arguments);
        return DaemonRequests() - before;
    }
};
INSTANTIATE_TIERS(RequestCountTest, KernelTier());

TEST_P(RequestCountTest, ColdWalkNeedsNoDaemon) {
    const std::string files = "--files=200";
    Workload("prepare", {"walk", files, "--file-size=0"});
    Restart();
    EXPECT_TRUE(WhileStopped(DaemonPid(), [&] {
        Workload("run", {"walk", "open-any", files, "--file-size=0", "--millis=20"});
    }));
}

TEST_P(RequestCountTest, OperationsSendNoRequest) {
    Workload("prepare", {"stat"});
    EXPECT_EQ(RequestsOf({"stat", "stat-missing", "open-read", "random-read", "read-fstat", "list",
                          "create", "--millis=5"}),
              0U)
            << Control("stats").out;
}

TEST_P(RequestCountTest, UnpackingSavingAndDeletingNeedNoDaemon) {
    const std::string top = Mounted(kFolder) + "/unpacked";
    EXPECT_TRUE(WhileStopped(DaemonPid(), [&] {
        const As game(kGame);
        struct statfs space = {};
        EXPECT_EQ(Outcome(statfs(Mounted(kFolder).c_str(), &space)), "ok");
        EXPECT_EQ(Mkdir(top), "ok");
        EXPECT_EQ(Mkdir(top + "/levels"), "ok");
        const unique_fd level = OpenFd(top + "/levels/1", O_CREAT | O_WRONLY);
        EXPECT_EQ(Outcome(fallocate(level.get(), 0, 0, 100)), "ok");
        EXPECT_EQ(Outcome(ftruncate(level.get(), 10)), "ok");
        EXPECT_EQ(Outcome(fchmod(level.get(), 0644)), "ok");
        EXPECT_EQ(SetTimes(top + "/levels/1", {1, 0}), "ok");

        for (const char* contents : {"first", "second"}) {
            EXPECT_EQ(Write(top + "/save.tmp", contents), "ok");
            EXPECT_EQ(Outcome(fsync(OpenFd(top + "/save.tmp", O_WRONLY).get())), "ok");
            EXPECT_EQ(Rename(top + "/save.tmp", top + "/save"), "ok");
            EXPECT_EQ(Outcome(fsync(OpenFd(top, O_RDONLY).get())), "ok");
            EXPECT_EQ(Read(top + "/SAVE"), contents);
        }
        EXPECT_EQ(Write(top + "/save", "third"), "ok");
        EXPECT_EQ(List(top), "levels save");

        EXPECT_EQ(Unlink(top + "/save"), "ok");
        EXPECT_EQ(Unlink(top + "/levels/1"), "ok");
        EXPECT_EQ(Rmdir(top + "/levels"), "ok");
        EXPECT_EQ(Rmdir(top), "ok");
    })) << "a call waited for the daemon";
    EXPECT_EQ(List(Lower(kFolder)), "");
}

// The daemon still has the node under its first name, and must not offer that as a spelling.
TEST_P(RequestCountTest, NameThatTheKernelGaveEndsWithALowerRename) {
    const std::string mounted = Mounted(kFolder), lower = Lower(kFolder);
    ASSERT_EQ(Write(mounted + "/~", ""), "ok");
    ASSERT_EQ(Rename(mounted + "/~", mounted + "/first"), "ok");
    ASSERT_EQ(Rename(mounted + "/first", mounted + "/second"), "ok");
    ASSERT_EQ(Rename(lower + "/second", lower + "/first"), "ok");
    EXPECT_EQ(Stat(mounted + "/second"), "ENOENT");
}

}  // namespace
}  // namespace android::sdcardfs::vts
