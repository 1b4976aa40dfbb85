// SPDX-License-Identifier: Apache-2.0

#include "lower/account.h"

#include <gtest/gtest.h>

namespace android::sdcardfs {
namespace {

Place At(sdcard_zone zone, uint64_t id = 0, uint32_t user = 10) {
    return {sdcard_tag(zone, user, id)};
}

TEST(AccountTest, TheExtensionDecidesForSharedFilesOnly) {
    const auto project = [](std::string_view name, bool is_directory = false) {
        return AccountOf(Layout::kByProject, At(SDCARD_ZONE_SHARED), {name, is_directory, {}})
                .project;
    };
    EXPECT_EQ(project("a.MP3"), 1001001U);
    EXPECT_EQ(project("a.txt.mkv"), 1001002U);
    EXPECT_EQ(project(".jpg"), 1001003U);
    for (const char* other : {"jpg", "a.", "a.jpg.tmp", "a.jpe jpeg", "a.pg"}) {
        EXPECT_EQ(project(other), 1001000U) << other;
    }
    EXPECT_FALSE(project("a.jpg", true));
    EXPECT_EQ(
            AccountOf(Layout::kByGroup, At(SDCARD_ZONE_DATA_PACKAGE), {"a.jpg", false, 10057}).gid,
            1030057U);
}

TEST(AccountTest, APlatformPackageHasNoProjectOrGroupOfItsOwn) {
    const Occupant file = {"f", false, 1000};
    const Account account = AccountOf(Layout::kByProject, At(SDCARD_ZONE_DATA_PACKAGE), file);
    EXPECT_EQ(account.uid, 1001000U);
    EXPECT_FALSE(account.project);
    EXPECT_EQ(AccountOf(Layout::kByGroup, At(SDCARD_ZONE_DATA_PACKAGE), file).gid, 1001023U);
}

TEST(AccountTest, SharedFoldersOfOneUserAreOneAccount) {
    EXPECT_TRUE(At(SDCARD_ZONE_SHARED, 1).SameAccount(At(SDCARD_ZONE_SHARED, 2)));
    EXPECT_FALSE(At(SDCARD_ZONE_SHARED, 1).SameAccount(At(SDCARD_ZONE_SHARED, 1, 0)));
    EXPECT_FALSE(At(SDCARD_ZONE_OBB_PACKAGE, 1).SameAccount(At(SDCARD_ZONE_OBB_PACKAGE, 2)));
    EXPECT_FALSE(At(SDCARD_ZONE_OBB_PACKAGE, 1).SameAccount(At(SDCARD_ZONE_DATA_PACKAGE, 1)));
}

}  // namespace
}  // namespace android::sdcardfs
