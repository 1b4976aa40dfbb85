// SPDX-License-Identifier: Apache-2.0

// What the daemon and the kernel hold follows what is in use, and has limits.

#include <linux/bpf.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include <android-base/strings.h>

#include "support/disk.h"
#include "support/fixture.h"
#include "support/load.h"

namespace android::sdcardfs::vts {
namespace {

constexpr int kMaxDepth = 2048;

int CountEntries(const std::string& directory) {
    const std::string names = List(directory);
    EXPECT_FALSE(names.starts_with('E')) << directory << ": " << names;
    return names.empty() ? 0 : static_cast<int>(std::ranges::count(names, ' ')) + 1;
}

// The number after `label`.
long NumberIn(const std::string& file, const std::string& label) {
    const std::string text = Read(file);
    const size_t at = text.find(label);
    EXPECT_NE(at, std::string::npos) << label << " in " << file;
    return at == std::string::npos ? 0 : std::stol(text.substr(at + label.size()));
}

long ResidentKibibytes(pid_t pid) {
    const std::string status = "/proc/" + std::to_string(pid) + "/status";
    return NumberIn(status, "RssAnon:") + NumberIn(status, "RssShmem:");
}

// In the programs' only map, for all mounts.
int CountFacts() {
    bpf_attr get = {};
    get.pathname = reinterpret_cast<uintptr_t>("/sys/fs/bpf/map_sdcardfsExt_facts");
    const unique_fd map(static_cast<int>(syscall(__NR_bpf, BPF_OBJ_GET, &get, sizeof(get))));
    EXPECT_EQ(Outcome(map.get()), "ok");

    std::array<char, 512> key = {};
    bpf_attr next = {};
    next.map_fd = map.get();
    next.next_key = reinterpret_cast<uintptr_t>(key.data());
    int count = 0;
    for (; syscall(__NR_bpf, BPF_MAP_GET_NEXT_KEY, &next, sizeof(next)) == 0; count++) {
        next.key = next.next_key;
    }
    return count;
}

// The kernel frees much of it some time after its last use.
bool FallsTo(const std::function<long()>& measure, long limit) {
    return WaitUntil([&] { return measure() <= limit; });
}

class LimitsTest : public TierTest {
  protected:
    void StartWithDescriptors(int count) {
        const std::string limit = std::to_string(count);
        Arguments command = {"sh", "-c", "ulimit -n " + limit + " && exec \"$@\"", "sh",
                             BesideTest("sdcardfs-ext")};
        for (const std::string& word : DaemonArguments({"--accel=" + tier()})) {
            command.push_back(word);
        }
        const Finished launch = RunProgram(command);
        ASSERT_EQ(launch.status, 0) << launch.err;
        const std::string limits = "/proc/" + std::to_string(DaemonPid()) + "/limits";
        ASSERT_EQ(NumberIn(limits, "Max open files"), count);
    }

    long Nodes() const { return std::stol(Status()["nodes"]); }
};
INSTANTIATE_TIERS(LimitsTest, EveryTier());

TEST_P(LimitsTest, OneUidCannotTakeEveryDescriptor) {
    constexpr int kDescriptors = 128;
    constexpr int kFiles = kDescriptors + 10;
    Stop();
    ASSERT_NO_FATAL_FAILURE(StartWithDescriptors(kDescriptors));

    const auto open_many = [](uid_t uid, const std::string& dir, int count, std::string* outcome) {
        const As app(uid);
        const unique_fd at = OpenFd(dir, O_PATH);
        std::vector<unique_fd> files;
        for (*outcome = "ok"; *outcome == "ok" && std::ssize(files) < count;) {
            const std::string name = std::to_string(files.size());
            files.emplace_back(openat(at.get(), name.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664));
            *outcome = Outcome(files.back().get());
        }
        return files;
    };
    std::string outcome;
    std::vector<unique_fd> hoard = open_many(kWriter, Shared(""), kFiles, &outcome);
    // In the bpf tier the kernel, not the daemon, holds the lower files open.
    EXPECT_EQ(outcome, tier() == "bpf" ? "ok" : "EMFILE");
    EXPECT_GT(std::ssize(hoard), kDescriptors / 4);

    PutDirectory("0/Android/data/com.example.game");
    open_many(kGame, Mounted("0/Android/data/com.example.game"), 16, &outcome);
    EXPECT_EQ(outcome, "ok");
    EXPECT_EQ(Status()["accel"], tier());

    hoard.clear();
    const As app(kWriter);
    EXPECT_TRUE(WaitUntil([&] { return Write(Shared("again"), "data") == "ok"; }));
}

TEST_P(LimitsTest, AWalkNeedsNoDescriptorsAndItsMemoryComesBack) {
    constexpr int kPerDirectory = 500;
    const int files = FullSize() ? 200000 : 1500;
    Stop();
    Disk disk;
    ASSERT_NO_FATAL_FAILURE(disk.Mount(Lower(), 16 + files / 1000,
                                       {"-O^has_journal", "-N" + std::to_string(2 * files)}));
    for (int i = 0; i < files / kPerDirectory; i++) {
        const std::string name = "0/Download/" + std::to_string(i);
        PutDirectory(name);
        const unique_fd dir = OpenFd(Lower(name), O_PATH);
        for (int j = 0; j < kPerDirectory; j++) {
            const std::string file = "picture-" + std::to_string(j) + ".jpg";
            ASSERT_EQ(Outcome(mknodat(dir.get(), file.c_str(), S_IFREG | 0664, 0)), "ok");
        }
    }
    ASSERT_NO_FATAL_FAILURE(StartWithDescriptors(1024));
    const pid_t daemon = DaemonPid();
    const std::string descriptors = "/proc/" + std::to_string(daemon) + "/fd";
    const int descriptors_before = CountEntries(descriptors);
    const long before = ResidentKibibytes(daemon);
    const int facts = tier() == "bpf" ? CountFacts() : 0;

    int walked = 0;
    for (const std::string& name : base::Split(List(Shared("")), " ")) {
        const As app(kReader);
        const unique_fd dir = OpenFd(Shared(name), O_RDONLY);
        for (std::string file : base::Split(List(dir.get()), " ")) {
            // The kernel finds a name as it is stored without the daemon.
            if (tier() == "bpf") file[0] = 'P';
            struct stat st = {};
            ASSERT_EQ(Outcome(fstatat(dir.get(), file.c_str(), &st, 0)), "ok") << file;
            if (walked++ % 100 == 0) ASSERT_EQ(ReadAt(dir.get(), file), "") << file;
        }
    }
    EXPECT_EQ(walked, files);
    const long nodes = Nodes();
    const long peak = ResidentKibibytes(daemon);
    EXPECT_GT(nodes, files / 2);
    EXPECT_TRUE(FallsTo([&] { return CountEntries(descriptors); }, descriptors_before + 4));
    if (tier() == "bpf") EXPECT_LE(CountFacts(), facts);

    if (FullSize() && getenv("SDCARDFS_EXT_GUEST") != nullptr) {
        ASSERT_EQ(Append("/proc/sys/vm/drop_caches", "2"), "ok");
    } else {
        DropEntries();
    }
    EXPECT_TRUE(FallsTo([&] { return Nodes(); }, 10)) << Nodes();
    // A small walk takes less than the threads' buffers do.
    if (FullSize()) {
        EXPECT_TRUE(FallsTo([&] { return ResidentKibibytes(daemon); }, (5 * before + peak) / 6));
    }
    printf("%d files: %ld nodes and then %ld; %ld KiB before, %ld at the peak and %ld after\n",
           walked, nodes, Nodes(), before, peak, ResidentKibibytes(daemon));
}

TEST_P(LimitsTest, MountCyclesLeakNothing) {
    PutShared("f", "data");
    Stop();
    ASSERT_EQ(Mkdir(Scratch("control")), "ok");
    ASSERT_EQ(Outcome(mount("none", Scratch("control").c_str(), "fusectl", 0, nullptr)), "ok");
    const bool has_facts = tier() == "bpf";
    const std::map<std::string, std::function<long()>> gauges = {
            {"connections", [&] { return CountEntries(Scratch("control")); }},
            {"mounts", [] { return MountsBelow("").size(); }},
            {"open files", [] { return NumberIn("/proc/sys/fs/file-nr", ""); }},
            {"facts", [&] { return has_facts ? CountFacts() : 0; }},
            {"scratch files", [&] { return CountEntries(Scratch()) + CountEntries(Lower()); }},
    };
    std::map<std::string, long> before;
    for (const auto& [name, gauge] : gauges) before[name] = gauge();

    const int cycles = FullSize() ? 200 : 3;
    for (int i = 0; i < cycles && !HasFailure(); i++) {
        ASSERT_NO_FATAL_FAILURE(Start(tier()));
        EXPECT_EQ(ReadAs(kReader, "0/Download/f"), "data");
        EXPECT_EQ(Write(Shared("g"), "more"), "ok");
        EXPECT_EQ(Stat(Shared("missing")), "ENOENT");
        ASSERT_EQ(Outcome(umount(Mounted().c_str())), "ok");
        EXPECT_EQ(ReapChildren(), 0);
    }
    for (const auto& [name, gauge] : gauges) {
        // Outside the guest, others open files too.
        if (name == "open files" && getenv("SDCARDFS_EXT_GUEST") == nullptr) continue;
        EXPECT_TRUE(FallsTo(gauge, before[name])) << name;
        printf("%s: %ld before and %ld after %d cycles\n", name.c_str(), before[name], gauge(),
               cycles);
    }
}

// The kernel must keep half a million entries for this, which takes about 1 GiB.
using NameLimitsTest = TierTest;
std::vector<Config> TiersThatKeepSpellings() {
    std::vector<Config> configs = EveryTier();
    // Where the lower tree folds case, the bpf tier needs no node for a spelling.
    configs[0].casefolded = false;
    return configs;
}
INSTANTIATE_TIERS(NameLimitsTest, FullSize() ? TiersThatKeepSpellings() : std::vector<Config>());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(NameLimitsTest);

TEST_P(NameLimitsTest, OneUidCannotTakeEveryName) {
    constexpr int kLetters = 20;
    const std::string stored(NAME_MAX, 'n');
    PutShared(stored, "data");
    PutShared("known", "data");
    PutShared("unknown", "data");
    const auto spelling = [&](int number) {
        std::string name = stored;
        for (int bit = 0; bit < kLetters; bit++) name[bit] = (number >> bit & 1) != 0 ? 'N' : 'n';
        return name;
    };
    {
        const As app(kWriter);
        const unique_fd dir = OpenFd(Shared(""), O_PATH);
        ASSERT_EQ(Read(Shared("known")), "data");
        int count = 0;
        while (count < 1 << kLetters && faccessat(dir.get(), spelling(count).c_str(), F_OK, 0) == 0)
            count++;
        printf("%d spellings\n", count);
        EXPECT_GT(count, 500000);
        EXPECT_EQ(Stat(Shared("Unknown")), "ENOMEM");
        EXPECT_EQ(Write(Shared("new"), "data"), "ENOMEM");
        EXPECT_EQ(Rename(Shared("known"), Shared("new")), "ENOMEM");
        EXPECT_EQ(Read(Shared("known")), "data");
    }
    EXPECT_EQ(Stat(LowerShared("new")), "ENOENT");
    EXPECT_EQ(ReadAs(kReader, "0/Download/unknown"), "data");
    EXPECT_EQ(ReadAs(kReader, "0/Download/" + spelling(-1)), "data");

    DropEntries();
    const As app(kWriter);
    EXPECT_TRUE(WaitUntil([&] { return Write(Shared("new"), "data") == "ok"; }));
}

using MoveLimitsTest = TierTest;
INSTANTIATE_TIERS(MoveLimitsTest, AnyTier());

TEST_P(MoveLimitsTest, ReassigningATreeHoldsOnePathAtATime) {
    constexpr int kLeaves = 400;
    const std::string own = "0/Android/data/com.example.game/";
    PutDirectory(own + "cache");
    std::string deepest = own + "tree";
    while (Lower(deepest).size() < PATH_MAX - 2 * NAME_MAX) {
        deepest += "/" + std::string(NAME_MAX, 'd');
    }
    PutDirectory(deepest);
    const unique_fd dir = OpenFd(Lower(deepest), O_PATH);
    for (int i = 0; i < kLeaves; i++) {
        ASSERT_EQ(Outcome(mkdirat(dir.get(), std::to_string(i).c_str(), 0775)), "ok");
    }

    const std::string status = "/proc/" + std::to_string(DaemonPid()) + "/status";
    const long before = NumberIn(status, "VmHWM:");
    {
        const As game(kGame);
        ASSERT_EQ(Rename(Mounted(own + "tree"), Mounted(own + "cache/tree")), "ok");
    }
    struct stat st = {};
    ASSERT_EQ(Outcome(fstatat(dir.get(), "0", &st, 0)), "ok");
    EXPECT_EQ(st.st_uid, kGame);
    const long all_paths_kib = static_cast<long>(kLeaves * deepest.size() / 1024);
    EXPECT_LT(NumberIn(status, "VmHWM:") - before, all_paths_kib / 2);
}

// Every step costs the lower tiers as much as the depth so far.
using DepthTest = TierTest;
INSTANTIATE_TIERS(DepthTest, FullSize() ? EveryTier() : AnyTier());

TEST_P(DepthTest, BeyondTheLimitIsRefused) {
    // 0/Download is two deep.
    unique_fd dir = OpenFd(LowerShared(""), O_PATH);
    for (int depth = 3; depth < kMaxDepth; depth++) {
        ASSERT_EQ(Outcome(mkdirat(dir.get(), "d", 0777)), "ok");
        dir.reset(openat(dir.get(), "d", O_PATH | O_CLOEXEC));
    }
    {
        const As app(kWriter);
        dir = OpenFd(Shared(""), O_PATH);
        for (int depth = 3; depth < kMaxDepth; depth++) {
            dir.reset(openat(dir.get(), "d", O_PATH | O_CLOEXEC));
        }
        const unique_fd file(openat(dir.get(), "f", O_RDWR | O_CREAT | O_CLOEXEC, 0664));
        EXPECT_EQ(WriteAt(file.get(), "data", 0), "ok");
        EXPECT_EQ(ReadAt(dir.get(), "f"), "data");
        EXPECT_EQ(Outcome(mkdirat(dir.get(), "d", 0775)), "ok");
        EXPECT_EQ(Outcome(mkdirat(dir.get(), "d/d", 0775)), "ENAMETOOLONG");
        EXPECT_EQ(Outcome(mknodat(dir.get(), "d/f", S_IFREG | 0664, 0)), "ENAMETOOLONG");
        EXPECT_EQ(Outcome(renameat(dir.get(), "f", dir.get(), "d/f")), "ENAMETOOLONG");
        EXPECT_EQ(Outcome(unlinkat(dir.get(), "f", 0)), "ok");
    }

    // No path is long enough to remove it from the bottom.
    dir.reset();
    Stop();
    for (int i = 0; Stat(LowerShared("d")) == "ok" && i <= kMaxDepth; i++) {
        Rename(LowerShared("d/d"), LowerShared("rest"));
        Rmdir(LowerShared("d"));
        Rename(LowerShared("rest"), LowerShared("d"));
    }
}

}  // namespace
}  // namespace android::sdcardfs::vts
