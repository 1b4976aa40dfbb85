// SPDX-License-Identifier: Apache-2.0

// While a right comes and goes, a call that starts after a change has returned gets the new
// verdict, and a caller whose rights do not change sees no error.

#include <atomic>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

using Call = std::function<std::string()>;

struct Race {
    int rounds;
    std::function<void(bool allow)> change;
    // Each gives "data" or an errno's name.
    std::vector<Call> affected;
    std::vector<Call> unaffected;
};

// The right is held at the start and at the end.
void RunRace(const Race& race) {
    // Counts up through: allowed, changing, refused, changing.
    std::atomic<int> phase = 0;
    std::atomic<bool> done = false;
    const int callers = static_cast<int>(race.affected.size() + race.unaffected.size());
    std::vector<std::atomic<int>> last_whole_call(callers);

    const auto call_repeatedly = [&](size_t index) {
        const bool affected = index < race.affected.size();
        const Call& call =
                affected ? race.affected[index] : race.unaffected[index - race.affected.size()];
        while (!done) {
            const int started = phase;
            const std::string outcome = call();
            const bool settled = started % 2 == 0 && phase == started;
            if (!affected || (settled && started % 4 == 0)) {
                EXPECT_EQ(outcome, "data") << "caller " << index << " in phase " << started;
            } else if (settled) {
                EXPECT_TRUE(outcome == "ENOENT" || outcome == "EACCES")
                        << "caller " << index << " got " << outcome << " in phase " << started;
            }
            if (testing::Test::HasFailure()) done = true;
            last_whole_call[index] = started;
            // Or callers that never leave the kernel would starve the change.
            usleep(500);
        }
    };
    const auto change_repeatedly = [&] {
        for (int i = 0; i < 2 * race.rounds && !done; i++) {
            phase++;
            race.change(i % 2 == 1);
            phase++;
            for (const std::atomic<int>& last : last_whole_call) {
                EXPECT_TRUE(WaitUntil([&] { return last == phase || done; }));
            }
        }
        done = true;
    };
    InParallel(callers + 1,
               [&](int i) { i == callers ? change_repeatedly() : call_repeatedly(i); });
}

Call Reading(uid_t uid, int dir, const std::string& path) {
    return [=] {
        const As caller(uid);
        return ReadAt(dir, path);
    };
}

class RacesTest : public TierTest {
  protected:
    static constexpr char kSave[] = "0/Android/data/com.example.game/save";

    void Prepare() override {
        UseEveryCpu();
        Put(kSave, "data");
        PutShared("tree/deep/f", "data");
    }

    Call Owner() const { return Reading(kGame, AT_FDCWD, Mounted(kSave)); }
};
INSTANTIATE_TIERS(RacesTest, EveryTier());

TEST_P(RacesTest, Renames) {
    const std::string shared = Shared("tree");
    const std::string hidden = Mounted("0/Android/data/com.example.game/tree");
    const unique_fd deep = OpenFd(shared + "/deep", O_PATH);
    RunRace({
            .rounds = Scaled(15),
            .change =
                    [&](bool allow) {
                        EXPECT_EQ(allow ? Rename(hidden, shared) : Rename(shared, hidden), "ok");
                    },
            .affected = {Reading(kWriter, deep.get(), "f"),
                         Reading(kWriter, AT_FDCWD, shared + "/deep/f")},
            .unaffected = {Owner(), Reading(kManager, deep.get(), "f")},
    });
}

TEST_P(RacesTest, Uninstalls) {
    Put("0/Android/obb/com.example.other/f", "data");
    const unique_fd home = OpenFd(Mounted("0/Android/obb/com.example.other"), O_PATH);
    RunRace({
            .rounds = Scaled(2),
            .change =
                    [&](bool allow) {
                        allow ? Install("com.example.other", kOther)
                              : Uninstall("com.example.other");
                        Status();
                    },
            .affected = {Reading(kOther, home.get(), "f")},
            .unaffected = {Owner(), Reading(kInstaller, home.get(), "f")},
    });
}

TEST_P(RacesTest, Revocations) {
    Grant(kOther, "full");
    RunRace({
            .rounds = Scaled(2),
            .change = [&](bool allow) { Grant(kOther, allow ? "full" : "none"); },
            .affected = {Reading(kOther, AT_FDCWD, Mounted(kSave))},
            .unaffected = {Owner()},
    });
}

TEST_P(RacesTest, OwnerWorksWhileOthersAreRefused) {
    std::atomic<bool> done = false;
    InParallel(3, [&](int thread) {
        const As caller(thread == 0 ? kGame : kOther);
        if (thread != 0) {
            while (!done) ASSERT_EQ(Stat(Mounted(kSave)), "ENOENT");
            return;
        }
        for (int i = 0; i < Scaled(15) && !HasFailure(); i++) {
            EXPECT_EQ(Write(Mounted(kSave) + ".tmp", std::to_string(i)), "ok");
            EXPECT_EQ(Rename(Mounted(kSave) + ".tmp", Mounted(kSave)), "ok");
            EXPECT_EQ(Read(Mounted(kSave)), std::to_string(i));
        }
        done = true;
    });
}

}  // namespace
}  // namespace android::sdcardfs::vts
