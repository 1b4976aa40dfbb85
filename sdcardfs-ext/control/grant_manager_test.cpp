// SPDX-License-Identifier: Apache-2.0

#include "control/grant_manager.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <android-base/strings.h>
#include <gtest/gtest.h>

#include "testing/scratch.h"

namespace android::sdcardfs {
namespace {

constexpr uid_t kApp = 10001;

class GrantManagerTest : public testing::Test {
  protected:
    GrantManagerTest() {
        base::SetLogger([this](auto, auto, auto, auto, auto, const char* message) {
            log_ += std::string(message) + "\n";
        });
        scratch_.Put("grants");
        PutList(WholeList());
    }
    ~GrantManagerTest() override { base::SetLogger(base::StderrLogger); }

    std::string Line(const std::string& package, uid_t uid, const std::string& rest = "") const {
        return package + " " + std::to_string(uid) + " 0 " + scratch_.Path("data/" + package) +
               " default none" + rest + "\n";
    }
    std::string OthersLine() const { return Line("com.other", 10002); }
    std::string WholeList() const { return OthersLine() + Line("com.app", kApp); }

    void PutList(const std::string& text) {
        scratch_.Put("list.new", text);
        std::filesystem::rename(scratch_.Path("list.new"), scratch_.Path("list"));
        if (manager_) manager_->Refresh();
    }
    void MakeDataDirectory() const {
        std::filesystem::remove(scratch_.Path("data/com.app"));
        scratch_.PutDirectory("data/com.app");
    }

    void Stop() { manager_.reset(); }
    void Start(sdcard_grant default_grant = SDCARD_GRANT_NONE) {
        Stop();
        policy_.emplace(1023, default_grant, HashKey{1, 2});
        const GrantManager::Settings settings = {.packages_list = scratch_.Path("list"),
                                                 .product_grants = scratch_.Path("grants"),
                                                 .state_dir = scratch_.Path("state"),
                                                 .source = "/data/media",
                                                 .user = 0,
                                                 .per_uid = true,
                                                 .default_grant = default_grant};
        manager_.emplace(settings, &*policy_, [](const auto&) {});
        ASSERT_EQ(ErrorOf(manager_->Load()), "no error");
        manager_->Start({});
    }

    void Grant(sdcard_grant level, uid_t uid = kApp) {
        EXPECT_EQ(ErrorOf(manager_->Grant(uid, level)), "no error");
    }
    std::string_view Level(uid_t uid = kApp) const {
        const Tag tag = sdcard_tag(SDCARD_ZONE_SHARED, uid / SDCARD_AID_USER_OFFSET, 0);
        return GrantLevelName(policy_->GrantOf(uid, tag));
    }
    bool Logged(const std::string& text) const { return log_.find(text) != std::string::npos; }

    static constexpr char kStore[] = "state/grants-data-media.0";
    const Scratch scratch_;
    std::string log_;
    std::optional<Policy> policy_;
    std::optional<GrantManager> manager_;
};

TEST_F(GrantManagerTest, RevocationOutlastsAnEmptyDamagedOrHalfWrittenList) {
    scratch_.Put("grants", "com.app write\n");
    for (const std::string& list : {std::string(), OthersLine() + "com.app 1x\n", OthersLine(),
                                    OthersLine() + "com.app 100"}) {
        SCOPED_TRACE(list);
        Start(SDCARD_GRANT_READ);
        Grant(SDCARD_GRANT_NONE);
        PutList(list);
        EXPECT_EQ(Level(), "none");
        Start(SDCARD_GRANT_READ);
        EXPECT_EQ(Level(), "none");
        PutList(WholeList());
        EXPECT_EQ(Level(), "none");
    }
}

TEST_F(GrantManagerTest, RevocationOutlastsANewServingProcessDuringAWriteInPlace) {
    Start(SDCARD_GRANT_WRITE);
    Grant(SDCARD_GRANT_NONE);
    unique_fd writer(open(scratch_.Path("list").c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
    ASSERT_TRUE(base::WriteStringToFd(OthersLine(), writer));
    ASSERT_TRUE(manager_->Resume().ok());
    ASSERT_TRUE(base::WriteStringToFd(Line("com.app", kApp), writer));
    writer.reset();
    manager_->Refresh();
    EXPECT_EQ(Level(), "none");
}

TEST_F(GrantManagerTest, RevocationNeedsNoListAndEndsWhenTheUidChangesHands) {
    std::filesystem::remove(scratch_.Path("list"));
    Start(SDCARD_GRANT_WRITE);
    Grant(SDCARD_GRANT_NONE);
    PutList(WholeList());
    EXPECT_EQ(Level(), "none");
    PutList(Line("com.newcomer", kApp));
    EXPECT_EQ(Level(), "write");
}

TEST_F(GrantManagerTest, RevocationThatCannotBeStoredIsInForceAndIsStoredLater) {
    Start(SDCARD_GRANT_WRITE);
    std::filesystem::remove_all(scratch_.Path("state"));
    scratch_.Put("state");
    EXPECT_FALSE(manager_->Grant(kApp, SDCARD_GRANT_FULL).ok());
    EXPECT_EQ(Level(), "write");
    EXPECT_TRUE(ErrorOf(manager_->Grant(kApp, SDCARD_GRANT_NONE)).starts_with("it is in force"));
    EXPECT_EQ(Level(), "none");
    ASSERT_TRUE(manager_->Resume().ok());
    EXPECT_EQ(Level(), "none");

    std::filesystem::remove(scratch_.Path("state"));
    manager_->Refresh();
    Start(SDCARD_GRANT_WRITE);
    EXPECT_EQ(Level(), "none");
}

TEST_F(GrantManagerTest, GrantStaysWithItsInstallationAndGoesToNoOther) {
    scratch_.Put("grants", "com.app read\n");
    MakeDataDirectory();
    Start();
    Grant(SDCARD_GRANT_FULL);
    PutList("");
    Stop();
    PutList(Line("com.app", kApp));
    Start();
    EXPECT_EQ(Level(), "full");

    Stop();
    MakeDataDirectory();
    Start();
    EXPECT_EQ(Level(), "read");
    EXPECT_TRUE(Logged("uid 10001")) << log_;
    Grant(SDCARD_GRANT_FULL);
    EXPECT_EQ(Level(), "full");
}

TEST_F(GrantManagerTest, GrantEndsWithAnUninstallThatKeepsTheData) {
    MakeDataDirectory();
    Start();
    Grant(SDCARD_GRANT_FULL);
    PutList(OthersLine());
    PutList(WholeList());
    EXPECT_EQ(Level(), "none");
}

TEST_F(GrantManagerTest, WithoutADirectoryAGrantLastsWhileNoChangeToTheListIsMissed) {
    Start();
    Grant(SDCARD_GRANT_FULL);
    PutList(Line("com.app", kApp));
    ASSERT_TRUE(manager_->Resume().ok());
    PutList(WholeList());
    Start();
    EXPECT_EQ(Level(), "full");

    Stop();
    PutList(WholeList());
    Start();
    EXPECT_EQ(Level(), "none");
    PutList(WholeList());
    EXPECT_EQ(Level(), "none");
}

// What the daemon of commit 5d60c71 stored.
constexpr char kFormat1[] =
        "sdcardfs-ext-grants 1\n"
        "10001 full com.app\n"
        "10002 none com.other\n"
        "10100 write\n"
        "1010001 installer com.app\n";

TEST_F(GrantManagerTest, Format1OpensWhole) {
    MakeDataDirectory();
    scratch_.Put(kStore, kFormat1);
    for (int start = 0; start < 2; start++) {
        Start(SDCARD_GRANT_READ);
        EXPECT_EQ(Level(), "full");
        EXPECT_EQ(Level(10002), "none");
        EXPECT_EQ(Level(10100), "write");
        EXPECT_EQ(Level(1010001), "installer");
        Stop();
        PutList(WholeList());
    }
}

TEST_F(GrantManagerTest, Format1RaisesNothingThatWasInstalledAfterItWasWritten) {
    scratch_.Put(kStore, kFormat1);
    const timespec long_ago[2] = {{1000, 0}, {1000, 0}};
    ASSERT_EQ(utimensat(AT_FDCWD, scratch_.Path(kStore).c_str(), long_ago, 0), 0);
    MakeDataDirectory();
    Start(SDCARD_GRANT_READ);
    EXPECT_EQ(Level(), "read");
    EXPECT_EQ(Level(10002), "none");
}

TEST_F(GrantManagerTest, HighProductGrantsAreForTheSystemImageWhereTheListTells) {
    scratch_.Put("grants", "com.app full\ncom.app read\ncom.other installer\ncom.third write\n");
    Start();
    EXPECT_EQ(Level(), "full");

    const std::string others =
            Line("com.other", 10002, " 0 1 1 @product") + Line("com.third", 10003, " 0 1 1 @null");
    for (const char* rest : {" 0 1 1 @null", " 0 1 1 com.android.vending", " 0 1"}) {
        PutList(others + Line("com.app", kApp, rest));
        EXPECT_EQ(Level(), "read") << rest;
    }
    EXPECT_TRUE(Logged("line 1: com.app is not on the system image")) << log_;
    EXPECT_EQ(Level(10002), "installer");
    EXPECT_EQ(Level(10003), "write");
    PutList(Line("com.app", kApp, " 0 1 1 @system"));
    EXPECT_EQ(Level(), "full");
}

TEST_F(GrantManagerTest, ListPastALimitIsRefusedInOneLineAndTheLastGoodOneStays) {
    std::string many;
    for (int i = 0; i < 50'000; i++) many += "p" + std::to_string(i) + " 10003\n";
    Start();
    PutList(many);
    EXPECT_EQ(manager_->package_count(), 50'000U);
    PutList(WholeList());

    for (int i = 50'000; i <= 100'000; i++) many += "p" + std::to_string(i) + " 10003\n";
    const std::pair<std::string, const char*> kCases[] = {
            {many, "more than 100000 lines"},
            {OthersLine() + base::Join(std::vector<std::string>(101, "x"), '\n'), "bad lines"},
            {"<html>\n", "no good line"},
            {OthersLine() + base::Join(std::vector<std::string>(40'000, "x"), ' '), "line 2"},
    };
    for (const auto& [list, cause] : kCases) {
        log_.clear();
        PutList(list);
        EXPECT_EQ(manager_->package_count(), 2U) << cause;
        EXPECT_TRUE(Logged(cause)) << cause;
        EXPECT_EQ(std::ranges::count(log_, '\n'), 1) << cause;
    }
}

}  // namespace
}  // namespace android::sdcardfs
