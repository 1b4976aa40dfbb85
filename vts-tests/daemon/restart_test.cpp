// SPDX-License-Identifier: Apache-2.0

// The serving process is killed, and apps do not notice.

#include <dirent.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include <chrono>
#include <cstring>
#include <random>
#include <set>
#include <thread>

#include "support/fixture.h"
#include "support/load.h"
#include "support/programs.h"

namespace android::sdcardfs::vts {
namespace {

using namespace std::chrono_literals;

constexpr char kSave[] = "0/Android/data/com.example.game/save";

// Zero if there is none.
pid_t PidIn(const std::string& text) {
    return static_cast<pid_t>(strtol(text.c_str(), nullptr, 10));
}

std::string LockRange(int fd, off_t start) {
    struct flock range = {};
    range.l_type = F_WRLCK;
    range.l_start = start;
    range.l_len = 1;
    return Outcome(fcntl(fd, F_OFD_SETLK, &range));
}

bool KernelResends() {
    utsname system = {};
    EXPECT_EQ(Outcome(uname(&system)), "ok");
    char* dot = nullptr;
    const long major = strtol(system.release, &dot, 10);
    return std::pair(major, strtol(dot + 1, nullptr, 10)) >= std::pair(6L, 9L) ||
           ProgramsAreLoaded();
}

using StockKernelRestartTest = TierTest;
INSTANTIATE_TIERS(StockKernelRestartTest, AnyTier());

TEST_P(StockKernelRestartTest, AKillEndsTheMountOnlyIfRequestsCannotBeResent) {
    PutShared("f", "data");
    const unique_fd held = OpenFd(Shared(""), O_RDONLY);
    const pid_t server = DaemonPid();
    ASSERT_GT(server, 1);
    ASSERT_EQ(Outcome(kill(server, SIGKILL)), "ok");
    if (KernelResends()) {
        EXPECT_EQ(ReadAt(held.get(), "f"), "data");
        return;
    }
    EXPECT_EQ(ReapChildren(), 1);
    EXPECT_PRED2(Contains, Log(), "needs Linux 6.9 or the ExtFUSE series");
    EXPECT_EQ(ReadAt(held.get(), "f"), "ENOTCONN");
    EXPECT_TRUE(MountsBelow(Scratch()).empty());
}

class RestartTest : public TierTest {
  protected:
    void SetUp() override {
        if (!KernelResends()) GTEST_SKIP() << "this needs Linux 6.9 or the ExtFUSE series";
        TierTest::SetUp();
        if (!Stopped()) FindProcesses();
    }
    void Prepare() override {
        UseEveryCpu();
        Put(kSave, "data");
    }

    void FindProcesses() {
        Fields status = Status();
        supervisor_ = PidIn(status["supervisor_pid"]);
        server_ = PidIn(status["pid"]);
        ASSERT_GT(supervisor_, 1);
        ASSERT_GT(server_, 1);
    }

    void RemountWithCover() {
        Put("0/Roms/f", "rom");
        ASSERT_EQ(Mkdir(Scratch("covered")), "ok");
        ASSERT_EQ(Mkdir(Scratch("covered/Roms")), "ok");
        ASSERT_EQ(Write(Scratch("covers"), "Roms\n"), "ok");
        Restart({"--covers=" + Scratch("covers"), "--cover-root=" + Scratch("covered")});
        ASSERT_NO_FATAL_FAILURE(FindProcesses());
    }

    // The supervisor's child, which may not be serving yet, or zero.
    pid_t Child() const {
        const std::string id = std::to_string(supervisor_);
        const std::string listed = Read("/proc/" + id + "/task/" + id + "/children");
        if (listed != "ENOENT") return PidIn(listed);
        // Not every kernel has that file.
        const std::vector<pid_t> children = Children(supervisor_);
        return children.empty() ? 0 : children[0];
    }

    // Returns as soon as there is another.
    void Kill(int signal = SIGKILL) {
        const As root(kRoot);
        const pid_t killed = server_;
        ASSERT_EQ(Outcome(kill(killed, signal)), "ok");
        kills_++;
        pid_t next = 0;
        ASSERT_TRUE(WaitUntil([&] { return (next = Child()) != 0 && next != killed; })) << Log();
        server_ = next;
    }

    pid_t supervisor_ = 0;
    pid_t server_ = 0;
    int kills_ = 0;
};
INSTANTIATE_TIERS(RestartTest, EveryTier());

TEST_P(RestartTest, RandomKillsUnderLoad) {
    // Well under the limit of 20 in 5 s.
    constexpr auto kPace = 300ms;
    std::mt19937 random(Seed());
    Load load(*this);
    auto next = std::chrono::steady_clock::now();
    for (const int total = FullSize() ? 200 : 6; kills_ < total && !HasFailure();) {
        std::this_thread::sleep_until(next);
        next = std::chrono::steady_clock::now() + kPace;
        load.Resume();
        load.AwaitSteps(1);
        std::this_thread::sleep_for(random() % 5000 * 1us);
        ASSERT_NO_FATAL_FAILURE(Kill());
        // Some die again while they pick up the work of the last.
        if (kills_ % 5 == 0 && kills_ < total) {
            std::this_thread::sleep_for(random() % 3000 * 1us);
            ASSERT_NO_FATAL_FAILURE(Kill());
            next += kPace;
        }
        load.AwaitSteps(2);
        load.Pause();
    }
    load.Verify();
    Fields status = Status();
    EXPECT_EQ(status["restarts"], std::to_string(kills_));
    EXPECT_EQ(status["pid"], std::to_string(server_));
    EXPECT_EQ(status["accel"], tier());
}

TEST_P(RestartTest, CrashesAreSurvivedToo) {
    expects_crashes_ = true;
    for (const int signal : {SIGSEGV, SIGABRT}) {
        ASSERT_NO_FATAL_FAILURE(Kill(signal));
        EXPECT_EQ(Status()["restarts"], std::to_string(kills_));
        EXPECT_EQ(ReadAs(kGame, kSave), "data");
    }
}

// A kill while the kernel swaps one in would fail its request with EIO.
TEST_P(RestartTest, RequestBuffersAreLockedInMemory) {
    ASSERT_NO_FATAL_FAILURE(Kill());
    ASSERT_EQ(ReadAs(kGame, kSave), "data");
    // The largest FUSE_WRITE, where one can come.
    const int needed_kib = tier() == "bpf" ? 0 : 256;
    // In bpf that read need not wait for the new process.
    EXPECT_TRUE(WaitUntil([&] {
        const std::string status = Read("/proc/" + std::to_string(server_) + "/status");
        return std::stoi(status.substr(status.find("VmLck:") + strlen("VmLck:"))) > needed_kib;
    }));
}

TEST_P(RestartTest, FilesMappingsAndLocksSurvive) {
    const size_t page = getpagesize();
    std::string data = Pattern(4 * page);
    PutShared("f", data);
    const As app(kWriter);
    unique_fd fd = OpenFd(Shared("f"), O_RDWR);
    const unique_fd unlinked = OpenFd(Shared("gone"), O_RDWR | O_CREAT);
    ASSERT_EQ(WriteAt(unlinked.get(), "before", 0), "ok");
    ASSERT_EQ(Unlink(Shared("gone")), "ok");
    ASSERT_EQ(Outcome(flock(fd.get(), LOCK_EX)), "ok");
    ASSERT_EQ(LockRange(fd.get(), 1), "ok");
    const unique_fd rival = OpenFd(Shared("f"), O_RDWR);
    {
        const Mapping mapping(fd.get(), data.size(), PROT_READ | PROT_WRITE, MAP_SHARED);
        ASSERT_EQ(mapping.outcome(), "ok");
        mapping.data()[0] = data[0] = 'a';

        ASSERT_NO_FATAL_FAILURE(Kill());

        mapping.data()[3 * page] = data[3 * page] = 'b';
        EXPECT_TRUE(mapping.Read() == data);
        EXPECT_EQ(Outcome(msync(mapping.data(), data.size(), MS_SYNC)), "ok");
    }
    EXPECT_EQ(WriteAt(fd.get(), "end", static_cast<off_t>(data.size())), "ok");
    EXPECT_EQ(Outcome(fsync(fd.get())), "ok");
    EXPECT_TRUE(Read(Shared("f")) == data + "end");
    EXPECT_EQ(WriteAt(unlinked.get(), " and after", 6), "ok");
    EXPECT_EQ(Read(unlinked.get()), "before and after");
    EXPECT_EQ(StatOf(unlinked.get()).st_nlink, 0U);

    EXPECT_EQ(Outcome(flock(rival.get(), LOCK_SH | LOCK_NB)), "EAGAIN");
    EXPECT_EQ(LockRange(rival.get(), 1), "EAGAIN");
    EXPECT_EQ(LockRange(rival.get(), 2), "ok");
    fd.reset();
    EXPECT_TRUE(WaitUntil([&] { return flock(rival.get(), LOCK_EX | LOCK_NB) == 0; }));
    EXPECT_TRUE(WaitUntil([&] { return LockRange(rival.get(), 1) == "ok"; }));

    const As root(kRoot);
    EXPECT_TRUE(Read(LowerShared("f")) == data + "end");
}

TEST_P(RestartTest, WorkingDirectoriesAndListingsSurvive) {
    // More than one getdents() gives.
    std::multiset<std::string> expected = {".", ".."};
    for (int i = 0; i < 160; i++) {
        const std::string name = std::to_string(i) + std::string(240, 'x');
        expected.insert(name);
        PutShared("many/" + name, "");
    }
    PutShared("old/sub/f", "data");
    const As app(kWriter);
    ASSERT_EQ(Outcome(chdir(Shared("old/sub").c_str())), "ok");
    ASSERT_EQ(Rename(Shared("old"), Shared("new")), "ok");
    const std::unique_ptr<DIR, int (*)(DIR*)> dir(opendir(Shared("many").c_str()), closedir);
    ASSERT_NE(dir, nullptr);
    std::multiset<std::string> listed;
    while (const dirent* entry = readdir(dir.get())) {
        listed.insert(entry->d_name);
        if (listed.size() == 1) ASSERT_NO_FATAL_FAILURE(Kill());
    }
    EXPECT_TRUE(listed == expected) << listed.size() << " names";
    EXPECT_EQ(Read("f"), "data");
    EXPECT_EQ(Write("g", "more"), "ok");
    EXPECT_EQ(List("../sub"), "f g");
    EXPECT_EQ(Read(Shared("new/sub/g")), "more");
}

TEST_P(RestartTest, MountsGrantsAndCoversSurvive) {
    ASSERT_NO_FATAL_FAILURE(RemountWithCover());
    Grant(kOther, "read");
    Grant(kManager, "none");
    const std::string mounts = Read("/proc/thread-self/mountinfo");

    ASSERT_NO_FATAL_FAILURE(Kill());

    EXPECT_EQ(ReadAs(kOther, "../covered/Roms/f"), "rom");
    EXPECT_EQ(ReadAs(kOther, "0/Roms/f"), "rom");
    EXPECT_EQ(ReadAs(kManager, kSave), "ENOENT");
    EXPECT_EQ(ReadAs(kGame, kSave), "data");
    EXPECT_EQ(Status()["covers"], "1");
    EXPECT_EQ(Read("/proc/thread-self/mountinfo"), mounts);

    // The new process can withdraw a grant that the old one sent to the BPF programs.
    Grant(kOther, "default");
    EXPECT_EQ(ReadAs(kOther, "0/Roms/f"), "EACCES");
}

TEST_P(RestartTest, AnUninstallWhileNobodyServesTakesEffect) {
    ASSERT_EQ(ReadAs(kGame, kSave), "data");
    ASSERT_TRUE(WhileStopped(supervisor_, [&] {
        ASSERT_EQ(Outcome(kill(server_, SIGKILL)), "ok");
        Uninstall("com.example.game");
    }));
    ASSERT_TRUE(WaitUntil([&] { return Child() != server_; }));
    EXPECT_EQ(Status()["restarts"], "1");
    EXPECT_EQ(ReadAs(kGame, kSave), "ENOENT");
}

TEST_P(RestartTest, SigtermToTheSupervisorEndsBoth) {
    ASSERT_NO_FATAL_FAILURE(Kill());
    ASSERT_EQ(Outcome(kill(supervisor_, SIGTERM)), "ok");
    EXPECT_EQ(ReapChildren(), 0);
    EXPECT_TRUE(MountsBelow(Scratch()).empty());
}

TEST_P(RestartTest, WithoutTheSupervisorCallersGetAnError) {
    Load load(*this);
    load.AwaitSteps(3);
    load.AllowErrors();
    ASSERT_EQ(Outcome(kill(supervisor_, SIGKILL)), "ok");
    EXPECT_EQ(ReapChildren(), 128 + SIGKILL);
    load.AwaitErrors();
}

TEST_P(RestartTest, ExhaustedRestartsGiveAnErrorAndNoHang) {
    ASSERT_NO_FATAL_FAILURE(RemountWithCover());
    const unique_fd held = OpenFd(Shared(""), O_RDONLY);
    std::string outcome;
    InParallel(2, [&](int thread) {
        if (thread == 0) {
            for (outcome = "ok"; outcome == "ok" && !HasFailure();
                 std::this_thread::sleep_for(5ms)) {
                outcome = Outcome(mkdirat(held.get(), "~d", 0775));
                if (outcome == "ok") outcome = Outcome(unlinkat(held.get(), "~d", AT_REMOVEDIR));
            }
            return;
        }
        const auto gave_up = [&] { return Contains(Log(), "giving up"); };
        for (pid_t killed = 0, child = 0;; killed = child) {
            ASSERT_TRUE(WaitUntil(
                    [&] { return ((child = Child()) != 0 && child != killed) || gave_up(); }));
            if (gave_up()) break;
            ASSERT_LT(kills_, 60);
            // A slow machine cannot kill 20 in 5 s, but has minutes for the limit on crashes.
            const int signal = kills_ < 30 ? SIGKILL : SIGUSR1;
            expects_crashes_ = signal != SIGKILL;
            if (kill(child, signal) == 0) kills_++;
        }
        EXPECT_EQ(ReapChildren(), 1);
    });
    EXPECT_GT(kills_, 20);
    EXPECT_TRUE(outcome == "ENOTCONN" || outcome == "ECONNABORTED") << outcome;
    EXPECT_TRUE(MountsBelow(Scratch()).empty());
}

// On one CPU, a real-time thread runs before the daemon's next system call.
using CutShortTest = TierTest;
INSTANTIATE_TIERS(CutShortTest, EveryTier());

TEST_P(CutShortTest, CaseOnlyRenameIsFinishedAtTheNextStart) {
    if (!GetParam().casefolded) GTEST_SKIP() << "it takes one step on this lower tree";
    PutShared("name", "data");
    Fields status = Status();
    const unique_fd inotify(inotify_init1(IN_CLOEXEC));
    ASSERT_GE(inotify_add_watch(inotify.get(), LowerShared("").c_str(), IN_MOVED_TO), 0);
    std::atomic<bool> ready = false;
    InParallel(2, [&](int thread) {
        if (thread == 0) {
            ASSERT_TRUE(WaitUntil([&] { return ready.load(); }));
            Rename(Shared("name"), Shared("NAME"));
            return;
        }
        const sched_param urgent = {.sched_priority = 50};
        EXPECT_EQ(Outcome(sched_setscheduler(0, SCHED_FIFO, &urgent)), "ok");
        ready = true;
        char event[sizeof(inotify_event) + NAME_MAX + 1];
        EXPECT_GT(read(inotify.get(), event, sizeof(event)), 0);
        for (const char* process : {"supervisor_pid", "pid"}) {
            kill(std::stoi(status[process]), SIGKILL);
        }
    });
    EXPECT_EQ(ReapChildren(), 128 + SIGKILL);
    if (getenv("SDCARDFS_EXT_GUEST") != nullptr) {
        ASSERT_PRED2(Contains, List(LowerShared("")), ".renaming-");
        const std::string state = List(Scratch("state"));
        const std::string record = Scratch("state/" + state.substr(state.find("renaming-")));
        EXPECT_PRED2(Contains, Read(record), "sdcardfs-ext-renaming 1");
    }

    Restart();
    EXPECT_EQ(List(LowerShared("")), "NAME");
    EXPECT_FALSE(Contains(List(Scratch("state")), "renaming"));
}

}  // namespace
}  // namespace android::sdcardfs::vts
