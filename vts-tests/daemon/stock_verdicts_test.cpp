// SPDX-License-Identifier: Apache-2.0

// Under a cover, MediaProvider's mount says who may do what.

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <csignal>

#include <android-base/file.h>

#include "support/stock.h"

namespace android::sdcardfs::vts {
namespace {

constexpr uid_t kLegacyWithout = 10063;
constexpr uid_t kRadio = 1001;

class StockVerdictsTest : public StockFixture {
  protected:
    void SetUp() override {
        StockFixture::SetUp();
        if (Stopped()) return;
        // "Stock" is a folder like it, without a cover.
        for (const char* folder : {"Games", "Stock"}) Put(std::string("0/") + folder + "/f", "rom");
        Classify(kManager, "all-files");
        Classify(kReader, "legacy-read");
        Classify(kWriter, "legacy-write");
        Classify(kLegacyWithout, "legacy-none");
        Classify(InUser(10, kManager), "all-files");
        Cover("Games\nAndroid/obb\n");
    }

    // Of stat, read, write, list, create, rename and unlink.
    std::string Verdicts(uid_t uid, const std::string& folder) const {
        const std::string name = folder + "/" + std::to_string(uid);
        for (const char* file : {"/a", "/b"}) Put("0/" + name + file, "ok");
        const std::string dir = Storage(name);
        const As caller(uid);
        std::string verdicts = Stat(dir + "/a") + " " + Read(dir + "/a");
        verdicts += " " + Open(dir + "/a", O_WRONLY);
        const std::string names = List(dir);
        verdicts += " " + (names == "a b" ? "ok" : names.empty() ? "hidden" : names);
        verdicts += " " + Write(dir + "/new", "");
        verdicts += " " + Rename(dir + "/a", dir + "/c");
        return verdicts + " " + Unlink(dir + "/b");
    }

    std::string ReadIn(uid_t uid, const std::string& path = "Games/f") const {
        const As caller(uid);
        return Read(Storage(path));
    }
};
INSTANTIATE_TIERS(StockVerdictsTest, EveryTier());

TEST_P(StockVerdictsTest, CoverChangesNoVerdict) {
    for (const uid_t uid : {kManager, kWriter, kShell, kSystem, InUser(10, kManager)}) {
        EXPECT_EQ(Verdicts(uid, "Stock"), "ok ok ok ok ok ok ok") << uid;
        EXPECT_EQ(Verdicts(uid, "Games"), "ok ok ok ok ok ok ok") << uid;
    }
    for (const char* folder : {"Stock", "Games"}) {
        EXPECT_EQ(Verdicts(kReader, folder), "ok ok EACCES ok EPERM EACCES EPERM");
        EXPECT_EQ(Verdicts(kLegacyWithout, folder), "ok EACCES EACCES EACCES EPERM EACCES EPERM");
    }

    // The differences that docs/covers.md lists: all are between two ways to refuse.
    for (const uid_t uid : {kGame, InUser(10, kGame)}) {
        EXPECT_EQ(Verdicts(uid, "Stock"), "ok EACCES EACCES hidden EPERM EPERM ENOENT") << uid;
        EXPECT_EQ(Verdicts(uid, "Games"), "ok EACCES EACCES EACCES EPERM EACCES EPERM") << uid;
    }
    EXPECT_EQ(Verdicts(kRadio, "Stock"), "ok EFAULT EFAULT EFAULT EFAULT EFAULT EFAULT");
    EXPECT_EQ(Verdicts(kRadio, "Games"), "ok EACCES EACCES EACCES EPERM EACCES EPERM");
}

TEST_P(StockVerdictsTest, OthersPackagesAreForInstallersOnly) {
    const std::string obb = "Android/obb/com.example.game/main.obb";
    Put("0/" + obb, "obb");
    Classify(kInstaller, "installer");
    for (const uid_t uid : {kGame, kInstaller, kShell}) EXPECT_EQ(ReadIn(uid, obb), "obb") << uid;
    for (const uid_t uid : {kOther, kManager, kWriter, kSystem, kRadio}) {
        EXPECT_EQ(ReadIn(uid, obb), "ENOENT") << uid;
    }
    EXPECT_EQ(ReadIn(kInstaller), "EACCES");
}

TEST_P(StockVerdictsTest, FollowSettings) {
    EXPECT_EQ(ReadIn(kGame), "EACCES");
    Classify(kGame, "legacy-read");
    EXPECT_EQ(ReadIn(kGame), "rom");
    Classify(kGame, "all-files");
    {
        const As game(kGame);
        EXPECT_EQ(Write(Storage("Games/save"), ""), "ok");
    }
    Classify(kGame, "scoped");
    EXPECT_TRUE(WaitUntil([&] { return ReadIn(kGame) == "EACCES"; }));

    // Also one that an earlier serving process had heard of.
    EXPECT_EQ(ReadIn(kManager), "rom");
    ASSERT_EQ(Outcome(kill(DaemonPid(), SIGKILL)), "ok");
    Classify(kManager, "scoped");
    EXPECT_TRUE(WaitUntil([&] { return ReadIn(kManager) == "EACCES"; }));
    EXPECT_EQ(ReadIn(kWriter), "rom");
}

TEST_P(StockVerdictsTest, OwningTheMarkerOpensNothing) {
    // While it had access to all files, and a way past the cover.
    const pid_t daemon = DaemonPid();
    Classify(kOther, "all-files");
    EXPECT_TRUE(WhileStopped(daemon, [&] {
        ASSERT_EQ(Outcome(umount2(Storage("Games").c_str(), MNT_DETACH)), "ok");
        const As other(kOther);
        ASSERT_EQ(Unlink(Storage("Games/.nomedia")), "ok");
        ASSERT_EQ(Write(Storage("Games/.nomedia"), "mine"), "ok");
        Classify(kOther, "scoped");
        ASSERT_EQ(Read(Storage("Games/.nomedia")), "mine");
    }));
    EXPECT_EQ(ReadAs(kOther, "0/Games/f"), "EACCES");
    ASSERT_TRUE(WaitUntil([&] { return IsCovered("Games"); }));
    EXPECT_EQ(ReadIn(kOther), "EACCES");
}

TEST_P(StockVerdictsTest, SilenceRefuses) {
    // So that the path to the cover is cached.
    ASSERT_EQ(ReadIn(kWriter), "rom");
    EXPECT_TRUE(WhileStopped(ModelPid(), [&] {
        InParallel(20, [&](int) { EXPECT_EQ(ReadIn(kManager), "EACCES"); });
        EXPECT_TRUE(WaitUntil([&] { return ReadIn(kWriter) == "EACCES"; }));
    }));
    EXPECT_TRUE(WaitUntil([&] { return ReadIn(kManager) == "rom"; }));
}

TEST_P(StockVerdictsTest, SdcardctlExplainsAndOverridesThem) {
    const auto explain = [&](uid_t uid) {
        return ParseJson(Control("explain", {std::to_string(uid), "0/Games/f", "--json"}).out);
    };
    Fields reader = explain(kReader);
    EXPECT_EQ(reader["verdicts.lookup.rule"], "covered-name");
    EXPECT_EQ(reader["verdicts.read.rule"], "media-provider");
    EXPECT_EQ(reader["verdicts.read.allowed"], "true");
    EXPECT_EQ(reader["verdicts.write.rule"], "media-provider");
    EXPECT_EQ(reader["verdicts.write.error"], "EACCES");

    Grant(kReader, "none");
    Grant(kGame, "read");
    EXPECT_EQ(ReadIn(kReader), "EACCES");
    EXPECT_EQ(ReadIn(kGame), "rom");
    EXPECT_EQ(explain(kReader)["verdicts.read.rule"], "no-grant");
}

TEST_P(StockVerdictsTest, CoversComeOffIfTheProberDies) {
    const pid_t supervisor = std::stoi(Status()["supervisor_pid"]);
    const pid_t server = DaemonPid();
    std::vector<pid_t> others = Children(supervisor);
    std::erase(others, server);
    ASSERT_EQ(others.size(), 1U);
    const auto status_of = [](pid_t pid) {
        return Read("/proc/" + std::to_string(pid) + "/status");
    };
    // Only it has CAP_SETUID, and nothing else.
    EXPECT_PRED2(Contains, status_of(others[0]), "CapPrm:\t0000000000000080");
    EXPECT_PRED2(Contains, status_of(others[0]), "Seccomp:\t2");
    EXPECT_PRED2(Contains, status_of(server), "CapPrm:\t000000000020000f");

    ASSERT_EQ(Outcome(kill(others[0], SIGKILL)), "ok");
    int status = 0;
    EXPECT_TRUE(WaitUntil([&] { return waitpid(supervisor, &status, WNOHANG) != 0; }));
    EXPECT_PRED2(Contains, Log(), "the prober has died");
    EXPECT_FALSE(IsCovered("Games"));
    EXPECT_EQ(ReadIn(kManager), "rom");
}

using CoveredLaunchTest = StockVerdictsTest;
INSTANTIATE_TIERS(CoveredLaunchTest, KernelTier());

TEST_P(CoveredLaunchTest, WarmLaunchFromLooseFilesNeedsNeitherDaemon) {
    const int files = Scaled(1) > 1 ? 20'000 : 500;
    const auto name = [](int i) {
        return "Games/" + std::to_string(i / 100) + "/" + std::to_string(i);
    };
    for (int i = 0; i < files; i++) Put("0/" + name(i), std::to_string(i));
    const auto launch = [&] {
        const As emulator(kManager);
        for (int i = 0; i < files; i++) {
            if (i % 100 == 0)
                ASSERT_PRED2(Contains, List(base::Dirname(Storage(name(i)))), std::to_string(i));
            ASSERT_EQ(Read(Storage(name(i))), std::to_string(i));
        }
    };
    launch();
    EXPECT_TRUE(WhileStopped(DaemonPid(), [&] { EXPECT_TRUE(WhileStopped(ModelPid(), launch)); }));
}

}  // namespace

}  // namespace android::sdcardfs::vts
