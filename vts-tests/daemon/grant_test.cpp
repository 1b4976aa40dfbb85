// SPDX-License-Identifier: Apache-2.0

// sdcardctl grant and sdcardctl explain.

#include <sys/mount.h>

#include <set>

#include <android-base/file.h>
#include <android-base/strings.h>

#include "support/fixture.h"
#include "support/observer.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kShared[] = "0/Download/f";
constexpr char kObb[] = "0/Android/obb/com.example.game/f";
constexpr char kData[] = "0/Android/data/com.example.game/f";

class GrantTest : public TierTest {
  protected:
    void Prepare() override {
        for (const char* path : {kShared, kObb, kData, "10/Download/f"}) Put(path, "data");
    }

    // The grant that `uid` turns out to have.
    std::string Level(uid_t uid) const {
        const As caller(uid);
        if (Open(Mounted(kData), O_RDWR) == "ok") return "full";
        if (Open(Mounted(kObb), O_RDWR) == "ok") return "installer";
        if (Open(Mounted(kShared), O_RDWR) == "ok") return "write";
        return Open(Mounted(kShared), O_RDONLY) == "ok" ? "read" : "none";
    }
};
INSTANTIATE_TIERS(GrantTest, EveryTier());

using KernelGrantTest = GrantTest;
INSTANTIATE_TIERS(KernelGrantTest, KernelTier());

TEST_P(KernelGrantTest, WithdrawingItEndsThatAppsWatches) {
    const auto observe = [&](uid_t uid) {
        const As app(uid);
        return Observer(Mounted("0/Download"));
    };
    Observer readers = observe(kReader);
    Observer writers = observe(kWriter);
    Grant(kReader, "none");
    EXPECT_TRUE(readers.Hears({IN_IGNORED}));
    ASSERT_EQ(Write(Shared("new"), "data"), "ok");
    EXPECT_TRUE(writers.Hears({IN_CREATE}));
}

TEST_P(GrantTest, TakesEffectBeforeItReturnsAndOverridesTheProducts) {
    for (const char* level : {"full", "installer", "none", "write"}) {
        Grant(kReader, level);
        EXPECT_EQ(Level(kReader), level);
    }
    Grant(kReader, "default");
    EXPECT_EQ(Level(kReader), "read");

    Grant(InUser(10, kOther), "read");
    EXPECT_EQ(ReadAs(InUser(10, kOther), "10/Download/f"), "data");
    EXPECT_EQ(Level(InUser(10, kOther)), "none");
    EXPECT_EQ(Level(kOther), "none");
}

TEST_P(GrantTest, NewPackageInheritsNothingWithItsUid) {
    Grant(kOther, "full");
    Grant(10100, "full");
    Install("com.example.first", 10100);
    Status();
    EXPECT_EQ(Level(10100), "none");
    ASSERT_EQ(Level(kOther), "full");

    Uninstall("com.example.other");
    Install("com.example.newcomer", kOther);
    Status();
    EXPECT_EQ(Level(kOther), "none");
    ASSERT_NO_FATAL_FAILURE(Restart());
    EXPECT_EQ(Level(kOther), "none");
}

class StoredGrantTest : public GrantTest {
  protected:
    std::string StateFile() const {
        return Scratch("state/" + base::Split(List(Scratch("state")), " ")[0]);
    }
};
INSTANTIATE_TIERS(StoredGrantTest, AnyTier());

TEST_P(StoredGrantTest, SurvivesARestartUnlessTheUidChangedHands) {
    Grant(kOther, "installer");
    Grant(kWriter, "none");
    Grant(kReader, "full");
    ASSERT_NO_FATAL_FAILURE(Restart());
    EXPECT_EQ(Level(kOther), "installer");
    Stop();
    Uninstall("com.example.reader");
    Install("com.example.newcomer", kReader);
    ASSERT_NO_FATAL_FAILURE(Start(tier()));
    EXPECT_EQ(Level(kWriter), "none");
    EXPECT_EQ(Level(kReader), "none");
}

TEST_P(StoredGrantTest, RevocationOutlastsABadList) {
    const std::string list = Scratch("system/packages.list");
    const std::string whole = Read(list);
    const std::string damaged = base::StringReplace(whole, "writer ", "writer x", false);
    const std::string first_line = whole.substr(0, whole.find('\n') + 1);
    for (const std::string& bad : {std::string(), damaged, first_line}) {
        Grant(kWriter, "none");
        ASSERT_EQ(Write(list, bad), "ok");
        Status();
        if (bad == first_line) ASSERT_NO_FATAL_FAILURE(Restart());
        ASSERT_EQ(Write(list, whole), "ok");
        Status();
        EXPECT_EQ(Level(kWriter), "none") << bad;
    }
}

TEST_P(StoredGrantTest, DoesNotGoToTheNextAppOfThatName) {
    Grant(kOther, "full");
    Stop();
    Uninstall("com.example.other");
    Install("com.example.other", kOther);
    ASSERT_NO_FATAL_FAILURE(Start(tier()));
    EXPECT_EQ(Level(kOther), "none");
}

TEST_P(StoredGrantTest, IsOutOfEveryAppsReach) {
    Grant(kOther, "read");
    const std::string file = StateFile();
    ASSERT_TRUE(S_ISREG(StatOf(file).st_mode));
    {
        const As app(kManager);
        EXPECT_EQ(Open(file, O_RDONLY), "EACCES");
        EXPECT_EQ(Open(file, O_WRONLY), "EACCES");
    }
    Stop();
    const Finished launch = Launch(DaemonArguments({"--state-dir=" + LowerShared("")}));
    EXPECT_EQ(launch.status, 1);
    EXPECT_PRED2(Contains, launch.err, "inside the source");
}

TEST_P(StoredGrantTest, GrantThatCannotBeStoredIsAnErrorAndIsNotGiven) {
    ASSERT_EQ(Rename(Scratch("state"), Scratch("moved")), "ok");
    ASSERT_EQ(Write(Scratch("state"), ""), "ok");
    EXPECT_EQ(Control("grant", {std::to_string(kOther), "full"}).status, 1);
    EXPECT_EQ(Level(kOther), "none");
}

TEST_P(StoredGrantTest, RevocationsAreStoredOnAFullDisk) {
    Stop();
    ASSERT_EQ(Outcome(mount("small", Scratch("state").c_str(), "tmpfs", 0, "size=256k")), "ok");
    ASSERT_NO_FATAL_FAILURE(Start(tier()));
    for (const uid_t uid : {kReader, kWriter, kManager}) {
        const unique_fd filler = OpenFd(Scratch("state/filler"), O_WRONLY | O_CREAT | O_APPEND);
        ASSERT_FALSE(base::WriteStringToFd(std::string(1 << 20, 'x'), filler));
        ASSERT_EQ(errno, ENOSPC);
        Grant(uid, "none");
        EXPECT_EQ(Level(uid), "none");
    }
    ASSERT_EQ(Outcome(umount2(Mounted().c_str(), MNT_DETACH)), "ok");
    ASSERT_EQ(ReapChildren(), 0);
    ASSERT_NO_FATAL_FAILURE(Start(tier()));
    for (const uid_t uid : {kReader, kWriter, kManager}) EXPECT_EQ(Level(uid), "none");
}

TEST_P(StoredGrantTest, OnlyARevocationIsTakenBeforeThereIsAListOfPackages) {
    ASSERT_EQ(Unlink(Scratch("system/packages.list")), "ok");
    Restart();
    const Finished finished = Control("grant", {std::to_string(kReader), "write"});
    EXPECT_EQ(finished.status, 1);
    EXPECT_PRED2(Contains, finished.err, "packages.list");
    Grant(kReader, "none");
    Install("com.example.reader", kReader);
    Status();
    EXPECT_EQ(Level(kReader), "none");
}

TEST_P(StoredGrantTest, GrantThatReachesNoAppOrNoCoverSaysSo) {
    EXPECT_PRED2(Contains, Control("grant", {"10100", "read"}).err, "no package has uid 10100");
    EXPECT_EQ(Control("grant", {std::to_string(kOther), "read"}).err, "");

    ASSERT_EQ(Write(Scratch("grants"), "com.a read games\ncom.a write Gmaes\n"), "ok");
    ASSERT_EQ(Write(Scratch("covers"), "Games/PSP\n"), "ok");
    ASSERT_EQ(Mkdir(Scratch("root")), "ok");
    ASSERT_EQ(Mkdir(Scratch("root/Games")), "ok");
    ASSERT_EQ(Mkdir(Scratch("root/Games/PSP")), "ok");
    Restart({"--covers=" + Scratch("covers"), "--cover-root=" + Scratch("root")});
    EXPECT_PRED2(Contains, Log(), "line 2: no cover is on or in 'Gmaes'");
    EXPECT_FALSE(Contains(Log(), "line 1"));
}

TEST_P(StoredGrantTest, OnlyRootAndSystemMayGrant) {
    const Arguments arguments = {std::to_string(kOther), "full"};
    for (const uid_t uid : {kOther, kManager, kShell, kMediaRw}) {
        const Finished finished = Control("grant", arguments, uid);
        EXPECT_EQ(finished.status, 1) << uid;
        EXPECT_PRED2(Contains, finished.err, "permission denied");
    }
    EXPECT_PRED2(Contains, Control("grant", {std::to_string(kOther), "all"}).err, "'all'");
    EXPECT_PRED2(Contains, Control("grant", {"12x", "full"}).err, "'12x'");
    EXPECT_PRED2(Contains, Control("grant", {"99000", "full"}).err, "not an app");
    EXPECT_EQ(Level(kOther), "none");

    EXPECT_EQ(Control("grant", arguments, kSystem).status, 0);
    EXPECT_EQ(Level(kOther), "full");
}

class ExplainTest : public GrantTest {
  protected:
    Fields Explain(uid_t uid, const std::string& path) const {
        const Finished finished = Control("explain", {std::to_string(uid), path, "--json"});
        EXPECT_EQ(finished.status, 0) << finished.err;
        return ParseJson(finished.out);
    }
};
INSTANTIATE_TIERS(ExplainTest, AnyTier());

TEST_P(ExplainTest, GivesTheVerdictsOfTheMountAndARuleForEach) {
    const std::pair<uid_t, std::string> questions[] = {
            {kGame, kData},   {kInstaller, kData},
            {kGame, kShared}, {kReader, kShared},
            {kShell, kObb},   {kWriter, "0/ANDROID/d\u200bata/com.example.game/f"},
            {99000, kShared}, {kManager, "10/Download/f"},
    };
    std::set<std::string> rules;
    for (const auto& [uid, path] : questions) {
        SCOPED_TRACE(std::to_string(uid) + " " + path);
        Fields fields = Explain(uid, path);
        const auto verdict = [&](const std::string& name) {
            const std::string key = "verdicts." + name;
            EXPECT_NE(fields[key + ".why"], "");
            return fields[key + ".allowed"] == "true" ? "ok" : fields[key + ".error"];
        };
        const As caller(uid);
        EXPECT_EQ(verdict("lookup"), Stat(Mounted(path)));
        EXPECT_EQ(verdict("read"), Open(Mounted(path), O_RDONLY));
        EXPECT_EQ(verdict("write"), Open(Mounted(path), O_WRONLY));
        rules.insert(fields["verdicts.read.rule"]);
    }
    // Only the two that ask about another package's data share one.
    EXPECT_EQ(rules.size(), std::size(questions) - 1);
}

TEST_P(ExplainTest, FollowsGrantsAndTakesEitherKindOfPath) {
    EXPECT_EQ(Explain(kOther, Mounted(kShared))["verdicts.read.error"], "EACCES");
    Grant(kOther, "read");
    Fields fields = Explain(kOther, "0/Android/../Download/missing");
    EXPECT_EQ(fields["path"], "/0/Download/missing");
    EXPECT_EQ(fields["verdicts.read.allowed"], "true");
    EXPECT_PRED2(Contains, Control("explain", {std::to_string(kOther), kShared}).out,
                 fields["verdicts.write.why"]);

    EXPECT_EQ(Control("explain", {"0", "../outside"}).status, 1);
    EXPECT_EQ(Control("explain", {"0", Lower(kShared)}).status, 1);
    const Finished snoop = Control("explain", {std::to_string(kGame), kData}, kOther);
    EXPECT_EQ(snoop.status, 1);
    EXPECT_EQ(snoop.out, "");
}

}  // namespace
}  // namespace android::sdcardfs::vts
