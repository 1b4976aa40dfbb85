// SPDX-License-Identifier: Apache-2.0

// packages.list, the product's grants and the stored grants.

#include <gtest/gtest.h>

#include "policy/text_file.h"
#include "policy/uid_grants.h"
#include "testing/scratch.h"

namespace android::sdcardfs {
namespace {

const std::map<std::string, uint32_t> kTwo = {{"com.a", 10001}, {"com.b", 10002}};

std::map<std::string, uint32_t> AppIds(const PackagesList& list) {
    std::map<std::string, uint32_t> ids;
    for (const auto& [name, package] : list.packages) ids[name] = package.appid;
    return ids;
}

TEST(PackagesListTest, ReadsEveryGenerationAndEditorsHabits) {
    for (const char* text : {
                 "com.a 10001 0 /data/data/com.a\ncom.b 10002 1 /data/data/com.b\n",
                 "com.a 10001 0 /d default:targetSdkVersion=35 3003,1079 0 7 1 @system\n"
                 "com.apex 4294967295 0 null default none\ncom.b 10002 0 /d default none\n",
                 "com.a 10001\r\n\r\ncom.b 10002\r\n",
                 "com.a 10001\rcom.b 10002\r",
                 "\xEF\xBB\xBF"
                 "com.a\t10001\n  com.b   10002",
                 "com.a 1010001\ncom.b 10002\ncom.b 10002\n",
         }) {
        const PackagesList list = ParsePackagesList(text).value();
        EXPECT_EQ(AppIds(list), kTwo) << text;
        EXPECT_TRUE(list.warnings.empty()) << text;
    }
}

TEST(PackagesListTest, SkipsABadLineAndNamesIt) {
    const PackagesList list =
            ParsePackagesList(
                    "com.a 10001\nlonely\ncom.x 0x10\n../up 10003\n\ncom.a 10009\ncom.b 10002\n")
                    .value();
    EXPECT_EQ(AppIds(list), kTwo);
    const std::vector<std::string> expected = {
            "line 2 skipped: the app id is missing",
            "line 3 skipped: the app id is not a decimal number",
            "line 4 skipped: the first field is not a package name",
            "line 6 skipped: com.a already has app id 10001",
    };
    EXPECT_EQ(list.warnings, expected);
}

TEST(TextFileTest, RefusesWhatIsNotText) {
    const Scratch scratch;
    scratch.Put("utf16", std::string("c\0o\0", 4));
    scratch.Put("large");
    ASSERT_EQ(truncate(scratch.Path("large").c_str(), kMaxTextFileSize + 1), 0);
    EXPECT_TRUE(ErrorOf(ReadTextFile(scratch.Path("utf16"))).ends_with("ASCII or UTF-8 text"));
    EXPECT_TRUE(ErrorOf(ReadTextFile(scratch.Path("large"))).ends_with("larger than 16 MiB"));
    EXPECT_TRUE(ErrorOf(ReadTextFile(scratch.Path())).ends_with("not a regular file"));
}

TEST(ProductGrantsTest, ReadsLevelsFoldersAndComments) {
    const auto grants = ParseProductGrants("# all\ncom.a full # why\r\ncom.b read My Games/\n");
    ASSERT_TRUE(grants.ok()) << grants.error();
    const std::vector<ProductGrant> expected = {{"com.a", SDCARD_GRANT_FULL, "", 2},
                                                {"com.b", SDCARD_GRANT_READ, "My Games", 3}};
    EXPECT_EQ(*grants, expected);
}

TEST(ProductGrantsTest, NamesTheLineOfAMistake) {
    EXPECT_EQ(ErrorOf(ParseProductGrants("\ncom.a")), "line 2: expected PACKAGE LEVEL [FOLDER]");
    EXPECT_EQ(ErrorOf(ParseProductGrants("com.a rw")),
              "line 1: 'rw' is not one of none, read, write, installer and full");
    EXPECT_EQ(ErrorOf(ParseProductGrants("com.a full Games")),
              "line 1: a grant for a folder must be read or write");
    for (const std::string folder : {"a/b", "android", ".."}) {
        EXPECT_EQ(ErrorOf(ParseProductGrants("com.a read " + folder)),
                  "line 1: '" + folder + "' is not a top-level folder of shared storage");
    }
}

// This text is what users have stored: it must keep loading.
TEST(UidGrantsTest, Format2) {
    const std::string text =
            "sdcardfs-ext-grants 2\n10001 write com.a=dir:12:34:56 com.z=\n1010002 none\n";
    const UidGrants grants = {
            {10001, {SDCARD_GRANT_WRITE, {{"com.a", "dir:12:34:56"}, {"com.z", ""}}}},
            {1010002, {SDCARD_GRANT_NONE, {}}}};
    EXPECT_EQ(ParseUidGrants(text).value_or(UidGrants()), grants);
    EXPECT_EQ(FormatUidGrants(grants), text);
}

TEST(UidGrantsTest, RefusesADamagedOrNewerFile) {
    EXPECT_EQ(ErrorOf(ParseUidGrants("")), "it is empty");
    EXPECT_EQ(ErrorOf(ParseUidGrants("sdcardfs-ext-grants 3\n")),
              "line 1: it has format 3, and this release reads 1 and 2");
    EXPECT_EQ(ErrorOf(ParseUidGrants("sdcardfs-ext-grants 1\n2000 full\n")),
              "line 2: expected UID LEVEL [PACKAGE=STAMP...]");
}

TEST(UidGrantsTest, AreStoredWhereOnlyTheDaemonCanRead) {
    const Scratch scratch;
    const std::string path = scratch.Path("misc/state/grants");
    const UidGrants grants = {{10001, {SDCARD_GRANT_READ, {{"com.a", "x"}}}}};
    EXPECT_EQ(LoadUidGrants(path).value_or(grants), UidGrants());
    ASSERT_TRUE(SaveUidGrants(path, grants).ok());
    EXPECT_EQ(LoadUidGrants(path).value_or(UidGrants()), grants);

    using std::filesystem::perms;
    EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
    EXPECT_EQ(std::filesystem::status(scratch.Path("misc/state")).permissions(), perms::owner_all);
}

TEST(UidGrantsTest, StayWithASharedUidWhileOneInstallationRemains) {
    const PackagesList list = {.packages = {}, .warnings = {}, .looks_whole = true};
    UidGrant grant = MakeUidGrant(SDCARD_GRANT_FULL, {{"com.a", {"1"}}});
    EXPECT_EQ(Review(&grant, {{"com.a", {"1"}}, {"com.b", {"2"}}}, list, ""), Standing::kInForce);
    EXPECT_EQ(Review(&grant, {{"com.b", {"2"}}}, list, ""), Standing::kInForce);
    EXPECT_EQ(Review(&grant, {{"com.a", {"1"}}}, list, ""), Standing::kLowersOnly);
    EXPECT_EQ(Review(&grant, {{"com.c", {"3"}}}, list, ""), Standing::kEnded);
}

}  // namespace
}  // namespace android::sdcardfs
