// SPDX-License-Identifier: Apache-2.0

#include "lower/lower_tree.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/inotify.h>
#include <sys/syscall.h>

#include <gtest/gtest.h>

#include "testing/scratch.h"
#include "util/inotify.h"

namespace android::sdcardfs {
namespace {

class LowerTreeTest : public testing::Test {
  protected:
    std::string Find(const std::string& name) const {
        const auto found = tree_.Find(tree_.root(), name.c_str());
        return found.ok() ? found->name : strerror(found.error());
    }
    void Fill() const {
        for (int i = 0; i < 300; i++) scratch_.Put("File" + std::to_string(i));
    }

    const std::string kMissing = strerror(ENOENT);
    const Scratch scratch_;
    const LowerTree tree_ = *LowerTree::Open(scratch_.Path());
};

TEST_F(LowerTreeTest, PrefersTheExactName) {
    scratch_.Put("Abc");
    EXPECT_EQ(Find("aBC"), "Abc");
    scratch_.Put("aBC");
    EXPECT_EQ(Find("aBC"), "aBC");
    EXPECT_EQ(Find("abd"), kMissing);
}

TEST_F(LowerTreeTest, ReadsALargeDirectoryOnlyOnce) {
    Fill();
    ASSERT_EQ(Find("none"), kMissing);

    const unique_fd inotify(inotify_init1(IN_NONBLOCK));
    ASSERT_GE(inotify_add_watch(inotify.get(), scratch_.Path().c_str(), IN_ACCESS), 0);
    EXPECT_EQ(Find("nothing"), kMissing);
    EXPECT_EQ(Find("FILE299"), "File299");
    int reads = 0;
    ReadInotifyEvents(inotify, [&reads](const inotify_event&) { reads++; });
    EXPECT_EQ(reads, 0);
}

TEST_F(LowerTreeTest, SeesChangesToALargeDirectoryAtOnce) {
    Fill();
    ASSERT_EQ(Find("new"), kMissing);
    scratch_.Put("New");
    EXPECT_EQ(Find("new"), "New");

    const auto rename = [this](const char* from, const char* to, unsigned int flags) {
        return syscall(__NR_renameat2, tree_.root().get(), from, tree_.root().get(), to, flags);
    };
    ASSERT_EQ(rename("New", "NEW", 0), 0);
    EXPECT_EQ(Find("new"), "NEW");
    ASSERT_EQ(rename("NEW", "File1", RENAME_EXCHANGE), 0);
    EXPECT_EQ(Find("new"), "NEW");
    EXPECT_EQ(Find("file1"), "File1");
    ASSERT_EQ(unlink(scratch_.Path("NEW").c_str()), 0);
    EXPECT_EQ(Find("new"), kMissing);

    // More than the index takes before it starts afresh.
    for (int i = 0; i < 2000; i++) scratch_.Put("More" + std::to_string(i));
    EXPECT_EQ(Find("more1999"), "More1999");
}

TEST_F(LowerTreeTest, FollowsNoLink) {
    scratch_.Put("dir/file");
    ASSERT_EQ(symlink("dir", scratch_.Path("link").c_str()), 0);
    EXPECT_EQ(CodeOf(tree_.OpenPath("dir/file", O_RDONLY)), 0);
    EXPECT_NE(CodeOf(tree_.OpenPath("link/file", O_RDONLY)), 0);
    EXPECT_EQ(CodeOf(tree_.OpenPath("link", O_RDONLY)), ELOOP);
}

TEST_F(LowerTreeTest, OpensPathsLongerThanPathMax) {
    const std::string name(255, 'd');
    std::string path = ".";
    std::vector<unique_fd> parents;
    while (path.size() < size_t{2} * PATH_MAX) {
        auto parent = tree_.OpenPath(path, O_PATH);
        ASSERT_EQ(CodeOf(parent), 0) << path.size();
        ASSERT_EQ(mkdirat(parent->get(), name.c_str(), 0700), 0);
        parents.push_back(*std::move(parent));
        path += "/" + name;
    }
    ASSERT_EQ(symlinkat("/", parents.back().get(), "link"), 0);
    EXPECT_EQ(CodeOf(tree_.OpenPath(path.substr(0, path.rfind('/')) + "/link/proc", O_PATH)),
              ENOTDIR);

    unlinkat(parents.back().get(), "link", 0);
    for (; !parents.empty(); parents.pop_back()) {
        unlinkat(parents.back().get(), name.c_str(), AT_REMOVEDIR);
    }
}

}  // namespace
}  // namespace android::sdcardfs
