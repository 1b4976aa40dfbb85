// SPDX-License-Identifier: Apache-2.0

// Needs a guest with kSFS, and an NTFS volume with a symbolic link named "link" on the device
// $KSFS_TEST_DEVICE. ksfs/tests/test_volumes.py provides both.

#include "Ksfs.h"

#include <sys/stat.h>

#include <cstdlib>

#include <gtest/gtest.h>

namespace android::vold::ksfs {
namespace {

constexpr char kChecker[] = "/bin/true";

TEST(KsfsTest, ServesOnlyWhatTheProductLists) {
    EXPECT_FALSE(Serves("exfat", kChecker));
    EXPECT_FALSE(Serves("", kChecker));
    ASSERT_TRUE(base::SetProperty("ro.sdcardfs_ext.ksfs", "exfat,ntfs"));
    EXPECT_TRUE(Serves("exfat", kChecker));
    EXPECT_FALSE(Serves("exfat", "/missing"));
    EXPECT_TRUE(Serves("ntfs", "/missing"));
    EXPECT_FALSE(Serves("vfat", kChecker));
    EXPECT_FALSE(Serves("fat", kChecker));
}

TEST(KsfsTest, MountsForMediaRwAndFollowsNoLinks) {
    const char* device = getenv("KSFS_TEST_DEVICE");
    ASSERT_NE(device, nullptr);
    const TemporaryDir target;
    EXPECT_FALSE(Mount(device, target.path, "exfat", 1023));
    ASSERT_TRUE(Mount(device, target.path, "ntfs", 1023));

    struct stat root = {};
    EXPECT_EQ(stat(target.path, &root), 0);
    EXPECT_EQ(root.st_gid, 1023U);
    EXPECT_EQ(root.st_mode, mode_t{S_IFDIR | 0770});
    EXPECT_EQ(access((std::string(target.path) + "/link").c_str(), F_OK), -1);
    EXPECT_EQ(errno, ELOOP);
    EXPECT_EQ(umount(target.path), 0);
}

}  // namespace
}  // namespace android::vold::ksfs
