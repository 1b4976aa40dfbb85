// SPDX-License-Identifier: Apache-2.0

// A seeded run of operations, moves, grants, installs and uninstalls has the same outcomes in
// every tier. The reference is the tier in which the kernel decides nothing.

#include <linux/fs.h>

#include <random>

#include "support/fixture.h"
#include "support/programs.h"

namespace android::sdcardfs::vts {
namespace {

constexpr int kSteps = 400;
constexpr int kStepsPerPolicyChange = 50;

constexpr uid_t kCallers[] = {kRoot,   kShell,  kGame,      kGame,    kOther,   kOther,
                              kReader, kWriter, kInstaller, kManager, kManager, InUser(10, kGame)};
constexpr uid_t kApps[] = {kGame, kOther, kReader, kWriter};
constexpr const char* kLevels[] = {"none", "read", "write", "installer", "full", "default"};
constexpr const char* kPackages[] = {"com.example.game", "com.example.other", "com.example.late",
                                     "com.example.writer"};
constexpr const char* kDirectories[] = {
        "0/Download",
        "0/Android/data/com.example.game",
        "0/Android/data/com.example.other",
        "0/Android/obb/com.example.game",
        "0/Android/obb/com.example.late",
        "0/Android/media/com.example.other",
        "10/Android/obb/com.example.game",
        // Other spellings
        "0/DOWNLOAD",
        "0/android/DATA/com.example.Game",
        "0/And\u200broid/obb/com.example.late",
};
constexpr const char* kNames[] = {"", "/f", "/f", "/F", "/g", "/d", "/d", "/d/f", "/d/d"};

// Plays the seed's steps on a mounted volume. No choice depends on an outcome.
class Player {
  public:
    explicit Player(Volume* volume) : volume_(*volume), random_(Seed()) {}

    // A line for each step, which ends with its outcome.
    std::vector<std::string> Play() {
        std::vector<std::string> lines;
        for (int step = 0; step < Scaled(kSteps); step++) {
            if (step % (2 * kStepsPerPolicyChange) == 0) Replenish();
            const bool policy = step % kStepsPerPolicyChange == kStepsPerPolicyChange / 2;
            lines.push_back(policy ? ChangePolicy() : Operate(step));
        }
        return lines;
    }

  private:
    // Not a distribution, whose numbers differ between C++ libraries.
    template <typename T, size_t kSize>
    T Pick(const T (&choices)[kSize]) {
        return choices[random_() % kSize];
    }

    std::string PickPath() {
        const std::string directory = Pick(kDirectories);
        return directory + Pick(kNames);
    }

    // Or a long run would end up with nothing but ENOENT.
    void Replenish() const {
        for (const std::string directory : kDirectories) {
            if (Stat(volume_.Lower(directory + "/f")) != "ENOENT") continue;
            volume_.Put(directory + "/f", "data");
            volume_.PutDirectory(directory + "/d");
        }
    }

    std::string ChangePolicy() {
        const uid_t app = Pick(kApps);
        const std::string package = Pick(kPackages);
        const std::string level = Pick(kLevels);
        const std::string uid = std::to_string(app);
        const unsigned int choice = random_() % 4;
        if (choice < 2) {
            const int status = volume_.Control("grant", {uid, level}).status;
            return "grant " + uid + " " + level + ": status " + std::to_string(status);
        }
        choice == 2 ? volume_.Install(package, app) : volume_.Uninstall(package);
        volume_.Status();
        return choice == 2 ? "install " + package + " as " + uid : "uninstall " + package;
    }

    std::string Operate(int step) {
        const uid_t uid = Pick(kCallers);
        const std::string name = PickPath();
        const std::string other_name = PickPath();
        const std::string path = volume_.Mounted(name);
        const std::string other = volume_.Mounted(other_name);
        const auto line = [&](const std::string& operation, const std::string& outcome) {
            return "uid " + std::to_string(uid) + " " + name + " " + operation + ": " + outcome;
        };

        const As caller(uid);
        switch (random_() % 16) {
            case 0:
                return line("stat", Stat(path));
            case 1:
                return line("access", Access(path, W_OK));
            case 2:
            case 3:
                return line("read", Read(path));
            case 4:
                return line("list", List(path));
            case 5:
            case 6:
                return line("write", Write(path, "step " + std::to_string(step)));
            case 7:
                return line("truncate", Truncate(path, 2));
            case 8:
                return line("mkdir", Mkdir(path));
            case 9:
                return line("unlink", Unlink(path));
            case 10:
                return line("rmdir", Rmdir(path));
            case 11:
            case 12:
                return line("rename to " + other_name, Rename(path, other));
            case 13:
                return line("exchange with " + other_name, Rename(path, other, RENAME_EXCHANGE));
            case 14: {
                const As root(kRoot);
                return line("lower rename to " + other_name,
                            Rename(volume_.Lower(name), volume_.Lower(other_name)));
            }
            default:
                return line("set times", SetTimes(path, {step, 0}));
        }
    }

    Volume& volume_;
    std::mt19937 random_;
};

class PropertyTest : public TierTest {
  protected:
    static std::vector<std::string> PlayReference() {
        Volume volume;
        EXPECT_TRUE(volume.Casefold());
        volume.PutDirectory("0/Download");
        const Finished launch = volume.Launch(volume.DaemonArguments({"--accel=none"}));
        EXPECT_EQ(launch.status, 0) << launch.err;
        return Player(&volume).Play();
    }

    void ExpectSameAsReference() {
        static const std::vector<std::string> reference = PlayReference();
        for (const char* outcome : {": ok", ": EACCES", ": ENOENT"}) {
            size_t count = 0;
            for (const std::string& line : reference) count += Contains(line, outcome) ? 1 : 0;
            EXPECT_GT(count, reference.size() / 50) << "too few steps end in" << outcome;
        }

        const std::vector<std::string> lines = Player(this).Play();
        for (size_t step = 0; step < lines.size(); step++) {
            if (lines[step] == reference[step]) continue;
            std::string before;
            for (size_t i = step < 10 ? 0 : step - 10; i < step; i++) before += lines[i] + "\n";
            FAIL() << "seed " << Seed() << ", step " << step << ", after\n"
                   << before << "none gives\n"
                   << reference[step] << "\nbut " << tier() << " gives\n"
                   << lines[step];
        }
    }
};
INSTANTIATE_TIERS(PropertyTest, std::vector<Config>({{"bpf", true}, {"passthrough", true}}));

TEST_P(PropertyTest, AgreesWithTheDaemonAlone) {
    ExpectSameAsReference();
}

class OverflowTest : public PropertyTest {
  protected:
    // Leaves the volume unmounted. The caller must return if Stopped().
    void ShrinkMap(int entries) {
        const std::string obstacle = ObstacleToReloading();
        if (!obstacle.empty()) GTEST_SKIP() << obstacle;
        Stop();
        shrunk_ = true;
        ReloadPrograms({"--map-size=facts=" + std::to_string(entries)});
    }

    void TearDown() override {
        PropertyTest::TearDown();
        if (shrunk_) ReloadPrograms();
    }

    bool shrunk_ = false;
};
INSTANTIATE_TIERS(OverflowTest, KernelTier());

TEST_P(OverflowTest, FullMapChangesNoOutcome) {
    ShrinkMap(4);
    if (Stopped()) return;
    ASSERT_NO_FATAL_FAILURE(Start(tier()));
    ASSERT_EQ(Status()["programs"], "overflowed");
    ExpectSameAsReference();
}

TEST_P(OverflowTest, VerdictsReturnToTheKernelOnceAllFactsFit) {
    constexpr int kEntries = 32;
    ShrinkMap(kEntries);
    if (Stopped()) return;
    Volume crowd;
    for (int i = 0; i < kEntries; i++) crowd.Install("com.crowd.app" + std::to_string(i), kOther);
    ASSERT_EQ(crowd.Launch(crowd.DaemonArguments({"--accel=bpf"})).status, 0);

    // To take this grant for absent would let the app in.
    constexpr char kSave[] = "0/Android/data/com.example.game/save";
    Put(kSave, "save");
    PutShared("f", "shared");
    ASSERT_NO_FATAL_FAILURE(Start(tier(), {"--default-grant=write"}));
    Grant(kOther, "none");
    const auto expect_verdicts = [&] {
        EXPECT_EQ(ReadAs(kGame, kSave), "save");
        EXPECT_EQ(ReadAs(kGame, "0/Download/f"), "shared");
        EXPECT_EQ(ReadAs(kOther, "0/Download/f"), "EACCES");
    };
    EXPECT_EQ(Status()["programs"], "overflowed");
    expect_verdicts();

    crowd.UnmountAll();
    ASSERT_TRUE(WaitUntil([&] { return Status()["programs"] == "attached"; }));
    EXPECT_TRUE(WhileStopped(DaemonPid(), expect_verdicts)) << "a call waited for the daemon";
}

}  // namespace
}  // namespace android::sdcardfs::vts
