// SPDX-License-Identifier: Apache-2.0

// Requests that a program sends to the backing inode.

#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <climits>
#include <cstring>

#include "fixture.h"

namespace android::extfuse {
namespace {

using namespace std::string_literals;

class ServeTest : public KernelTest {
  protected:
    void SetUp() override {
        ASSERT_NO_FATAL_FAILURE(KernelTest::SetUp());
        MountGated();
    }

    static void Serve(fuse_opcode opcode, const std::string& result = "") {
        Override(&script().request, opcode, EXTFUSE_BACKING, result);
    }

    void SetLowerXattr(const char* name, const std::string& value) const {
        ASSERT_EQ(ErrnoOf(setxattr(Lower("file").c_str(), name, value.data(), value.size(), 0)), 0);
    }

    // What `call` puts into a buffer of this size, or its error.
    static std::string Fill(size_t size, const std::function<ssize_t(char*, size_t)>& call) {
        std::string buffer(size, 'x');
        const ssize_t length = call(buffer.data(), size);
        return length < 0 ? strerror(errno) : buffer.substr(0, length);
    }

    std::string GetXattr(const char* name, size_t size = 64) const {
        const unique_fd file = Open("file");
        return Fill(size, [&](char* to, size_t room) { return fgetxattr(file, name, to, room); });
    }

    std::string ReadLink(const char* path) const {
        return Fill(PATH_MAX,
                    [&](char* to, size_t room) { return readlinkat(root(), path, to, room); });
    }
};

TEST_F(ServeTest, Getxattr) {
    SetLowerXattr(kXattrName, "from below");
    EXPECT_EQ(GetXattr(kXattrName), kXattrValue) << "only where a program asks";

    Serve(FUSE_GETXATTR);
    EXPECT_EQ(GetXattr(kXattrName), "from below");
    EXPECT_EQ(fgetxattr(Open("file"), kXattrName, nullptr, 0), 10);
    EXPECT_EQ(GetXattr(kXattrName, 9), strerror(ERANGE));
    EXPECT_EQ(GetXattr("security.missing"), strerror(ENODATA));
    SetLowerXattr(kXattrName, "");
    EXPECT_EQ(GetXattr(kXattrName), "");
    EXPECT_EQ(server_->requests(FUSE_GETXATTR), 1);
    EXPECT_EQ(binding_->Stats()->served[FUSE_GETXATTR], 5U);
}

TEST_F(ServeTest, Acl) {
    constexpr char kName[] = "system.posix_acl_access";
    std::string acl = BytesOf(posix_acl_xattr_header{POSIX_ACL_XATTR_VERSION});
    for (const uint16_t tag : {ACL_USER_OBJ, ACL_USER, ACL_GROUP_OBJ, ACL_MASK, ACL_OTHER}) {
        acl += BytesOf(posix_acl_xattr_entry{tag, ACL_READ, tag == ACL_USER ? kBob : UINT32_MAX});
    }
    Serve(FUSE_GETXATTR);
    EXPECT_EQ(GetXattr(kName), strerror(ENODATA));
    SetLowerXattr(kName, acl);
    EXPECT_EQ(GetXattr(kName), acl);
    EXPECT_EQ(server_->requests(FUSE_GETXATTR), 0);
}

TEST_F(ServeTest, WriteDropsCapabilitiesAndSendsNoGetxattr) {
    constexpr char kName[] = "security.capability";
    vfs_cap_data capabilities = {};
    capabilities.magic_etc = VFS_CAP_REVISION_2;
    SetLowerXattr(kName, BytesOf(capabilities));

    ASSERT_EQ(write(Open("file", O_WRONLY), "x", 1), 1);
    EXPECT_EQ(server_->requests(FUSE_GETXATTR), 0);
    EXPECT_EQ(ErrnoOf(getxattr(Lower("file").c_str(), kName, nullptr, 0)), ENODATA);
}

TEST_F(ServeTest, ListxattrHidesTrustedNamesFromOthers) {
    for (const char* name : {"trusted.a", "security.b", "trusted.c"}) SetLowerXattr(name, "value");
    Serve(FUSE_LISTXATTR);
    const unique_fd file = Open("file");
    const unique_fd backing(open(Lower("file").c_str(), O_RDONLY | O_CLOEXEC));
    const auto list = [](int fd, size_t size = 256) {
        return Fill(size, [&](char* to, size_t room) { return flistxattr(fd, to, room); });
    };
    EXPECT_EQ(list(file), list(backing));
    EXPECT_EQ(flistxattr(file, nullptr, 0), std::ssize(list(backing)));
    EXPECT_EQ(list(file, 3), strerror(ERANGE));
    As(kBob, [&] {
        EXPECT_EQ(list(file), list(backing));
        EXPECT_NE(list(file).find("security.b\0"s), std::string::npos);
        return 0;
    });
    EXPECT_EQ(server_->requests(FUSE_LISTXATTR), 0);
}

TEST_F(ServeTest, ReadlinkLeadsThroughTheGate) {
    const std::string longest(PATH_MAX - 1, 'a');
    ASSERT_EQ(ErrnoOf(symlink("alice/file", Lower("link").c_str())), 0);
    ASSERT_EQ(ErrnoOf(symlink(longest.c_str(), Lower("long").c_str())), 0);
    EXPECT_EQ(ReadLink("link"), strerror(kServerRefusal)) << "only where a program asks";

    Serve(FUSE_READLINK);
    EXPECT_EQ(ReadLink("link"), "alice/file");
    EXPECT_EQ(ReadLink("long"), longest);
    EXPECT_EQ(StatAs(kAlice, "link"), 0);
    EXPECT_EQ(StatAs(kBob, "link"), EACCES);
    EXPECT_EQ(server_->requests(FUSE_READLINK), 1);
}

TEST_F(ServeTest, LookupAnswersOnlyAMiss) {
    Serve(FUSE_LOOKUP);
    EXPECT_EQ(Stat("new"), ENOENT);
    EXPECT_EQ(server_->requests(FUSE_LOOKUP), 0);

    script().request = {};
    EXPECT_EQ(Stat("new"), ENOENT);
    EXPECT_EQ(server_->requests(FUSE_LOOKUP), 0) << "the miss is cached";

    Serve(FUSE_LOOKUP);
    WriteLower("new");
    EXPECT_EQ(Read("new"), kContents);
    EXPECT_EQ(server_->requests(FUSE_LOOKUP), 1);
}

TEST_F(ServeTest, GetattrLastsAsLongAsTheProgramSays) {
    // FUSE then uses its own cache of attributes, as it does to check permissions.
    Override(&script().offer, FUSE_GETATTR, EXTFUSE_SERVER);
    const auto mode_after_chmod = [&](mode_t mode) {
        struct stat st = {};
        EXPECT_EQ(ErrnoOf(chmod(Lower("file").c_str(), mode)), 0);
        EXPECT_EQ(Stat("file", &st), 0);
        EXPECT_EQ(st.st_size, std::ssize(kContents) - 1);
        return st.st_mode & ~S_IFREG;
    };
    Serve(FUSE_GETATTR);
    EXPECT_EQ(mode_after_chmod(0601), 0601U);
    EXPECT_EQ(mode_after_chmod(0602), 0602U);

    fuse_attr_out timeout = {};
    timeout.attr_valid = 1'000'000;
    Serve(FUSE_GETATTR, BytesOf(timeout));
    EXPECT_EQ(mode_after_chmod(0603), 0603U);
    EXPECT_EQ(mode_after_chmod(0604), 0603U);
    EXPECT_EQ(server_->requests(FUSE_GETATTR), 0);
}

}  // namespace
}  // namespace android::extfuse
