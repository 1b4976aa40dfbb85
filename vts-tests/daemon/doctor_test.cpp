// SPDX-License-Identifier: Apache-2.0

// sdcardctl doctor, and the other answers that a bug report needs.

#include <algorithm>

#include <android-base/strings.h>

#include "support/disk.h"
#include "support/stock.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kSave[] = "0/Android/data/com.example.game/save";

class DoctorTest : public StockFixture {
  protected:
    // The finding and the remedy, or "ok".
    std::string Check(const std::string& name) const {
        Fields report = ParseJson(Control("doctor", {"--json"}, kShell).out);
        const std::string key = "checks." + name;
        if (report[key + ".ok"] == "true") return "ok";
        return report[key + ".finding"] + " -> " + report[key + ".remedy"];
    }
};
INSTANTIATE_TIERS(DoctorTest, AnyTier());

TEST_P(DoctorTest, GivesShellAllThatABugReportNeedsAndAppsNothing) {
    Put(kSave, "data");
    Cover("Games\nRoms\n");
    if (Stopped()) return;
    Grant(kOther, "read");
    EXPECT_EQ(ReadAs(kOther, kSave), "ENOENT");

    const Finished report = RunProgram({"sdcardctl", "doctor"}, kShell);
    const std::string version = Status()["version"];
    for (const std::string& part :
         {version, Mounted(), Storage("Games"), Storage("Roms"), std::string("ok    covers"),
          std::string("-- stats"), std::string("com.example.other"), std::string("ENOENT")}) {
        EXPECT_PRED2(Contains, report.out, part);
    }
    EXPECT_EQ(report.status, Contains(report.out, "FAULT") ? 2 : 0) << report.out;
    EXPECT_EQ(RunProgram({"sdcardctl", "--version"}).out, "sdcardctl " + version + "\n");
    EXPECT_EQ(RunProgram({"sdcardfs-ext", "--version"}).out, "sdcardfs-ext " + version + "\n");
    EXPECT_PRED2(Contains, RunProgram({"sdcardctl", "status"}, kShell).out, Storage("Roms"));

    for (const char* command : {"doctor", "grants", "refusals"}) {
        const Finished snoop = Control(command, {}, kOther);
        EXPECT_PRED2(Contains, snoop.out + snoop.err, "permission denied");
        EXPECT_FALSE(Contains(snoop.out, "com.example"));
    }
}

TEST_P(DoctorTest, NamesACoverThatIsNotInPlace) {
    Cover("Games\n");
    if (Stopped()) return;
    EXPECT_EQ(Check("covers"), "ok");
    ASSERT_EQ(Rename(Lower("0/Games"), Lower("0/Moved")), "ok");
    EXPECT_EQ(Check("covers"),
              "0 of 1 are in place; " + Storage("Games") +
                      " is not covered, since the folder is gone -> make the folder again");
    EXPECT_EQ(Control("doctor").status, 2);
}

TEST_P(DoctorTest, NamesAnUnreadablePackageList) {
    Cover("Games\n");
    if (Stopped()) return;
    const std::string list = Scratch("system/packages.list");
    EXPECT_EQ(Check("packages"), "ok");
    ASSERT_EQ(Unlink(list), "ok");
    EXPECT_PRED2(Contains, Check("packages"), "cannot open " + list);
    EXPECT_PRED2(Contains, Check("packages"), "-> give the daemon a package list");
    ASSERT_EQ(Write(list, "<html>\n"), "ok");
    EXPECT_PRED2(Contains, Check("packages"), "no good line");
    Install("com.example.new", 10100);
    EXPECT_EQ(Check("packages"), "ok");
}

TEST_P(DoctorTest, ExplainLeavesWhatIsNotCoveredToMediaProvider) {
    Cover("Games\n");
    if (Stopped()) return;
    const std::string uid = std::to_string(kOther);
    const Finished beside =
            RunProgram({"sdcardctl", "explain", Storage("Games"), uid, Storage("Download/f")});
    for (const std::string& out : {beside.out, Control("explain", {uid, "0/Games2/f"}).out}) {
        EXPECT_PRED2(Contains, out, "not covered, so MediaProvider serves it");
        EXPECT_FALSE(Contains(out, "EACCES")) << out;
    }
    EXPECT_PRED2(Contains, Control("explain", {uid, "0/Games/f"}).out, "EACCES");
}

using QuotaDoctorTest = VolumeTest;

TEST_F(QuotaDoctorTest, TellsWhetherTheLowerFileSystemHasProjectQuotas) {
    for (const bool on : {false, true}) {
        Disk disk;
        ASSERT_NO_FATAL_FAILURE(
                disk.Mount(Lower(), 16, {on ? "-Oproject,quota" : "-O^project,^quota"}));
        ASSERT_NO_FATAL_FAILURE(Start("auto"));
        Fields report = ParseJson(Control("doctor", {"--json"}).out);
        const std::string finding = report["checks.quotas.finding"];
        if (Contains(finding, "not checked")) GTEST_SKIP() << finding;
        EXPECT_PRED2(Contains, finding, on ? "are on" : "has no project quotas");
        EXPECT_EQ(Contains(report["checks.quotas.remedy"], "format it with"), !on);
        Stop();
    }
}

using GrantsListTest = TierTest;
INSTANTIATE_TIERS(GrantsListTest, AnyTier());

TEST_P(GrantsListTest, HasEachGrantAndWhetherItIsInForce) {
    std::string grants = "com.example.reader read Games\n";
    for (int i = 0; i < 250; i++) grants += "com.example.absent" + std::to_string(i) + " write\n";
    ASSERT_EQ(Write(Scratch("grants"), grants), "ok");
    ASSERT_NO_FATAL_FAILURE(Restart());
    Grant(kWriter, "none");
    Grant(kOther, "full");
    Uninstall("com.example.other");

    const std::vector<std::string> lines = base::Split(Control("grants", {}, kShell).out, "\n");
    ASSERT_EQ(lines.size(), 255U);
    EXPECT_EQ(lines[0], "product   read      in-force            com.example.reader, in Games");
    EXPECT_EQ(lines[250], "product   write     not-installed       com.example.absent249");
    EXPECT_EQ(lines[251], "sdcardctl full      lowers-only         uid 10058 com.example.other");
    EXPECT_PRED2(Contains, lines[252], "none      in-force");
    EXPECT_EQ(lines[253], "default   none");
}

using RefusalsTest = TierTest;
INSTANTIATE_TIERS(RefusalsTest, EveryTier());

TEST_P(RefusalsTest, AreRecordedWithNobodyListening) {
    Put(kSave, "data");
    EXPECT_EQ(Control("refusals").out, "");
    ASSERT_EQ(ReadAs(kGame, kSave), "data");
    for (int i = 0; i < 3; i++) ASSERT_EQ(ReadAs(kOther, kSave), "ENOENT");

    const std::string text = Control("refusals", {}, kShell).out;
    EXPECT_EQ(std::ranges::count(text, '\n'), 1) << text;
    EXPECT_PRED2(Contains, text, "uid=" + std::to_string(kOther));
    EXPECT_PRED2(Contains, Control("refusals", {"--json"}).out,
                 R"("path":"/0/Android/data/com.example.game")");
}

}  // namespace
}  // namespace android::sdcardfs::vts
