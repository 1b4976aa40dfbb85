// SPDX-License-Identifier: Apache-2.0

#include <ctime>

#include <android-base/strings.h>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kHome[] = "0/Android/data/com.example.game";
constexpr char kSave[] = "0/Android/data/com.example.game/save";

class AuditTest : public TierTest {
  protected:
    void Prepare() override { Put(kSave, "data"); }

    std::unique_ptr<Process> StartAudit(const Arguments& options) const {
        Arguments command = {"sdcardctl", "audit", Mounted()};
        command.insert(command.end(), options.begin(), options.end());
        auto audit = std::make_unique<Process>(command);
        EXPECT_TRUE(WaitUntil([&] { return Contains(audit->err(), "\n"); }));
        EXPECT_TRUE(audit->Running()) << audit->err();
        return audit;
    }

    // The lines about all that has happened so far.
    std::vector<std::string> Drain(const Process& audit) const {
        const As game(kGame);
        const std::string marker = Mounted(kHome) + "/marker";
        std::string out;
        // Again and again, in case the queue is full.
        EXPECT_TRUE(WaitUntil([&] {
            Stat(marker);
            out = audit.out();
            return Contains(out, "/marker");
        }));
        return base::Split(out.substr(0, out.rfind('\n', out.find("/marker"))), "\n");
    }

    // "UID OP PATH VERDICT" for each JSON line.
    static std::string Summary(const std::vector<std::string>& lines) {
        std::string summary;
        for (const std::string& line : lines) {
            Fields event = ParseJson(line);
            summary += event["uid"] + " " + event["op"] + " " + event["path"] + " " +
                       event["verdict"] + "\n";
        }
        return summary;
    }

    static std::string Event(uid_t uid, const std::string& op, const std::string& path,
                             const std::string& verdict) {
        return std::to_string(uid) + " " + op + " /" + path + " " + verdict + "\n";
    }
};
INSTANTIATE_TIERS(AuditTest, EveryTier());

TEST_P(AuditTest, ShowsOperationsAndRefusalsOfAllOrOfOneUid) {
    // From here on, the bpf tier answers the reads in the kernel.
    ASSERT_EQ(ReadAs(kGame, kSave), "data");
    const auto all = StartAudit({"--json"});
    const auto one = StartAudit({"--json", "--uid", std::to_string(kGame)});
    const time_t started = time(nullptr);
    ASSERT_EQ(ReadAs(kGame, kSave), "data");
    ASSERT_EQ(ReadAs(kOther, kSave), "ENOENT");
    ASSERT_EQ(ReadAs(kOther, "0/Download"), "EACCES");
    {
        const As game(kGame);
        ASSERT_EQ(Mkdir(Mounted(kHome) + "/new"), "ok");
    }

    const std::vector<std::string> lines = Drain(*all);
    const std::string summary = Summary(lines);
    EXPECT_PRED2(Contains, summary, Event(kGame, "open", kSave, "allowed"));
    EXPECT_PRED2(Contains, summary, Event(kGame, "mkdir", kHome + std::string("/new"), "allowed"));
    EXPECT_PRED2(Contains, summary, Event(kOther, "lookup", kHome, "ENOENT"));
    EXPECT_PRED2(Contains, summary, Event(kOther, "lookup", "0/Download", "EACCES"));
    Fields first = ParseJson(lines[0]);
    EXPECT_EQ(first["pid"], std::to_string(getpid()));
    EXPECT_GE(strtod(first["time"].c_str(), nullptr), static_cast<double>(started - 1));
    EXPECT_LE(strtod(first["time"].c_str(), nullptr), static_cast<double>(time(nullptr) + 2));

    const std::string filtered = Summary(Drain(*one));
    EXPECT_PRED2(Contains, filtered, Event(kGame, "open", kSave, "allowed"));
    EXPECT_FALSE(Contains(filtered, std::to_string(kOther))) << filtered;
}

TEST_P(AuditTest, NamesCannotForgeLinesOrSteerTheTerminal) {
    const std::string name = "/a\n\x1b[2J\"\\\u202e\u00e9";
    const auto json = StartAudit({"--json"});
    const auto text = StartAudit({});
    {
        const As game(kGame);
        ASSERT_EQ(Mkdir(Mounted(kHome) + name), "ok");
        ASSERT_EQ(Mkdir(Mounted(kHome) + "/stray\x9b\xff"), "ok");
    }
    EXPECT_PRED2(Contains, Summary(Drain(*json)), Event(kGame, "mkdir", kHome + name, "allowed"));
    EXPECT_FALSE(Contains(json->out(), "\xff"));

    for (const std::string& line : Drain(*text)) {
        EXPECT_PRED2(Contains, line, " uid=");
        for (const char* bytes : {"\x1b", "\x9b", "\xff", "\u202e"}) {
            EXPECT_FALSE(Contains(line, bytes)) << testing::PrintToString(line);
        }
    }
    EXPECT_PRED2(Contains, text->out(), "/stray");
}

// The other tiers' queue is in the daemon, and too slow to fill here.
using KernelAuditTest = AuditTest;
INSTANTIATE_TIERS(KernelAuditTest, KernelTier());

TEST_P(KernelAuditTest, SlowReaderDelaysNobodyAndIsToldWhatItMissed) {
    constexpr uint64_t kCalls = 3000;
    const std::string path = Mounted("0/" + std::string(250, 'x'));
    const auto audit = StartAudit({"--json", "--uid", std::to_string(kOther)});
    const As other(kOther);
    ASSERT_EQ(Stat(path), "EACCES");
    ASSERT_TRUE(WhileStopped(audit->pid(), [&] {
        const As caller(kOther);
        for (uint64_t i = 1; i < kCalls; i++) ASSERT_EQ(Stat(path), "EACCES");
    }));

    ASSERT_TRUE(WaitUntil([&] { return Contains(audit->out(), "dropped"); }));
    uint64_t shown = 0;
    uint64_t dropped = 0;
    EXPECT_TRUE(WaitUntil([&] {
        shown = dropped = 0;
        const std::string out = audit->out();
        for (const std::string& line : base::Split(out.substr(0, out.rfind('\n')), "\n")) {
            if (!Contains(line, "dropped")) {
                shown++;
            } else {
                dropped += strtoull(ParseJson(line)["dropped"].c_str(), nullptr, 10);
            }
        }
        return shown + dropped >= kCalls;
    })) << shown
        << " shown, " << dropped << " dropped";
    EXPECT_LT(shown, kCalls);
}

TEST_P(KernelAuditTest, OperationsStayInTheKernel) {
    ASSERT_EQ(ReadAs(kGame, kSave), "data");
    const auto audit = StartAudit({"--json"});
    ASSERT_TRUE(WhileStopped(DaemonPid(), [&] { EXPECT_EQ(ReadAs(kGame, kSave), "data"); }));
    EXPECT_PRED2(Contains, Summary(Drain(*audit)), Event(kGame, "open", kSave, "allowed"));
}

using AuditControlTest = AuditTest;
INSTANTIATE_TIERS(AuditControlTest, AnyTier());

TEST_P(AuditControlTest, IsForRootAndSystemAndEndsWithTheMount) {
    for (const uid_t uid : {kShell, kManager}) {
        const Finished finished = Control("audit", {}, uid);
        EXPECT_EQ(finished.status, 1) << uid;
        EXPECT_PRED2(Contains, finished.err, "permission denied");
    }
    const auto audit = StartAudit({});
    UnmountAll();
    EXPECT_EQ(audit->Wait().status, 0);
}

}  // namespace
}  // namespace android::sdcardfs::vts
