// SPDX-License-Identifier: Apache-2.0

// How the daemon starts, refuses to start and ends, and what sdcardctl says about it.

#include <signal.h>
#include <sys/mount.h>

#include <algorithm>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

class BadStartTest : public VolumeTest {
  protected:
    // One line that has `reason` in it, no new mount and no new process.
    void ExpectRefusal(const Arguments& arguments, const std::string& reason) {
        SCOPED_TRACE(reason);
        const size_t mounts = MountsBelow("").size();
        const std::vector<pid_t> children = Children();
        const Finished launch = Launch(arguments);
        EXPECT_EQ(launch.status, 1);
        EXPECT_PRED2(Contains, launch.err, reason);
        EXPECT_EQ(std::count(launch.err.begin(), launch.err.end(), '\n'), 1) << launch.err;
        EXPECT_EQ(MountsBelow("").size(), mounts);
        EXPECT_TRUE(Children() == children);
    }

    Arguments WithSource(const std::string& source) const {
        Arguments arguments = DaemonArguments();
        arguments[arguments.size() - 2] = source;
        return arguments;
    }
};

TEST_F(BadStartTest, BadFlags) {
    ExpectRefusal({}, "-u and -g are required");
    ExpectRefusal({"-u", "1023", "-g", "1023", Lower()}, "SOURCE and LABEL are required");
    ExpectRefusal({"-g", "1023", "-u"}, "-u needs a value");
    ExpectRefusal(DaemonArguments({"--frobnicate"}), "unknown option --frobnicate");
    ExpectRefusal(DaemonArguments({"-P"}), "unknown option -P");
    ExpectRefusal(DaemonArguments({"-u", "0"}), "-u needs a number");
    ExpectRefusal(DaemonArguments({"-g", "12x"}), "'12x'");
    ExpectRefusal(DaemonArguments({"--accel=warp"}), "'warp'");
    ExpectRefusal(DaemonArguments({"--default-grant=all"}), "'all'");
    ExpectRefusal(DaemonArguments({"surplus"}), "unexpected argument");
}

TEST_F(BadStartTest, BadSource) {
    ExpectRefusal(WithSource(Scratch("missing")), Scratch("missing") + ": No such file");
    ExpectRefusal(WithSource(Scratch("grants")), Scratch("grants") + ": Not a directory");
}

TEST_F(BadStartTest, BadMountPoint) {
    ExpectRefusal(DaemonArguments({"--mount=" + Scratch("missing")}), Scratch("missing"));
    ExpectRefusal(DaemonArguments({"--mount=" + Scratch("grants")}), "Not a directory");
    PutDirectory("0");
    ExpectRefusal(DaemonArguments({"--mount=" + Lower("0")}), "is inside source");
}

TEST_F(BadStartTest, BadGrants) {
    ExpectRefusal(DaemonArguments({"--grants=" + Scratch("missing")}), Scratch("missing"));
    ASSERT_EQ(Write(Scratch("grants"), "# comment\ncom.a read\ncom.b all\n"), "ok");
    ExpectRefusal(DaemonArguments(), "line 3");
}

TEST_F(BadStartTest, BusyMountPoint) {
    ASSERT_EQ(Outcome(mount("occupant", Mounted().c_str(), "tmpfs", 0, nullptr)), "ok");
    ExpectRefusal(DaemonArguments(), "is busy");
    UnmountAll();

    Put("0/f", "data");
    ASSERT_NO_FATAL_FAILURE(Start("auto"));
    ExpectRefusal(DaemonArguments(), "is busy");
    EXPECT_EQ(Read(Mounted("0/f")), "data");
}

TEST_F(BadStartTest, NotRoot) {
    Arguments command = DaemonArguments();
    command.insert(command.begin(), "sdcardfs-ext");
    const Finished launch = RunProgram(command, kShell);
    EXPECT_EQ(launch.status, 1);
    EXPECT_PRED2(Contains, launch.err, "root");
    EXPECT_TRUE(MountsBelow(Scratch()).empty());
}

using LifecycleTest = TierTest;
INSTANTIATE_TIERS(LifecycleTest, EveryTier());

TEST_P(LifecycleTest, EndsOnUnmount) {
    ASSERT_EQ(Write(Shared("f"), "data"), "ok");
    ASSERT_FALSE(Children().empty());
    ASSERT_EQ(Outcome(umount(Mounted().c_str())), "ok");
    EXPECT_EQ(ReapChildren(), 0);
    EXPECT_EQ(Read(LowerShared("f")), "data");
}

TEST_P(LifecycleTest, UnmountsAndEndsOnSigterm) {
    const unique_fd busy = OpenFd(Shared("f"), O_RDWR | O_CREAT);
    const pid_t daemon = DaemonPid();
    ASSERT_GT(daemon, 0);
    ASSERT_EQ(Outcome(kill(daemon, SIGTERM)), "ok");
    EXPECT_EQ(ReapChildren(), 0);
    EXPECT_TRUE(MountsBelow(Scratch()).empty());
}

TEST_P(LifecycleTest, ForegroundReturnsOnlyAfterUnmount) {
    Stop();
    Arguments command = DaemonArguments({"--accel=" + tier(), "--foreground"});
    command.insert(command.begin(), "sdcardfs-ext");
    Process daemon(command);
    ASSERT_TRUE(WaitUntil([&] { return Contains(daemon.err(), "accel=") || !daemon.Running(); }));
    EXPECT_EQ(Write(Shared("f"), "data"), "ok");
    EXPECT_TRUE(daemon.Running()) << daemon.err();
    ASSERT_EQ(Outcome(umount(Mounted().c_str())), "ok");
    EXPECT_EQ(daemon.Wait().status, 0);
}

TEST_P(LifecycleTest, StatusNamesTheTierAndAnUnprivilegedProcess) {
    Fields status = Status();
    EXPECT_EQ(status["accel"], tier());
    EXPECT_EQ(status["source"], Lower());
    EXPECT_EQ(status["mount"], Mounted());
    EXPECT_PRED2(Contains, Log(), "accel=" + tier());
    EXPECT_PRED2(Contains, Control("status", {}, kShell).out, tier());

    const std::string process = Read("/proc/" + status["pid"] + "/status");
    EXPECT_PRED2(Contains, process, "Uid:\t1023\t1023\t1023\t1023\n");
    EXPECT_PRED2(Contains, process, "Gid:\t1023\t1023\t1023\t1023\n");
    EXPECT_PRED2(Contains, process, "NoNewPrivs:\t1\n");
}

TEST_P(LifecycleTest, StatsSayWhereOperationsWereHandled) {
    PutShared("f", "data");
    for (const char* name : {"a", "b", "~c"}) ASSERT_EQ(Mkdir(Shared(name)), "ok");
    for (int i = 0; i < 5; i++) ASSERT_EQ(Read(Shared("f")), "data");

    Fields stats = Stats();
    const bool in_kernel = tier() == "bpf" && GetParam().casefolded;
    EXPECT_EQ(stats["operations.mkdir.kernel"], in_kernel ? "2" : "0");
    EXPECT_EQ(stats["operations.mkdir.daemon"], in_kernel ? "1" : "3");
    EXPECT_EQ(stats["operations.open.kernel"], tier() == "bpf" ? "5" : "0");
    EXPECT_EQ(stats["operations.open.daemon"], tier() == "bpf" ? "0" : "5");
    EXPECT_EQ(stats["operations.read.daemon"] == "0", tier() != "none");
    EXPECT_PRED2(Contains, Control("stats").out, "mkdir");
}

using ControlTest = VolumeTest;

TEST_F(ControlTest, RefusesAppsAndBadArguments) {
    const auto expect_error = [](const Finished& finished, const std::string& reason) {
        EXPECT_EQ(finished.status, 1) << reason;
        EXPECT_EQ(finished.out, "");
        EXPECT_PRED2(Contains, finished.err, reason);
    };
    expect_error(Control("status"), "is not an sdcardfs-ext mount");
    ASSERT_NO_FATAL_FAILURE(Start("auto"));
    expect_error(Control("frobnicate"), "unknown command");
    expect_error(Control("status", {"--frobnicate"}), "unknown option");
    expect_error(RunProgram({"sdcardctl", "status", Scratch("missing")}), Scratch("missing"));
    expect_error(Control("status", {}, kGame), "may not");
    expect_error(Control("stats", {}, kManager), "may not");
}

}  // namespace
}  // namespace android::sdcardfs::vts
