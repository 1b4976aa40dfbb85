// SPDX-License-Identifier: Apache-2.0

// Making, listing, moving and removing names, as an app with the write grant.

#include <dirent.h>
#include <linux/fs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <map>
#include <memory>
#include <set>

#include <android-base/strings.h>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

using NamesTest = TierTest;
INSTANTIATE_TIERS(NamesTest, EveryTierAndLower());

TEST_P(NamesTest, MakesAndRemovesFilesAndDirectories) {
    const As app(kWriter);
    ASSERT_EQ(Mkdir(Shared("d")), "ok");
    EXPECT_EQ(Mkdir(Shared("d")), "EEXIST");
    EXPECT_EQ(Mkdir(Shared("missing/d")), "ENOENT");
    EXPECT_EQ(StatOf(LowerShared("d")).st_uid, kMediaRw);
    EXPECT_EQ(List(Shared("d")), "");
    ASSERT_EQ(Write(Shared("d/f"), "data"), "ok");
    EXPECT_EQ(Outcome(mknod(Shared("d/node").c_str(), S_IFREG | 0644, 0)), "ok");
    EXPECT_EQ(List(Shared("d")), "f node");

    EXPECT_EQ(Rmdir(Shared("d")), "ENOTEMPTY");
    EXPECT_EQ(Rmdir(Shared("d/f")), "ENOTDIR");
    EXPECT_EQ(Unlink(Shared("d")), "EISDIR");
    EXPECT_EQ(Unlink(Shared("d/f")), "ok");
    EXPECT_EQ(Unlink(Shared("d/f")), "ENOENT");
    EXPECT_EQ(List(Shared("d")), "node");
    EXPECT_EQ(Unlink(Shared("d/node")), "ok");

    const unique_fd held = OpenFd(Shared("d"), O_RDONLY);
    EXPECT_EQ(Rmdir(Shared("d")), "ok");
    EXPECT_EQ(Stat(Shared("d")), "ENOENT");
    EXPECT_TRUE(S_ISDIR(StatOf(held.get()).st_mode));
    EXPECT_EQ(Outcome(mkdirat(held.get(), "late", 0775)), "ENOENT");
    EXPECT_EQ(List(LowerShared("")), "");
}

TEST_P(NamesTest, RenameMovesAndReplaces) {
    PutShared("a", "first");
    PutShared("d/b", "second");
    PutShared("full/c", "");
    const As app(kWriter);
    const unique_fd replaced = OpenFd(Shared("d/b"), O_RDONLY);
    const auto inode = StatOf(Shared("a")).st_ino;
    ASSERT_EQ(Rename(Shared("a"), Shared("d/b")), "ok");
    EXPECT_EQ(Stat(Shared("a")), "ENOENT");
    EXPECT_EQ(StatOf(Shared("d/b")).st_ino, inode);
    EXPECT_EQ(Read(replaced.get()), "second");

    const unique_fd moved = OpenFd(Shared("d"), O_RDONLY);
    ASSERT_EQ(Rename(Shared("d"), Shared("full/e")), "ok");
    EXPECT_EQ(Read(Shared("full/e/b")), "first");
    EXPECT_EQ(Read(LowerShared("full/e/b")), "first");
    EXPECT_EQ(Outcome(mkdirat(moved.get(), "sub", 0775)), "ok");
    EXPECT_EQ(List(Shared("full/e")), "b sub");

    ASSERT_EQ(Mkdir(Shared("empty")), "ok");
    EXPECT_EQ(Rename(Shared("missing"), Shared("x")), "ENOENT");
    EXPECT_EQ(Rename(Shared("empty"), Shared("full")), "ENOTEMPTY");
    EXPECT_EQ(Rename(Shared("full"), Shared("full/e/x")), "EINVAL");
    EXPECT_EQ(Rename(Shared("full/c"), Shared("empty")), "EISDIR");
    EXPECT_EQ(Rename(Shared("empty"), Shared("full/c")), "ENOTDIR");
    EXPECT_EQ(Rename(Shared("full"), Shared("empty")), "ok");
    EXPECT_EQ(List(Shared("")), "empty");
}

TEST_P(NamesTest, RenameHonoursItsFlags) {
    PutShared("a", "first");
    PutShared("d/b", "second");
    const As app(kWriter);
    EXPECT_EQ(Rename(Shared("a"), Shared("d/b"), RENAME_NOREPLACE), "EEXIST");
    EXPECT_EQ(Rename(Shared("a"), Shared("d/B"), RENAME_NOREPLACE), "EEXIST");
    EXPECT_EQ(Rename(Shared("a"), Shared("c"), RENAME_NOREPLACE), "ok");
    EXPECT_EQ(Rename(Shared("c"), Shared("missing"), RENAME_EXCHANGE), "ENOENT");
    EXPECT_EQ(Rename(Shared("c"), Shared("d"), RENAME_EXCHANGE), "ok");
    EXPECT_EQ(Read(Shared("d")), "first");
    EXPECT_EQ(Read(Shared("c/b")), "second");
    EXPECT_EQ(Read(LowerShared("c/b")), "second");
    EXPECT_EQ(Rename(Shared("d"), Shared("e"), RENAME_WHITEOUT), "EINVAL");
    EXPECT_EQ(List(LowerShared("")), "c d");
}

TEST_P(NamesTest, RenameChangesOnlyTheCase) {
    PutShared("Abc", "file");
    PutShared("Dir/f", "below");
    const As app(kWriter);
    ASSERT_EQ(Read(Shared("abc")), "file");
    EXPECT_EQ(Rename(Shared("Abc"), Shared("abc")), "ok");
    EXPECT_EQ(Rename(Shared("Dir"), Shared("DIR")), "ok");
    EXPECT_EQ(List(Shared("")), "DIR abc");
    EXPECT_EQ(List(LowerShared("")), "DIR abc");
    EXPECT_EQ(Read(Shared("abc")), "file");
    EXPECT_EQ(Read(Shared("Abc")), "file");
    EXPECT_EQ(Read(Shared("DIR/f")), "below");
    EXPECT_EQ(Read(Shared("Dir/f")), "below");
}

TEST_P(NamesTest, OtherSpellingsReachTheSameFile) {
    const As app(kWriter);
    ASSERT_EQ(Stat(Shared("FILE")), "ENOENT");
    ASSERT_EQ(Write(Shared("File"), "one"), "ok");
    EXPECT_EQ(Read(Mounted("0/DOWNLOAD/FILE")), "one");
    EXPECT_EQ(Read(Shared("FILE")), "one");
    EXPECT_EQ(Open(Shared("file"), O_WRONLY | O_CREAT | O_EXCL), "EEXIST");
    EXPECT_EQ(Mkdir(Mounted("0/download")), "EEXIST");

    EXPECT_EQ(Write(Shared("fILE"), "second"), "ok");
    EXPECT_EQ(Read(Shared("File")), "second");
    EXPECT_EQ(StatOf(Shared("FILE")).st_size, 6);
    EXPECT_EQ(List(Shared("")), "File");

    EXPECT_EQ(Unlink(Shared("FILE")), "ok");
    EXPECT_EQ(Stat(Shared("File")), "ENOENT");
    EXPECT_EQ(Write(Shared("file"), "third"), "ok");
    EXPECT_EQ(Read(Shared("File")), "third");
    EXPECT_EQ(List(Mounted("0/DOWNLOAD")), "file");
}

TEST_P(NamesTest, TwoOpenSpellingsSeeEachOthersWrites) {
    PutShared("file", "aaaa");
    const As app(kWriter);
    const unique_fd small = OpenFd(Shared("file"), O_RDWR);
    const unique_fd capital = OpenFd(Shared("FILE"), O_RDWR);
    ASSERT_EQ(Read(small.get()), "aaaa");
    ASSERT_EQ(WriteAt(capital.get(), "bb", 0), "ok");
    EXPECT_EQ(Read(small.get()), "bbaa");
    ASSERT_EQ(Read(capital.get()), "bbaa");
    ASSERT_EQ(WriteAt(small.get(), "ccc", 3), "ok");
    EXPECT_EQ(Read(capital.get()), "bbaccc");
}

TEST_P(NamesTest, NamesHaveUpTo255Bytes) {
    const std::string name(255, 'n');
    const std::string capitals(255, 'N');
    const As app(kWriter);
    ASSERT_EQ(Mkdir(Shared(name)), "ok");
    ASSERT_EQ(Write(Shared(name + "/" + name), "data"), "ok");
    EXPECT_EQ(Rename(Shared(name + "/" + name), Shared(name + "/" + capitals)), "ok");
    EXPECT_EQ(List(Shared(name)), capitals);
    EXPECT_EQ(Read(Shared(capitals + "/" + name)), "data");
    EXPECT_EQ(Stat(Shared(name.substr(1) + "x")), "ENOENT");

    EXPECT_EQ(Stat(Shared(name + "n")), "ENAMETOOLONG");
    EXPECT_EQ(Mkdir(Shared(name + "n")), "ENAMETOOLONG");
    EXPECT_EQ(Write(Shared(name + "n"), ""), "ENAMETOOLONG");
}

TEST_P(NamesTest, LinksAndSpecialFilesCannotBeMade) {
    PutShared("f", "data");
    for (const uid_t uid : {kWriter, kRoot}) {
        const As caller(uid);
        const std::string path = Shared("new");
        EXPECT_EQ(Outcome(symlink("f", path.c_str())), "EPERM");
        EXPECT_EQ(Outcome(link(Shared("f").c_str(), path.c_str())), "EPERM");
        for (const mode_t type : {S_IFIFO, S_IFSOCK, S_IFCHR, S_IFBLK}) {
            EXPECT_EQ(Outcome(mknod(path.c_str(), type | 0600, makedev(1, 3))), "EPERM") << type;
        }
    }
    EXPECT_EQ(List(LowerShared("")), "f");
}

using ListingTest = TierTest;
INSTANTIATE_TIERS(ListingTest, EveryTier());

TEST_P(ListingTest, GivesTypesAndInodeNumbers) {
    PutShared("dir/f", "");
    PutShared("file", "");
    const As app(kReader);
    DIR* dir = opendir(Shared("").c_str());
    ASSERT_NE(dir, nullptr);
    std::set<std::string> seen;
    while (const dirent* entry = readdir(dir)) {
        const struct stat st = StatOf(Shared(entry->d_name));
        EXPECT_EQ(entry->d_type, S_ISDIR(st.st_mode) ? DT_DIR : DT_REG) << entry->d_name;
        EXPECT_EQ(entry->d_ino, st.st_ino) << entry->d_name;
        seen.insert(entry->d_name);
    }
    closedir(dir);
    EXPECT_TRUE(seen == std::set<std::string>({".", "..", "dir", "file"}));
}

TEST_P(ListingTest, KeepsAnyNameAndItsInodeNumber) {
    const std::vector<std::string> names = {
            "\x01\x7f", " edge ", "\"*:<>?\\|", "-rf", "...", "new\nline", "tail.", "\xff\xfe",
    };
    std::map<std::string, uint64_t> inodes;
    for (const std::string& name : names) {
        const As app(kWriter);
        ASSERT_EQ(Write(Shared(name), name), "ok") << name;
        inodes[name] = StatOf(Shared(name)).st_ino;
    }
    EXPECT_EQ(StatOf(Shared("TAIL.")).st_ino, inodes["tail."]);

    ASSERT_NO_FATAL_FAILURE(Restart());
    EXPECT_EQ(List(Shared("")), base::Join(names, ' '));
    for (const std::string& name : names) {
        EXPECT_EQ(Read(Shared(name)), name);
        EXPECT_EQ(StatOf(Shared(name)).st_ino, inodes[name]) << name;
    }
}

TEST_P(ListingTest, PositionSurvivesChangesToTheDirectory) {
    for (int i = 0; i < 20; i++) PutShared("old" + std::to_string(i), "");
    const As app(kWriter);
    DIR* dir = opendir(Shared("").c_str());
    ASSERT_NE(dir, nullptr);
    std::multiset<std::string> seen;
    // A seek empties the C library's buffer, so each entry comes from a directory that has changed.
    for (int step = 0; const dirent* entry = readdir(dir); step++) {
        const std::string name = entry->d_name;
        // A 32-bit app has only the low half of a position.
        seekdir(dir, step % 3 == 0 ? static_cast<int32_t>(telldir(dir)) : telldir(dir));
        if (!name.starts_with("old")) continue;
        seen.insert(name);
        EXPECT_EQ(step % 2 == 0 ? Unlink(Shared(name)) : Mkdir(Shared("new" + name)), "ok");
    }
    closedir(dir);
    for (int i = 0; i < 20; i++) EXPECT_EQ(seen.count("old" + std::to_string(i)), 1U) << i;
}

// The bpf tier gives the third listing from a snapshot, and its rest from the directory.
TEST_P(ListingTest, RepeatedListingGoesOnAcrossAChange) {
    // More than the C library reads in two calls.
    std::multiset<std::string> expected = {".", ".."};
    for (int i = 0; i < 300; i++) {
        const std::string name = std::to_string(i) + std::string(240, 'x');
        expected.insert(name);
        ASSERT_EQ(Open(LowerShared(name), O_CREAT), "ok");
    }
    for (int i = 0; i < 2; i++) EXPECT_TRUE(List(Shared("")) == List(LowerShared("")));

    const std::unique_ptr<DIR, int (*)(DIR*)> dir(opendir(Shared("").c_str()), closedir);
    ASSERT_NE(dir, nullptr);
    std::multiset<std::string> seen;
    while (const dirent* entry = readdir(dir.get())) {
        seen.insert(entry->d_name);
        if (seen.size() == 150) PutShared("new", "");
    }
    seen.erase("new");
    EXPECT_TRUE(seen == expected) << seen.size() << " names";
    EXPECT_TRUE(List(Shared("")) == List(LowerShared("")));
}

TEST_P(ListingTest, RewindAfterAChangeAtTheEndGivesEveryName) {
    PutShared("a", "");
    // So that the kernel has a copy of the listing.
    for (int i = 0; i < 3; i++) ASSERT_EQ(List(Shared("")), "a");
    const unique_fd dir = OpenFd(Shared(""), O_RDONLY);
    char entries[4096];
    ASSERT_GT(syscall(__NR_getdents64, dir.get(), entries, sizeof(entries)), 0);
    PutShared("b", "");
    ASSERT_GE(syscall(__NR_getdents64, dir.get(), entries, sizeof(entries)), 0);
    EXPECT_EQ(List(dir.get()), "a b");
}

TEST_P(ListingTest, LargeDirectoryIsWholeEvenWhileItIsEmptied) {
    // Long names, so that it takes many replies.
    constexpr int kCount = 300;
    for (int i = 0; i < kCount; i++) {
        ASSERT_EQ(Open(LowerShared(std::to_string(i) + std::string(250 - i % 50, 'x')), O_CREAT),
                  "ok");
    }
    const std::string expected = List(LowerShared(""));
    const As app(kWriter);
    const unique_fd fd = OpenFd(Shared(""), O_RDONLY);
    EXPECT_TRUE(List(fd.get()) == expected);
    EXPECT_TRUE(List(fd.get()) == expected) << "after a rewind";

    DIR* dir = opendir(Shared("").c_str());
    ASSERT_NE(dir, nullptr);
    int removed = 0;
    while (const dirent* entry = readdir(dir)) {
        if (entry->d_type == DT_REG && unlinkat(dirfd(dir), entry->d_name, 0) == 0) removed++;
    }
    closedir(dir);
    EXPECT_EQ(removed, kCount);
    EXPECT_EQ(List(fd.get()), "");
}

TEST_P(ListingTest, ResumesAfterItsNextEntryHasGoneAndAnotherHasListed) {
    // What is left, with "." and "..", fills a page of the kernel's cache exactly.
    constexpr int kCachedEntrySize = 32;
    for (int i = 0; i < getpagesize() / kCachedEntrySize - 1; i++) PutShared(std::to_string(i), "");
    const As app(kWriter);
    const std::unique_ptr<DIR, int (*)(DIR*)> dir(opendir(Shared("").c_str()), closedir);
    ASSERT_NE(dir, nullptr);
    const auto rest = [&] {
        std::vector<std::string> names;
        while (const dirent* entry = readdir(dir.get())) names.emplace_back(entry->d_name);
        return names;
    };
    // Of a file that is some way in.
    long position = 0;
    for (int i = 0;; i++) {
        position = telldir(dir.get());
        const dirent* entry = readdir(dir.get());
        ASSERT_NE(entry, nullptr);
        if (i >= 10 && entry->d_name[0] != '.') break;
    }
    seekdir(dir.get(), position);
    std::vector<std::string> expected = rest();
    ASSERT_FALSE(expected.empty());

    ASSERT_EQ(Unlink(Shared(expected.front())), "ok");
    expected.erase(expected.begin());
    List(Shared(""));
    seekdir(dir.get(), position);
    EXPECT_EQ(rest(), expected);
}

TEST_P(ListingTest, DotDotFollowsAMove) {
    PutDirectory("0/Download/from/moved");
    PutDirectory("0/Download/to");
    const auto parent_of = [&](const std::string& path) -> ino_t {
        const std::unique_ptr<DIR, int (*)(DIR*)> dir(opendir(Shared(path).c_str()), closedir);
        ino_t parent = 0;
        while (const dirent* entry = dir ? readdir(dir.get()) : nullptr) {
            if (std::string_view(entry->d_name) == "..") parent = entry->d_ino;
        }
        return parent;
    };
    const As app(kWriter);
    EXPECT_EQ(parent_of("from/moved"), StatOf(Shared("from")).st_ino);
    ASSERT_EQ(Rename(Shared("from/moved"), Shared("to/moved")), "ok");
    EXPECT_EQ(parent_of("to/moved"), StatOf(Shared("to")).st_ino);
}

using CaseOnlyRenameTest = TierTest;
INSTANTIATE_TIERS(CaseOnlyRenameTest, EveryTier());

TEST_P(CaseOnlyRenameTest, WithoutReplacingIsRefusedAsOnACasefoldedDirectory) {
    PutShared("Case", "data");
    if (GetParam().casefolded) {
        EXPECT_EQ(Rename(LowerShared("Case"), LowerShared("case"), RENAME_NOREPLACE), "EEXIST");
    }
    EXPECT_EQ(Rename(Shared("Case"), Shared("case"), RENAME_NOREPLACE), "EEXIST");
    EXPECT_EQ(List(Shared("")), "Case");
}

}  // namespace
}  // namespace android::sdcardfs::vts
