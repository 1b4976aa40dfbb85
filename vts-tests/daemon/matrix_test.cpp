// SPDX-License-Identifier: Apache-2.0

// Caller x grant x place x operation. The tables restate the documented access rules and share
// nothing with the policy's code.

#include <string_view>

#include "support/fixture.h"
#include "support/programs.h"

namespace android::sdcardfs::vts {
namespace {

constexpr uid_t kEmulator = 10063;  // May write Roms, and nothing else
constexpr uid_t kUnlisted = 19999;
constexpr uid_t kSdkSandbox = kGame + 10000;
constexpr uid_t kIsolated = 99000;

// The tables' columns, in their groups.
// clang-format off
constexpr uid_t kCallers[] = {
        kRoot, kSystem, kMediaRw,                             // RSD
        kShell,                                               // s
        kGame, kUnlisted, kEmulator,                          // gue
        kReader, kWriter, kInstaller, kManager,               // rwif
        InUser(10, kShell), InUser(10, kGame), InUser(10, kManager),  // sgf of user 10
        kSdkSandbox, kIsolated,                               // bi
};

// W: may do everything. r: may look and read; changes are EACCES. -: EACCES. h: hidden, ENOENT.
struct Place {
    const char* directory;
    std::string_view verdicts;
};
constexpr Place kPlaces[] = {
        //                                     RSD s gue rwif sgf bi
        {"0/Download",                        "WWW W --- rWWW --- --"},
        {"0/Roms",                            "WWW W --W rWWW --- --"},
        {"0/Android/data/com.example.game",   "WWW W Whh hhhW --- --"},
        {"0/Android/data/com.example.addon",  "WWW W Whh hhhW --- --"},
        {"0/Android/data/com.example.absent", "WWW W hhh hhhW --- --"},
        {"0/Android/obb/com.example.game",    "WWW W Whh hhWW --- --"},
        {"0/Android/obb/com.example.reader",  "WWW W hhh WhWW --- --"},
        {"0/Android/media/com.example.game",  "WWW W Whh rWWW --- --"},
        {"10/Download",                       "WWW - --- ---- W-W --"},
        {"10/Android/obb/com.example.game",   "WWW - --- ---- WWW --"},
};

// The directories on the way to those places. y: allowed.
enum Action : uint8_t { kSee, kList, kRead, kWrite, kAddDirectory, kMoveAway };
struct Landmark {
    const char* path;
    Action action;
    std::string_view verdicts;
};
constexpr Landmark kLandmarks[] = {
        //                                          RSD s gue rwif sgf bi
        {"",                        kList,         "yyy - --- ---- --- --"},
        {"",                        kAddDirectory, "yyy - --- ---- --- --"},
        {"0",                       kSee,          "yyy y yyy yyyy --- --"},
        {"0",                       kList,         "yyy y --- yyyy --- --"},
        {"0",                       kAddDirectory, "yyy y --- -yyy --- --"},
        {"0",                       kMoveAway,     "yyy - --- ---- --- --"},
        {"0/Android",               kSee,          "yyy y yyy yyyy --- --"},
        {"0/Android",               kMoveAway,     "yyy y --- ---- --- --"},
        {"0/Android/data",          kSee,          "yyy y yyy yyyy --- --"},
        {"0/Android/data",          kList,         "yyy y --- ---y --- --"},
        {"0/Android/data",          kAddDirectory, "yyy y hhh hhhy --- --"},
        {"0/Android/data",          kMoveAway,     "yyy y --- ---- --- --"},
        {"0/Android/data/.nomedia", kRead,         "yyy y yyy yyyy --- --"},
        {"0/Android/data/.nomedia", kWrite,        "yyy y --- ---y --- --"},
        {"0/Android/obb",           kList,         "yyy y --- --yy --- --"},
        {"0/Android/obb",           kAddDirectory, "yyy y hhh hhyy --- --"},
        {"0/Android/obb",           kMoveAway,     "yyy y --- ---- --- --"},
        {"0/Android/obb/.nomedia",  kRead,         "yyy y yyy yyyy --- --"},
        {"0/Android/media",         kList,         "yyy y --- yyyy --- --"},
};
// clang-format on

// The caller's cell of a row.
char Cell(std::string_view row, size_t column) {
    std::string cells(row);
    std::erase(cells, ' ');
    EXPECT_EQ(cells.size(), std::size(kCallers)) << row;
    return cells[column];
}

std::string Refusal(char cell) {
    return cell == 'h' ? "ENOENT" : "EACCES";
}

// Passes `outcome` on, and runs `undo` if it is "ok".
std::string Undone(const std::string& outcome, const std::function<std::string()>& undo) {
    if (outcome == "ok") EXPECT_EQ(undo(), "ok");
    return outcome;
}

class Matrix {
  public:
    Matrix(Volume* volume, bool cold) : volume_(*volume), cold_(cold) {}

    static void Prepare(Volume* volume) {
        volume->Install("com.example.emulator", kEmulator);
        EXPECT_EQ(Append(volume->Scratch("grants"), "com.example.emulator write Roms\n"), "ok");
        for (const Place& place : kPlaces) volume->Put(std::string(place.directory) + "/f", "data");
        volume->Put("0/Android/data/.nomedia", "");
        volume->Put("0/Android/obb/.nomedia", "");
    }

    // Checks every cell of each table, or every other one in a chessboard pattern.
    enum Squares : uint8_t { kBlack, kWhite, kAll };
    void Check(Squares squares) const {
        for (size_t column = 0; column < std::size(kCallers); column++) {
            const As caller(kCallers[column]);
            size_t square = column;
            const auto next_is_wanted = [&] { return squares == kAll || square++ % 2 == squares; };
            for (const Place& place : kPlaces) {
                if (next_is_wanted()) CheckPlace(place, column);
            }
            for (const Landmark& landmark : kLandmarks) {
                if (next_is_wanted()) CheckLandmark(landmark, column);
            }
        }
    }

  private:
    // Leaves the entries cached by somebody who may see them, or not cached at all.
    void Warm(const std::string& path) const {
        if (cold_) return;
        const As root(kRoot);
        EXPECT_EQ(Stat(path), "ok") << path;
    }
    void Cool() const {
        if (cold_) volume_.DropEntries();
    }

    void CheckPlace(const Place& place, size_t column) const {
        const char cell = Cell(place.verdicts, column);
        const bool sees = cell == 'W' || cell == 'r';
        const std::string reading = sees ? "ok" : Refusal(cell);
        const std::string changing = cell == 'W' ? "ok" : Refusal(cell);
        const std::string dir = volume_.Mounted(place.directory);
        const std::string file = dir + "/f";
        const auto expect = [&](const char* operation, const std::string& outcome,
                                const std::string& expected) {
            EXPECT_EQ(outcome, expected)
                    << "uid " << kCallers[column] << ", " << operation << " in " << place.directory;
            Cool();
        };

        Warm(file);
        expect("stat", Stat(file), reading);
        expect("stat of a missing name", Stat(dir + "/missing"), sees ? "ENOENT" : reading);
        expect("read", Read(file), sees ? "data" : reading);
        expect("list", List(dir), sees ? "f" : reading);
        expect("open for writing", Open(file, O_WRONLY), changing);
        expect("set times", SetTimes(file, {1000, 0}), changing);
        expect("mkdir", Mkdir(dir + "/d"), changing);
        if (cell == 'W') expect("rmdir", Rmdir(dir + "/d"), "ok");
        expect("rename", Rename(file, dir + "/g"), changing);
        expect("unlink", Unlink(cell == 'W' ? dir + "/g" : file), changing);
        expect("create", Write(cell == 'W' ? file : dir + "/g", "data"), changing);
    }

    std::string Act(const Landmark& landmark) const {
        const std::string path = volume_.Mounted(landmark.path);
        switch (landmark.action) {
            case kSee:
                return Stat(path);
            case kList:
                return Open(path, O_RDONLY | O_DIRECTORY);
            case kRead:
                return Open(path, O_RDONLY);
            case kWrite:
                return Open(path, O_WRONLY);
            case kAddDirectory:
                return Undone(Mkdir(path + "/11"), [&] { return Rmdir(path + "/11"); });
            case kMoveAway:
                return Undone(Rename(path, path + "1"), [&] { return Rename(path + "1", path); });
        }
        return "";
    }

    void CheckLandmark(const Landmark& landmark, size_t column) const {
        constexpr const char* kNames[] = {"stat", "list", "read", "write", "mkdir in", "rename"};
        const char cell = Cell(landmark.verdicts, column);
        Warm(volume_.Mounted(landmark.path));
        EXPECT_EQ(Act(landmark), cell == 'y' ? "ok" : Refusal(cell))
                << "uid " << kCallers[column] << ", " << kNames[landmark.action] << " /"
                << landmark.path;
        Cool();
    }

    Volume& volume_;
    const bool cold_;
};

class MatrixTest : public TierTest {
  protected:
    void Prepare() override { Matrix::Prepare(this); }

    // The lower tiers are slow to emulate, so a short run shares their cells between two tests.
    static Matrix::Squares Share(Matrix::Squares half) {
        return tier() == "bpf" || Scaled(1) > 1 ? Matrix::kAll : half;
    }
};
INSTANTIATE_TIERS(MatrixTest, EveryTier());

TEST_P(MatrixTest, Cold) {
    // Or else this would only repeat the warm test.
    // The bpf tier asks the daemon about this name only while it is cold.
    PutDirectory("0/~cold");
    ASSERT_EQ(Stat(Mounted("0/~cold")), "ok");
    const uint64_t requests = DaemonRequests();
    DropEntries();
    ASSERT_EQ(Stat(Mounted("0/~cold")), "ok");
    ASSERT_GT(DaemonRequests(), requests);

    DropEntries();
    Matrix(this, true).Check(Share(Matrix::kBlack));
}

TEST_P(MatrixTest, Warm) {
    Matrix(this, false).Check(Share(Matrix::kWhite));
}

using StockKernelMatrixTest = VolumeTest;

TEST_F(StockKernelMatrixTest, GivesTheSameVerdicts) {
    if (ProgramsAreLoaded()) GTEST_SKIP() << "this needs a kernel without ExtFUSE";
    Matrix::Prepare(this);
    ASSERT_NO_FATAL_FAILURE(Start("auto"));
    Matrix(this, false).Check(Matrix::kAll);
}

using RulesTest = TierTest;
INSTANTIATE_TIERS(RulesTest, EveryTier());

TEST_P(RulesTest, AppMakesItsOwnDirectoriesFromNothing) {
    const As app(kGame);
    ASSERT_EQ(Mkdir(Mounted("0/Android")), "ok");
    for (const std::string kind : {"data", "obb", "media"}) {
        SCOPED_TRACE(kind);
        const std::string own = Mounted("0/Android/" + kind + "/com.example.game");
        ASSERT_EQ(Mkdir(Mounted("0/Android/" + kind)), "ok");
        ASSERT_EQ(Mkdir(own), "ok");
        EXPECT_EQ(Write(own + "/f", "data"), "ok");
        EXPECT_EQ(Unlink(own + "/f"), "ok");
        EXPECT_EQ(Rmdir(own), "ok");
        EXPECT_EQ(Rmdir(Mounted("0/Android/" + kind)), "EACCES");
    }
    EXPECT_EQ(Mkdir(Mounted("0/Android/else")), "EACCES");
}

TEST_P(RulesTest, NoAppPutsItsOwnThingInThePlaceOfAFixedDirectory) {
    PutDirectory("0/Download/prepared");
    const As app(kManager);
    for (const char* path : {"0/Android", "0/Android/data", "0/Android/obb"}) {
        SCOPED_TRACE(path);
        EXPECT_EQ(Write(Mounted(path), ""), "EACCES");
        EXPECT_EQ(Rename(Shared("prepared"), Mounted(path)), "EACCES");
        ASSERT_EQ(Mkdir(Mounted(path)), "ok");
        EXPECT_EQ(Rename(Shared("prepared"), Mounted(path)), "EACCES");
        EXPECT_EQ(Rmdir(Mounted(path)), "EACCES");
    }
}

TEST_P(RulesTest, DefaultGrantIsForAppsWithoutOneOfTheirOwn) {
    PutShared("f", "data");
    Put("0/Android/obb/com.example.game/f", "data");
    ASSERT_NO_FATAL_FAILURE(Restart({"--default-grant=write"}));
    for (const uid_t uid : {kOther, kReader, kIsolated, kSdkSandbox, InUser(10, kOther)}) {
        const As caller(uid);
        EXPECT_EQ(Open(Shared("f"), O_WRONLY), uid == kOther ? "ok" : "EACCES") << uid;
    }
    EXPECT_EQ(ReadAs(kOther, "0/Android/obb/com.example.game/f"), "ENOENT");
}

TEST_P(RulesTest, VolumeOfOneUserIsClosedToTheOthers) {
    Stop();
    Put("Android/obb/com.example.game/f", "data");
    Arguments arguments = DaemonArguments({"--accel=" + tier(), "-U", "10"});
    std::erase(arguments, "-m");
    ASSERT_NO_FATAL_FAILURE(CheckStarted(Launch(arguments), tier()));
    EXPECT_EQ(ReadAs(InUser(10, kGame), "Android/obb/com.example.game/f"), "data");
    EXPECT_EQ(ReadAs(InUser(10, kOther), "Android/obb/com.example.game/f"), "ENOENT");
    EXPECT_EQ(ReadAs(kGame, "Android/obb/com.example.game/f"), "EACCES");
}

using GroupsTest = TierTest;
INSTANTIATE_TIERS(GroupsTest, EveryTier());

TEST_P(GroupsTest, PlatformGroupsOpenObbAndData) {
    constexpr gid_t kExtDataRw = 1078;
    constexpr gid_t kExtObbRw = 1079;
    PutShared("f", "data");
    for (const std::string user : {"0", "10"}) {
        Put(user + "/Android/data/com.example.game/f", "data");
        Put(user + "/Android/obb/com.example.game/f", "data");
    }
    for (const gid_t group : {kExtDataRw, kExtObbRw}) {
        SCOPED_TRACE(group);
        const As app(kOther, {1, 3003, group, 9997});
        EXPECT_EQ(Open(Mounted("0/Android/data/com.example.game/f"), O_RDWR),
                  group == kExtDataRw ? "ok" : "ENOENT");
        EXPECT_EQ(Open(Mounted("0/Android/obb/com.example.game/f"), O_RDWR),
                  group == kExtObbRw ? "ok" : "ENOENT");
        EXPECT_EQ(Read(Mounted("10/Android/obb/com.example.game/f")), "EACCES");
        EXPECT_EQ(Read(Shared("f")), "EACCES");
    }
}

}  // namespace
}  // namespace android::sdcardfs::vts
