// SPDX-License-Identifier: Apache-2.0

#include "state/node_table.h"

#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include "testing/scratch.h"

namespace android::sdcardfs {
namespace {

constexpr uid_t kApp = 10057;
constexpr uid_t kOtherApp = 10058;

std::string Padded(size_t number, size_t length) {
    std::string name = std::to_string(number);
    name.resize(length, '-');
    return name;
}

// Repeats `step` in another process, and kills that some time after the first.
void KillWhile(useconds_t delay, const std::function<void()>& step) {
    unique_fd started;
    unique_fd tell;
    ASSERT_TRUE(base::Pipe(&started, &tell));
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    while (child == 0) {
        step();
        tell.reset();
    }
    tell.reset();
    char end = 0;
    ASSERT_EQ(read(started.get(), &end, 1), 0);
    usleep(delay);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
}

class NodeTableTest : public testing::Test {
  protected:
    NodeId Look(NodeId parent, std::string_view name, uint64_t ino = 7) {
        return table_->Remember({parent, name, name}, {ino, S_IFDIR}, {kApp}).value_or(0);
    }
    void Rename(NodeId parent, std::string_view name, NodeId to, std::string_view new_name,
                bool exchange = false) {
        table_->Rename(table_->Find(parent, name), {parent, name, name}, table_->Find(to, new_name),
                       {to, new_name, new_name}, exchange, kApp);
    }
    std::string Path(NodeId id) const {
        const auto node = table_->PathOf(id);
        return node.ok() ? node->path + (node->unlinked ? " (unlinked)" : "") : "stale";
    }
    void GiveName(NodeId id, std::string_view name) {
        table_->Rename(id, {kRootNode, "", ""}, 0, {kRootNode, name, name}, false, kApp);
    }
    void TakeOver() { table_->Resume(); }

    std::unique_ptr<NodeTable> table_ = std::make_unique<NodeTable>(LowerId{2, S_IFDIR});
};

TEST_F(NodeTableTest, EachSpellingIsANodeOfTheSameFile) {
    const NodeId plain = Look(kRootNode, "abc");
    const NodeId capital = *table_->Remember({kRootNode, "ABC", "abc"}, {7, S_IFDIR}, {kApp});
    EXPECT_EQ(Look(kRootNode, "abc"), plain);
    EXPECT_NE(capital, plain);
    EXPECT_EQ(Path(Look(capital, "x")), "abc/x");
}

TEST_F(NodeTableTest, ANodeLastsUntilItsLookupsAndChildrenAreGone) {
    const NodeId dir = Look(kRootNode, "dir");
    const NodeId file = Look(dir, "file");
    Look(dir, "file");
    EXPECT_TRUE(table_->Forget(dir, 1));
    EXPECT_FALSE(table_->Forget(file, 1));
    EXPECT_EQ(Path(file), "dir/file");
    EXPECT_TRUE(table_->Forget(file, 1));
    EXPECT_EQ(table_->size(), 1U);

    // The slots are used again, but not the ids.
    Look(Look(kRootNode, "dir"), "file");
    EXPECT_EQ(Path(dir), "stale");
    EXPECT_EQ(Path(file), "stale");
    EXPECT_EQ(CodeOf(table_->Remember({dir, "x", "x"}, {}, {kApp})), ESTALE);
}

TEST_F(NodeTableTest, AnotherLowerFileIsAnotherNode) {
    const NodeId old = Look(kRootNode, "a", 7);
    EXPECT_EQ(Path(Look(kRootNode, "a", 8)), "a");
    EXPECT_EQ(Path(old), "a (unlinked)");
}

TEST_F(NodeTableTest, DescendantsFollowAMove) {
    const NodeId from = Look(kRootNode, "from");
    const NodeId to = Look(kRootNode, "to");
    const NodeId leaf = Look(Look(from, "tree"), "leaf");
    const NodeId replaced = Look(to, "place");
    Rename(from, "tree", to, "place");
    EXPECT_EQ(Path(leaf), "to/place/leaf");
    EXPECT_EQ(Path(replaced), "to/place (unlinked)");
    EXPECT_FALSE(table_->Find(from, "tree"));

    Rename(kRootNode, "from", to, "place", true);
    EXPECT_EQ(Path(leaf), "from/leaf");
    EXPECT_EQ(Path(from), "to/place");
}

TEST_F(NodeTableTest, NeverMakesACycle) {
    const NodeId outer = Look(kRootNode, "outer");
    Rename(kRootNode, "outer", Look(outer, "inner"), "x");
    EXPECT_EQ(Path(outer), "outer (unlinked)");
}

TEST_F(NodeTableTest, IdsNamesAndCountsSurviveATakeOver) {
    const std::string longest(255, 'n');
    const NodeId dir = Look(kRootNode, longest);
    table_->Forget(Look(dir, "leaves a gap"), 1);
    const NodeId file = Look(dir, "file");
    Look(dir, "file");
    const NodeId removed = Look(dir, "removed");
    table_->Unlink(table_->Find(dir, "removed"));

    TakeOver();
    for (int i = 0; i < 100; i++) Look(kRootNode, std::string(i + 1, 'x'));
    EXPECT_EQ(table_->Find(dir, "file"), file);
    EXPECT_EQ(Path(removed), longest + "/removed (unlinked)");
    EXPECT_FALSE(table_->Find(dir, "removed"));
    EXPECT_FALSE(table_->Forget(file, 1));
    EXPECT_TRUE(table_->Forget(file, 1));
}

TEST_F(NodeTableTest, SurvivesItsProcessBeingKilledAtAnyMoment) {
    const NodeId kept = Look(Look(kRootNode, "dir"), "kept");
    const NodeId mover = Look(kRootNode, "a");
    std::minstd_rand random(1);
    for (int round = 0; round < 50; round++) {
        ASSERT_NO_FATAL_FAILURE(KillWhile(random() % 500, [&] {
            const NodeId dir = Look(kRootNode, std::string(1 + random() % 255, 'd'));
            const NodeId file = Look(dir, std::to_string(random()));
            table_->Forget(dir, 1);
            table_->Forget(file, 1);
            const std::string name = table_->LowerNameOf(mover).value_or("");
            Rename(kRootNode, name, kRootNode, name == "a" ? "the other name" : "a");
        }));
        TakeOver();
        ASSERT_EQ(Path(kept), "dir/kept");
        ASSERT_TRUE(Path(mover) == "a" || Path(mover) == "the other name") << Path(mover);
    }
}

TEST_F(NodeTableTest, RepeatingARenameChangesNothing) {
    const NodeId a = Look(kRootNode, "a", 3);
    const NodeId b = Look(kRootNode, "b", 4);
    for (const bool exchange : {true, true, false, false}) {
        table_->Rename(a, {kRootNode, "a", "a"}, b, {kRootNode, "b", "b"}, exchange, kApp);
        EXPECT_EQ(Path(a), "b");
        EXPECT_EQ(Path(b), exchange ? "a" : "a (unlinked)");
    }
}

TEST_F(NodeTableTest, ShrinkingKeepsNodesAndGivesNoIdTwice) {
    std::set<NodeId> ids;
    std::map<NodeId, std::string> kept;
    for (int round = 0; round < 3; round++) {
        std::vector<NodeId> dropped;
        for (int i = 0; i < 5000; i++) {
            const std::string name = std::to_string(round) + " " + std::to_string(i);
            const NodeId id = Look(kRootNode, name);
            ASSERT_TRUE(ids.insert(id).second);
            if (i % 700 == 0) kept[id] = name;
            if (i % 700 != 0) dropped.push_back(id);
        }
        EXPECT_FALSE(table_->Shrink());
        for (const NodeId id : dropped) table_->Forget(id, 1);
        EXPECT_TRUE(table_->Shrink());
        EXPECT_EQ(Path(dropped[300]), "stale");
        for (const auto& [id, name] : kept) EXPECT_EQ(table_->Find(kRootNode, name), id);
    }
}

TEST_F(NodeTableTest, ShrinksAgainWhenTheLastScatteredNodesGoButNotForEachNewOne) {
    std::array<std::vector<NodeId>, 2> waves;
    for (int i = 0; i < 5000; i++) {
        waves[i % 100 == 0 ? 1 : 0].push_back(Look(kRootNode, std::to_string(i)));
    }
    for (const std::vector<NodeId>& wave : waves) {
        for (const NodeId id : wave) table_->Forget(id, 1);
        EXPECT_TRUE(table_->Shrink());
    }
    table_->Forget(Look(kRootNode, "new"), 1);
    EXPECT_FALSE(table_->Shrink());
}

TEST_F(NodeTableTest, OneUidCannotTakeAllTheRoomForNames) {
    // Both spellings are kept, so each takes 528 bytes.
    const std::string stored(NAME_MAX, 'n');
    const auto look = [&](size_t number, uid_t uid) {
        const std::string digits = std::to_string(number);
        const std::string name = digits + stored.substr(digits.size());
        return table_->Remember({kRootNode, name, stored}, {7, S_IFREG}, {uid});
    };
    const NodeId plain = Look(kRootNode, "plain");
    std::vector<NodeId> hoard;
    while (const NodeId id = look(hoard.size(), kApp).value_or(0)) hoard.push_back(id);
    EXPECT_NEAR(hoard.size(), (256 << 20) / 528.0, 2);

    for (const bool taken_over : {false, true}) {
        if (taken_over) TakeOver();
        EXPECT_EQ(CodeOf(table_->Admit(kApp)), ENOMEM);
        EXPECT_EQ(CodeOf(look(hoard.size(), kApp)), ENOMEM);
        EXPECT_EQ(CodeOf(table_->Remember({kRootNode, "plain", "PLAIN"}, {7, S_IFDIR}, {kApp})),
                  ENOMEM);
        EXPECT_EQ(Look(kRootNode, "plain"), plain);
        EXPECT_TRUE(table_->Admit(kOtherApp).ok());
    }

    // A node that another uid renames becomes that one's.
    table_->Rename(hoard[0], {kRootNode, "", ""}, 0, {kRootNode, "short", "short"}, false,
                   kOtherApp);
    EXPECT_TRUE(table_->Admit(kApp).ok());

    for (size_t i = 0; i < 50000; i++) ASSERT_TRUE(look(hoard.size() + i, kOtherApp).ok()) << i;
    EXPECT_EQ(CodeOf(table_->Admit(kApp)), ENOMEM);
    for (size_t i = 1; i < 50000; i++) table_->Forget(hoard[i], 1);
    EXPECT_TRUE(table_->Admit(kApp).ok());
}

TEST_F(NodeTableTest, ManyUidsTogetherLeaveRoomForAnother) {
    const std::string stored(NAME_MAX, 'n');
    size_t names = 0;
    for (uid_t uid = 20000; uid < 20050; uid++) {
        for (bool admitted = true; admitted; names++) {
            const std::string name = Padded(names, NAME_MAX);
            admitted = table_->Remember({kRootNode, name, stored}, {7, S_IFREG}, {uid}).ok();
        }
    }
    for (int i = 0; i < 10000; i++) {
        const std::string name = std::to_string(i);
        ASSERT_TRUE(table_->Remember({kRootNode, name, name}, {7, S_IFREG}, {kApp}).ok()) << i;
    }
}

TEST_F(NodeTableTest, HolesThatRenamesLeaveAreUsedAgain) {
    // Each length fits no hole of those before it. All of them together exceed the table.
    constexpr size_t kNodes = 150000;
    std::vector<NodeId> ids(kNodes);
    for (size_t i = 0; i < kNodes; i++) ids[i] = Look(kRootNode, std::to_string(i));
    for (size_t length = NAME_MAX % 16; length <= NAME_MAX; length += 16) {
        for (size_t i = 0; i < kNodes; i++) GiveName(ids[i], Padded(i, length));
    }
    for (size_t i = 0; i < kNodes; i++) ASSERT_EQ(Path(ids[i]), Padded(i, NAME_MAX));
    EXPECT_NE(Look(kRootNode, std::string(NAME_MAX, 'n')), 0U);
}

TEST_F(NodeTableTest, SurvivesBeingKilledWhileItMovesNames) {
    constexpr size_t kNodes = 2000;
    std::vector<NodeId> ids(kNodes);
    static constexpr std::array<size_t, 2> kLengths = {4, NAME_MAX};
    for (size_t i = 0; i < kNodes; i++) ids[i] = Look(kRootNode, Padded(i, kLengths[i % 2]));
    for (size_t round = 0; round < 300; round++) {
        std::minstd_rand random(round + 1);
        ASSERT_NO_FATAL_FAILURE(KillWhile(round * 2, [&] {
            // A short name leaves a gap that is smaller than the name after it.
            const size_t i = random() % kNodes;
            GiveName(ids[i], Padded(i, kLengths[random() % kLengths.size()]));
            TakeOver();
        }));
        TakeOver();
        for (size_t i = 0; i < kNodes; i++) {
            const std::string name = Path(ids[i]);
            ASSERT_TRUE(name == Padded(i, kLengths[0]) || name == Padded(i, kLengths[1])) << name;
        }
    }
}

TEST_F(NodeTableTest, OneUidCannotTakeEveryNode) {
    size_t count = 0;
    const auto remember = [&](Payer::Need need) {
        const std::string name = std::to_string(count);
        return table_->Remember({kRootNode, name, name}, {7, S_IFDIR}, {kApp, need}).ok();
    };
    while (remember(Payer::kListed)) count++;
    EXPECT_EQ(count, (1U << 22) / 16 * 9) << "a listing stops at half of the table";
    while (remember(Payer::kAsked)) count++;
    EXPECT_EQ(count, 1U << 22);
    EXPECT_TRUE(remember(Payer::kAdmitted));
    EXPECT_TRUE(table_->Remember({kRootNode, "other", "other"}, {7, S_IFREG}, {kOtherApp}).ok());
}

}  // namespace
}  // namespace android::sdcardfs
