// SPDX-License-Identifier: Apache-2.0

#include <sys/socket.h>

#include <gtest/gtest.h>

#include "testing/scratch.h"
#include "util/control_socket.h"
#include "util/mount_info.h"
#include "util/unicode.h"

namespace android::sdcardfs {
namespace {

TEST(UnicodeTest, EscapesWhatCouldMisleadATerminal) {
    EXPECT_EQ(EscapeForTerminal("caf\u00e9 \U0001F600"), "caf\u00e9 \U0001F600");
    EXPECT_EQ(EscapeForTerminal("a\nb\x1b[2J\\"), R"(a\x0ab\x1b[2J\x5c)");
    EXPECT_EQ(EscapeForTerminal("\u009b\u200b"), R"(\xc2\x9b\xe2\x80\x8b)");
    // Cut short, overlong, and a surrogate.
    EXPECT_EQ(EscapeForTerminal("\xe2\x80"), R"(\xe2\x80)");
    EXPECT_EQ(EscapeForTerminal("\xc0\xaf\xed\xa0\x80"), R"(\xc0\xaf\xed\xa0\x80)");
}

TEST(UnicodeTest, AStrayByteTakesNoNeighbourWithIt) {
    EXPECT_EQ(ToValidUtf8("\xe2\"x"), "\ufffd\"x");
}

TEST(UnicodeTest, Hex) {
    EXPECT_EQ(ToHex("\xff\x01"), "ff01");
    EXPECT_EQ(FromHex("ff01"), "\xff\x01");
    EXPECT_FALSE(FromHex("f"));
    EXPECT_FALSE(FromHex("fg"));
}

TEST(MountInfoTest, ReadsOptionalFieldsAndEscapes) {
    const auto mounts = ParseMountInfo(
            "36 35 0:40 /0/Games /mnt/a\\040b rw shared:1 master:2 - fuse sdcardfs-ext:12 rw\n"
            "37 35 8:1 / /data rw - ext4 /dev/sda1 rw\ntruncated\n");
    ASSERT_EQ(mounts.size(), 2U);
    EXPECT_EQ(mounts[0].root, "/0/Games");
    EXPECT_EQ(mounts[0].mount_point, "/mnt/a b");
    EXPECT_TRUE(mounts[0].IsOurs());
    EXPECT_EQ(mounts[1].id, 37);
    EXPECT_FALSE(mounts[1].IsOurs());
}

TEST(MountInfoTest, WithinGoesByWholeNames) {
    EXPECT_TRUE(IsWithin("/data", "/data"));
    EXPECT_TRUE(IsWithin("/data/media", "/"));
    EXPECT_FALSE(IsWithin("/database", "/data"));
}

TEST(ControlSocketTest, TakesOnlyJsonObjectsOfBoundedSize) {
    unique_fd ours;
    unique_fd theirs;
    ASSERT_TRUE(base::Socketpair(SOCK_SEQPACKET, &ours, &theirs));
    const auto receive = [&](const std::string& text) {
        EXPECT_TRUE(base::WriteStringToFd(text, theirs));
        return ErrorOf(ReceiveMessage(ours));
    };
    EXPECT_EQ(receive(R"({"command": "status"})"), "no error");
    EXPECT_EQ(receive("[1]"), "the message is not a JSON object");
    EXPECT_EQ(receive("{"), "the message is not a JSON object");
    EXPECT_EQ(receive(std::string(2000, '[')), "the message is too complex");
    EXPECT_EQ(receive(std::string(70000, ' ')), "the message is too long");
}

}  // namespace
}  // namespace android::sdcardfs
