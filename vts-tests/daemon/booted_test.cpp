// SPDX-License-Identifier: Apache-2.0

// The daemons that vold has started. Where the product is not installed, as on a GSI or in the
// guest, the test starts one in their place.

#include <android-base/strings.h>

#include "support/stock.h"

namespace android::sdcardfs::vts {
namespace {

bool ProductIsInstalled() {
    return Access("/system_ext/bin/sdcardfs-ext", F_OK) == "ok";
}

bool ProductListsCovers() {
    for (const std::string& line : base::Split(Read("/system_ext/etc/sdcardfs_ext/covers"), "\n")) {
        if (!base::Trim(line.substr(0, line.find('#'))).empty()) return true;
    }
    return false;
}

class BootedTest : public StockFixture {
  protected:
    void SetUp() override {
        if (!ProductIsInstalled()) {
            StockFixture::SetUp();
            Cover("Games\n");
            if (Stopped()) return;
        } else if (!ProductListsCovers()) {
            GTEST_SKIP() << "the product covers no folder, so vold starts no daemon";
        }
        const std::string all = RunProgram({"sdcardctl", "doctor"}).out;
        if (Contains(all, "turns it off")) GTEST_SKIP() << all;

        const std::string top = ProductIsInstalled() ? "/mnt/sdcardfs_ext" : Mounted();
        for (const MountEntry& mount : MountsBelow(top)) {
            reports_.push_back(
                    ParseJson(RunProgram({"sdcardctl", "doctor", mount.path, "--json"}).out));
            ASSERT_NE(reports_.back()["status.pid"], "") << all;
        }
        ASSERT_FALSE(reports_.empty()) << all;
    }

    static std::string Advice(Fields& report, const std::string& check) {
        const std::string key = "checks." + check;
        if (report[key + ".ok"] == "true") return "";
        return report[key + ".finding"] + "; remedy: " + report[key + ".remedy"] + "\n";
    }

    std::vector<Fields> reports_;
};
INSTANTIATE_TIERS(BootedTest, AnyTier());

TEST_P(BootedTest, HasTheTierThatTheProductExpects) {
    for (Fields& report : reports_) {
        EXPECT_TRUE(Reaches(report["status.accel"], ExpectedTier()))
                << "the product expects the " << ExpectedTier() << " tier, but " << report["mount"]
                << " has " << report["status.accel"] << ": " << Advice(report, "kernel")
                << Advice(report, "programs");
        if (report["status.accel"] == "bpf") EXPECT_EQ(report["status.programs"], "attached");
    }
}

TEST_P(BootedTest, CoversAreInPlaceAndPackagesAreKnown) {
    for (Fields& report : reports_) {
        EXPECT_NE(report["status.covers"], "0") << report["mount"];
        EXPECT_EQ(Advice(report, "covers") + Advice(report, "packages"), "");
    }
}

TEST_P(BootedTest, DaemonRunsInItsDomainWithItsFilter) {
    for (Fields& report : reports_) {
        for (const char* process : {"status.pid", "status.supervisor_pid"}) {
            const std::string proc = "/proc/" + report[process];
            EXPECT_PRED2(Contains, Read(proc + "/status"), "\nSeccomp:\t2\n");
            EXPECT_PRED2(Contains, Read(proc + "/status"), "\nNoNewPrivs:\t1\n");
            if (ProductIsInstalled()) {
                EXPECT_PRED2(Contains, Read(proc + "/attr/current"), "u:r:sdcardd:s0");
            }
        }
    }
}

}  // namespace
}  // namespace android::sdcardfs::vts
