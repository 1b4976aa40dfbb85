// SPDX-License-Identifier: Apache-2.0

// What the lower tree records for storage statistics, and for the stock stack to take it back.

#include <linux/fs.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#include <atomic>

#include <android-base/stringprintf.h>

#include "support/views.h"

namespace android::sdcardfs::vts {
namespace {

using base::StringPrintf;

// Makes a file, or a directory if the path ends with a slash.
std::string Make(const std::string& path) {
    return path.ends_with('/') ? Mkdir(path) : Write(path, "data");
}

std::string Owner(const std::string& path) {
    const struct stat st = StatOf(path);
    return StringPrintf("%u:%u", st.st_uid, st.st_gid);
}

using DerivedOwnersTest = ViewsFixture;
INSTANTIATE_TIERS(DerivedOwnersTest, EveryTier());

// The values follow fixup_lower_ownership() of sdcardfs.
TEST_P(DerivedOwnersTest, AreThoseOfSdcardfs) {
    const std::pair<const char*, const char*> kTable[] = {
            {"0/DCIM/", "1023:1023"},
            {"0/DCIM/a.jpg", "1023:1057"},
            {"0/DCIM/b.MP4", "1023:1056"},
            {"0/DCIM/c.mp3", "1023:1055"},
            {"0/DCIM/d.txt", "1023:1023"},
            {"0/DCIM/album.jpg/", "1023:1023"},
            {"0/Android/", "1023:1023"},
            {"0/Android/data/", "1023:1023"},
            {"0/Android/data/com.example.game/", "1023:30057"},
            {"0/Android/data/com.example.game/a.jpg", "1023:30057"},
            {"0/Android/data/com.example.game/files/", "1023:30057"},
            {"0/Android/data/com.example.game/files/cache/", "1023:30057"},
            {"0/Android/data/com.example.game/cache/", "1023:40057"},
            {"0/Android/data/com.example.game/cache/f", "1023:40057"},
            {"0/Android/data/not.installed/", "1023:1023"},
            {"0/Android/data/not.installed/a.jpg", "1023:1023"},
            {"0/Android/obb/", "1059:1059"},
            {"0/Android/obb/com.example.game/", "1059:1059"},
            {"0/Android/obb/com.example.game/main.obb", "1059:1059"},
            {"10/", "1001023:1001023"},
            {"10/a.png", "1001023:1001057"},
            {"10/Android/", "1001023:1001023"},
            {"10/Android/media/", "1001023:1001023"},
            {"10/Android/media/com.example.game/", "1001023:1030057"},
            {"10/Android/media/com.example.game/CACHE/", "1001023:1040057"},
    };
    PutDirectory("0");
    StartViews(EmulatedFlags());
    if (Stopped()) return;
    for (const auto& [path, owner] : kTable) {
        ASSERT_EQ(Make(In("write", path)), "ok") << path;
        EXPECT_EQ(Owner(Lower(path)), owner) << path;
    }

    const auto move = [this](const std::string& from, const std::string& to) {
        EXPECT_EQ(Rename(In("write", from), In("write", to)), "ok") << to;
        return Owner(Lower(to));
    };
    const std::string own = "0/Android/data/com.example.game";
    EXPECT_EQ(move("0/DCIM/d.txt", "0/DCIM/d.jpg"), "1023:1057");
    EXPECT_EQ(move("0/DCIM", own + "/cache/DCIM"), "1023:40057");
    EXPECT_EQ(Owner(Lower(own + "/cache/DCIM/a.jpg")), "1023:40057");
    EXPECT_EQ(move(own + "/cache", "10/moved"), "1001023:1001023");
    EXPECT_EQ(Owner(Lower("10/moved/DCIM/c.mp3")), "1001023:1001055");

    Stop();
    ASSERT_NO_FATAL_FAILURE(StartViews({"-m", "-w"}));
    ASSERT_EQ(Make(In("write", own + "/plain.jpg")), "ok");
    EXPECT_EQ(Owner(Lower(own + "/plain.jpg")), "1023:1023") << "without -G";
}

fsxattr Project(const std::string& path) {
    fsxattr attributes = {};
    EXPECT_EQ(Outcome(ioctl(OpenFd(path, O_RDONLY).get(), FS_IOC_FSGETXATTR, &attributes)), "ok");
    return attributes;
}

// As in "u7 g7 g10057=7 m7 o0".
std::string DefaultAcl(const std::string& path) {
    struct {
        posix_acl_xattr_header header;
        posix_acl_xattr_entry entries[8];
    } acl = {};
    if (getxattr(path.c_str(), "system.posix_acl_default", &acl, sizeof(acl)) < 0) return "none";
    std::string text;
    for (const posix_acl_xattr_entry& entry : acl.entries) {
        if (entry.e_tag == ACL_USER_OBJ) text += StringPrintf("u%d", entry.e_perm);
        if (entry.e_tag == ACL_USER) text += StringPrintf(" u%u=%d", entry.e_id, entry.e_perm);
        if (entry.e_tag == ACL_GROUP_OBJ) text += StringPrintf(" g%d", entry.e_perm);
        if (entry.e_tag == ACL_GROUP) text += StringPrintf(" g%u=%d", entry.e_id, entry.e_perm);
        if (entry.e_tag == ACL_MASK) text += StringPrintf(" m%d", entry.e_perm);
        if (entry.e_tag == ACL_OTHER) text += StringPrintf(" o%d", entry.e_perm);
    }
    return text;
}

// All that is recorded for a lower file.
std::string Layout(const std::string& path) {
    const fsxattr project = Project(path);
    return StringPrintf("%s %o, project %u%s, ACL %s", Owner(path).c_str(),
                        StatOf(path).st_mode & 07777, project.fsx_projid,
                        (project.fsx_xflags & FS_XFLAG_PROJINHERIT) != 0 ? " inherited" : "",
                        DefaultAcl(path).c_str());
}

class LayoutTest : public TierTest {
  protected:
    void Prepare() override { PutDirectory("10"); }

    void MakeAll(uid_t uid, const std::string& directory, const Arguments& paths) const {
        const As caller(uid);
        for (const std::string& path : paths) {
            EXPECT_EQ(Make(Mounted(directory + path)), "ok") << directory << path;
        }
    }
};
INSTANTIATE_TIERS(LayoutTest, EveryTier());

// The values follow PrepareAndroidDirs() and PrepareAppDirFromRoot() of vold.
TEST_P(LayoutTest, IsThatOfVold) {
    const std::pair<const char*, const char*> kTable[] = {
            {"", "1023:1023 2771, project 0, ACL none"},
            {"data/", "1023:1078 2771, project 0, ACL none"},
            {"obb/", "1023:1079 2771, project 0, ACL u7 g7 o1"},
            {"media/", "1023:1023 2771, project 0, ACL none"},
            {"data/com.example.game/",
             "10057:1078 2770, project 20057 inherited, ACL u7 g7 g10057=7 m7 o0"},
            {"data/com.example.game/files/",
             "10057:1078 2770, project 20057 inherited, ACL u7 g7 g10057=7 m7 o0"},
            {"data/com.example.game/files/save", "10057:1078 660, project 20057, ACL none"},
            {"data/com.example.game/cache/",
             "10057:1078 2770, project 30057 inherited, ACL u7 g7 g10057=7 m7 o0"},
            {"data/com.example.game/cache/f", "10057:1078 660, project 30057, ACL none"},
            {"obb/com.example.game/",
             "10057:1079 2770, project 40057 inherited, ACL u7 g7 g10057=7 m7 o0"},
            {"media/com.example.game/", "10057:1023 2770, project 20057 inherited, ACL u7 g7 o0"},
            {"media/com.example.game/cache/",
             "10057:1023 2770, project 20057 inherited, ACL u7 g7 o0"},
    };
    for (const auto& [path, layout] : kTable) {
        MakeAll(kGame, "0/Android/", {path});
        EXPECT_EQ(Layout(Lower("0/Android/") + path), layout) << path;
    }

    MakeAll(InUser(10, kGame), "10/Android/", {"", "data/", "data/com.example.game/"});
    EXPECT_EQ(Layout(Lower("10/Android/data/com.example.game")),
              "1010057:1078 2770, project 1020057 inherited, ACL u7 g7 g1010057=7 m7 o0");

    // The stock stack binds these directories past FUSE, so the lower modes must do on their own.
    const std::string obb = "0/Android/obb/com.example.game/main.obb";
    MakeAll(kInstaller, obb, {""});
    EXPECT_EQ(Project(Lower(obb)).fsx_projid, 40057U);
    for (const uid_t uid : {kGame, kOther}) {
        const As app(uid);
        EXPECT_EQ(Open(Lower(obb), O_RDWR), uid == kGame ? "ok" : "EACCES") << uid;
    }
}

TEST_P(LayoutTest, MovedTreeLooksAsIfMadeThere) {
    const std::string game = "0/Android/data/com.example.game/";
    const std::string other = "0/Android/obb/com.example.other/";
    const Arguments tree = {"/", "/f", "/d/", "/d/f"};
    MakeAll(kManager, "0/Android/", {"", "data/", "obb/"});
    MakeAll(kManager, "", {game, game + "cache/", other});
    MakeAll(kManager, "0/Download/moved", tree);

    std::string from = "0/Download/";
    for (const std::string& to : {game, game + "cache/", other, from}) {
        MakeAll(kManager, to + "made", tree);
        {
            const As manager(kManager);
            ASSERT_EQ(Rename(Mounted(from + "moved"), Mounted(to + "moved")), "ok") << to;
        }
        for (const std::string& path : tree) {
            EXPECT_EQ(Layout(Lower(to + "moved" + path)), Layout(Lower(to + "made" + path)))
                    << to << "moved" << path;
        }
        from = to;
    }

    const std::string layouts[] = {Layout(Lower(game + "made/d/f")),
                                   Layout(Lower(other + "made/d/f"))};
    ASSERT_EQ(Rename(Mounted(game + "made"), Mounted(other + "made"), RENAME_EXCHANGE), "ok");
    EXPECT_EQ(Layout(Lower(game + "made/d/f")), layouts[0]);
    EXPECT_EQ(Layout(Lower(other + "made/d/f")), layouts[1]);

    // A move that fails reassigns nothing.
    ASSERT_EQ(Rename(Mounted(game + "made"), Mounted(other + "made")), "ENOTEMPTY");
    EXPECT_EQ(Layout(Lower(game + "made/d/f")), layouts[0]);
    EXPECT_EQ(Project(Lower(game + "made")).fsx_projid, 20057U);
}

// In the bpf tier the kernel makes files with plain names, and the daemon those with a '~'.
using KernelLayoutTest = LayoutTest;
INSTANTIATE_TIERS(KernelLayoutTest, KernelTier());

TEST_P(KernelLayoutTest, IsThatWhichTheDaemonGives) {
    const Arguments places = {"0/Download/",
                              "0/Android/data/com.example.game/",
                              "0/Android/data/com.example.game/Cache/",
                              "0/Android/obb/com.example.game/",
                              "0/Android/media/com.example.game/",
                              "0/Android/data/not.installed/"};
    const Arguments tree = {"a.JPG", "b.mpega", "song.txt", "d/", "d/a.webm", "d/cache/"};
    MakeAll(kManager, "0/Android/", {"", "data/", "obb/", "media/"});
    MakeAll(kManager, "", {places.begin() + 1, places.end()});

    const mode_t mask = umask(0077);
    for (const uid_t uid : {kManager, kRoot}) {
        for (const std::string& place : places) {
            const std::string ours = place + std::to_string(uid), daemons = ours + "~";
            EXPECT_TRUE(WhileStopped(DaemonPid(), [&] { MakeAll(uid, ours, tree); })) << place;
            MakeAll(uid, daemons, {"a.JPG", "b.mpega", "song.txt", "d/", "d/~a.webm", "d/~cache/"});
            for (std::string path : tree) {
                const std::string layout = Layout(Lower(ours + path));
                if (path.starts_with("d/") && path != "d/") path.insert(2, "~");
                EXPECT_EQ(layout, Layout(Lower(daemons + path))) << ours << path;
            }
        }
    }
    umask(mask);
}

TEST_P(KernelLayoutTest, FileMadeInAHeldDirectoryIsChargedWhereThatIsNow) {
    const std::string game = "0/Android/data/com.example.game/";
    const std::string other = "0/Android/data/com.example.other/";
    PutDirectory(game + "held");
    PutDirectory(other);
    const unique_fd held = OpenFd(Mounted(game + "held"), O_PATH);
    ASSERT_EQ(Outcome(mknodat(held.get(), "~before", S_IFREG, 0)), "ok");
    ASSERT_EQ(Rename(Lower(game + "held"), Lower(other + "held")), "ok");

    for (const char* name : {"after", "~after"}) {
        ASSERT_EQ(Outcome(mknodat(held.get(), name, S_IFREG, 0)), "ok");
        EXPECT_EQ(Layout(Lower(other + "held/" + name)), "10058:1078 660, project 20058, ACL none");
    }
}

TEST_P(KernelLayoutTest, HoldsWherePathsExceedPathMax) {
    const std::string game = "0/Android/data/com.example.game/cache";
    PutDirectory(game);
    unique_fd dir = OpenFd(Mounted(game), O_PATH);
    const std::string name(200, 'd');
    for (size_t length = 0; length < 2 * size_t{PATH_MAX}; length += name.size()) {
        ASSERT_EQ(Outcome(mkdirat(dir.get(), name.c_str(), 0)), "ok");
        dir.reset(openat(dir.get(), name.c_str(), O_PATH | O_CLOEXEC));
    }
    ASSERT_EQ(Outcome(mknodat(dir.get(), "~", S_IFREG, 0)), "ok");

    unique_fd lower = OpenFd(Lower(game), O_PATH);
    while (faccessat(lower.get(), name.c_str(), F_OK, 0) == 0) {
        lower.reset(openat(lower.get(), name.c_str(), O_PATH | O_CLOEXEC));
    }
    EXPECT_EQ(Project("/proc/self/fd/" + std::to_string(lower.get()) + "/~").fsx_projid, 30057U);
    // The fixture removes by path.
    EXPECT_EQ(RunProgram({"rm", "-r", Lower(game)}).status, 0);
}

using LayoutRaceTest = LayoutTest;
INSTANTIATE_TIERS(LayoutRaceTest, AnyTier());

// The lower file system gives the same errno for a file that is to hand its project down as it
// does if it has no projects at all.
TEST_P(LayoutRaceTest, FileThatTakesADirectorysNameDuringAMoveEndsNoAccounting) {
    // On one CPU, this thread preempts the daemon at a random point each time it wakes.
    constexpr useconds_t kPause = 500;
    const std::string own = "0/Android/data/com.example.game/";
    MakeAll(kGame, "0/Android/", {"", "data/"});
    MakeAll(kGame, own, {"", "cache/", "tree/", "tree/a/"});
    const unique_fd tree = OpenFd(Lower(own + "tree"), O_PATH);
    const std::string paths[] = {Mounted(own + "tree"), Mounted(own + "cache/tree")};

    std::atomic<bool> done = false;
    InParallel(2, [&](int thread) {
        if (thread == 0) {
            // Not by renaming, which gives EXDEV while the tree's project is half changed.
            while (!done) {
                ASSERT_EQ(Outcome(unlinkat(tree.get(), "a", AT_REMOVEDIR)), "ok");
                ASSERT_EQ(Outcome(mknodat(tree.get(), "a", S_IFREG | 0664, 0)), "ok");
                usleep(kPause);
                ASSERT_EQ(Outcome(unlinkat(tree.get(), "a", 0)), "ok");
                ASSERT_EQ(Outcome(mkdirat(tree.get(), "a", 0775)), "ok");
                usleep(kPause);
            }
            return;
        }
        const As game(kGame);
        for (int i = 0; i < Scaled(200); i++)
            EXPECT_EQ(Rename(paths[i % 2], paths[1 - i % 2]), "ok");
        done = true;
    });
    MakeAll(kWriter, "0/Download/", {"photo.jpg"});
    EXPECT_EQ(Project(LowerShared("photo.jpg")).fsx_projid, 1003U);
}

}  // namespace
}  // namespace android::sdcardfs::vts
