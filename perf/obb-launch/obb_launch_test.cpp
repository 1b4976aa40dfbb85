// SPDX-License-Identifier: Apache-2.0

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include <android-base/file.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <ziparchive/zip_writer.h>

#include "busy_time.h"
#include "generate.h"
#include "launch.h"
#include "loose.h"
#include "obb.h"
#include "options.h"
#include "random.h"
#include "unpack.h"

namespace android::obb_launch {
namespace {

using std::filesystem::exists;
using testing::AllOf;
using testing::HasSubstr;

// Offsets within a zip's local header and directory header.
constexpr size_t kLocalFlags = 6;
constexpr size_t kLocalMethod = 8;
constexpr size_t kLocalSizes = 18;
constexpr size_t kDirectoryVersion = 6;
constexpr size_t kDirectoryFlags = 8;
constexpr size_t kDirectoryMethod = 10;

template <typename T>
std::string ErrorOf(const base::Result<T>& result) {
    return result.ok() ? "no error" : result.error().message();
}

template <typename T>
std::string Bytes(T value) {
    return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string Contents(const std::string& path) {
    std::string text;
    EXPECT_TRUE(base::ReadFileToString(path, &text)) << path;
    return text;
}

void Write(const std::string& path, const std::string& text) {
    ASSERT_TRUE(base::WriteStringToFile(text, path)) << path;
}

void Patch(const std::string& path, size_t offset, const std::string& bytes) {
    Write(path, Contents(path).replace(offset, bytes.size(), bytes));
}

void FlipByte(const std::string& path, size_t offset) {
    Patch(path, offset, Bytes<char>(~Contents(path).at(offset)));
}

std::string Noise(size_t size) {
    Random random(size);
    std::string text(size, '\0');
    for (char& c : text) c = static_cast<char>(random.Next());
    return text;
}

// ZipWriter stops at 65,535 entries.
std::string Zip64OfEmptyFiles(uint64_t count) {
    const auto zeros = [](size_t length) { return std::string(length, '\0'); };
    std::string entries;
    std::string directory;
    for (uint64_t i = 0; i < count; i++) {
        const std::string name = std::to_string(i);
        const std::string length = Bytes<uint16_t>(name.size());
        directory +=
                "PK\1\2" + zeros(24) + length + zeros(12) + Bytes<uint32_t>(entries.size()) + name;
        entries += "PK\3\4" + zeros(22) + length + zeros(2) + name;
    }
    const std::string record = "PK\6\6" + Bytes<uint64_t>(44) + zeros(12) + Bytes(count) +
                               Bytes(count) + Bytes<uint64_t>(directory.size()) +
                               Bytes<uint64_t>(entries.size());
    const std::string locator = "PK\6\7" + zeros(4) +
                                Bytes<uint64_t>(entries.size() + directory.size()) +
                                Bytes<uint32_t>(1);
    const std::string end = "PK\5\6" + zeros(4) + Bytes(UINT32_MAX) +
                            Bytes<uint32_t>(directory.size()) + Bytes<uint32_t>(entries.size()) +
                            zeros(2);
    return entries + directory + record + locator + end;
}

struct Member {
    std::string name;
    std::string data;
    bool deflated = false;
};

class ObbTest : public testing::Test {
  protected:
    ~ObbTest() override { std::filesystem::remove_all(root_); }

    void WriteZip(const std::vector<Member>& members) {
        const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(obb_.c_str(), "wbe"), fclose);
        ASSERT_NE(file, nullptr);
        ZipWriter writer(file.get());
        for (const Member& member : members) {
            ASSERT_EQ(writer.StartEntry(member.name, member.deflated ? ZipWriter::kCompress : 0),
                      0);
            if (!member.data.empty()) {
                ASSERT_EQ(writer.WriteBytes(member.data.data(), member.data.size()), 0);
            }
            ASSERT_EQ(writer.FinishEntry(), 0);
        }
        ASSERT_EQ(writer.Finish(), 0);
    }

    std::string OpenError() { return ErrorOf(Obb::Open(obb_)); }

    TemporaryDir temporary_;
    const std::string root_ = temporary_.path;
    const std::string obb_ = root_ + "/main.obb";
    const std::string loose_ = root_ + "/loose";
};

constexpr ObbSpec kSmall = {.bytes = 2 << 20, .assets = 150, .seed = 7};

using GenerateTest = ObbTest;

TEST_F(GenerateTest, DependsOnTheSeedAlone) {
    ASSERT_RESULT_OK(Generate(obb_, kSmall));
    const std::string first = Contents(obb_);

    setenv("TZ", "EAST-9", 1);
    tzset();
    EXPECT_RESULT_OK(Generate(obb_, kSmall));
    unsetenv("TZ");
    tzset();
    EXPECT_TRUE(Contents(obb_) == first);

    ObbSpec reseeded = kSmall;
    reseeded.seed++;
    ASSERT_RESULT_OK(Generate(obb_, reseeded));
    EXPECT_FALSE(Contents(obb_) == first);
}

TEST_F(GenerateTest, IsMostlyStoredAlignedAndUnevenInSize) {
    ASSERT_RESULT_OK(Generate(obb_, kSmall));
    const auto obb = Obb::Open(obb_);
    ASSERT_RESULT_OK(obb);
    ASSERT_EQ(obb->assets.size(), kSmall.assets);

    std::vector<uint64_t> sizes;
    uint64_t bytes = 0;
    size_t deflated = 0;
    for (const Asset& asset : obb->assets) {
        sizes.push_back(asset.size);
        bytes += asset.size;
        deflated += asset.deflated;
        EXPECT_TRUE(asset.deflated || asset.offset % 4096 == 0) << asset.name;
    }
    std::sort(sizes.begin(), sizes.end());
    EXPECT_EQ(bytes, kSmall.bytes);
    EXPECT_GT(deflated, 0u);
    EXPECT_LT(deflated, sizes.size() / 2);
    EXPECT_GT(sizes.back(), 10 * sizes[sizes.size() / 2]);
}

TEST_F(GenerateTest, ReportsAPathItCannotUse) {
    EXPECT_THAT(ErrorOf(Generate(root_ + "/no/a.obb", kSmall)), HasSubstr("No such file"));
    EXPECT_THAT(ErrorOf(Generate(root_, kSmall)), HasSubstr("not a regular file"));
}

TEST(PlanStepsTest, ShufflesEveryAssetOnceOverBothPaths) {
    std::vector<size_t> order;
    std::set<ReadPath> paths;
    for (const Step& step : PlanSteps(100, 1)) {
        order.push_back(step.index);
        paths.insert(step.path);
    }
    EXPECT_EQ(paths.size(), 2u);
    EXPECT_FALSE(std::is_sorted(order.begin(), order.end()));
    std::sort(order.begin(), order.end());
    ASSERT_EQ(order.size(), 100u);
    for (size_t i = 0; i < order.size(); i++) EXPECT_EQ(order[i], i);
}

using LaunchTest = ObbTest;

TEST_F(LaunchTest, BothModesAgreeForEachSeed) {
    ASSERT_RESULT_OK(Generate(obb_, kSmall));
    ASSERT_RESULT_OK(Unpack(obb_, loose_));
    std::set<uint64_t> digests;
    for (const uint64_t seed : {0, 1, 2}) {
        const auto packed = LaunchFromObb(obb_, seed);
        const auto loose = LaunchFromLoose(loose_, seed);
        ASSERT_RESULT_OK(packed);
        ASSERT_RESULT_OK(loose);
        EXPECT_EQ(*packed, *loose);
        EXPECT_EQ(packed->assets, kSmall.assets);
        EXPECT_EQ(packed->bytes, kSmall.bytes);
        digests.insert(packed->digest);
    }
    EXPECT_EQ(digests.size(), 3u);
}

TEST_F(LaunchTest, DigestCoversNamesAndContents) {
    std::set<uint64_t> digests;
    for (const Member& member : {Member{"a", "x"}, Member{"b", "x"}, Member{"a", "y"}}) {
        WriteZip({member});
        const auto loaded = LaunchFromObb(obb_, 1);
        ASSERT_RESULT_OK(loaded);
        digests.insert(loaded->digest);
    }
    EXPECT_EQ(digests.size(), 3u);
}

TEST_F(LaunchTest, NoticesALooseTreeThatChanged) {
    WriteZip({{"a", "one"}, {"d/b", "two"}});
    ASSERT_RESULT_OK(Unpack(obb_, loose_));
    const std::string files = LooseRoot(loose_);

    std::filesystem::rename(files + "/a", files + "/c");
    EXPECT_EQ(ErrorOf(LaunchFromLoose(loose_, 1)),
              "open " + files + "/a: No such file or directory");
    std::filesystem::remove(files + "/c");
    EXPECT_THAT(ErrorOf(LaunchFromLoose(loose_, 1)), HasSubstr("lists 1 files of 3 bytes"));
}

TEST_F(LaunchTest, LoadsAnyFolderAsItsArchiveWouldBe) {
    WriteZip({{"a", "one"}, {"d/b", "two"}, {"manifest", "the game's own"}});
    ASSERT_RESULT_OK(Unpack(obb_, loose_));
    const std::string folder = LooseRoot(loose_);
    std::filesystem::create_symlink("absent", folder + "/link");

    const auto packed = LaunchFromObb(obb_, 1);
    const auto loose = LaunchFromLoose(folder, 1);
    ASSERT_RESULT_OK(packed);
    ASSERT_RESULT_OK(loose);
    EXPECT_EQ(*packed, *loose);
    EXPECT_RESULT_OK(LaunchFromLoose(folder + "/d", 1));
    std::filesystem::remove(folder + "/d/b");
    EXPECT_EQ(ErrorOf(LaunchFromLoose(folder + "/d", 1)), folder + "/d holds no files");
}

TEST_F(LaunchTest, RefusesADamagedManifest) {
    WriteZip({{"a", "one"}});
    ASSERT_RESULT_OK(Unpack(obb_, loose_));
    const std::string path = loose_ + "/manifest";
    const std::string whole = Contents(path);
    for (size_t length = 0; length < whole.size(); length++) {
        Write(path, whole.substr(0, length));
        EXPECT_THAT(ErrorOf(LaunchFromLoose(loose_, 1)), HasSubstr("manifest")) << length;
    }
}

class ReadPathTest : public ObbTest, public testing::WithParamInterface<ReadPath> {
  protected:
    // A seed with which an only asset is read by the path under test.
    static uint64_t Seed() {
        uint64_t seed = 0;
        while (PlanSteps(1, seed)[0].path != GetParam()) seed++;
        return seed;
    }

    static auto NamesThePath() {
        return testing::StartsWith(GetParam() == ReadPath::kPread ? "pread " : "mmap ");
    }
};

TEST_P(ReadPathTest, CatchesACorruptByteInAnObb) {
    for (const bool deflated : {false, true}) {
        WriteZip({{"asset", Noise(9000), deflated}});
        ASSERT_RESULT_OK(LaunchFromObb(obb_, Seed()));
        FlipByte(obb_, 5000);
        EXPECT_THAT(ErrorOf(LaunchFromObb(obb_, Seed())),
                    AllOf(NamesThePath(), HasSubstr(obb_ + ": asset asset: CRC mismatch")));
    }
}

TEST_P(ReadPathTest, CatchesACorruptByteInALooseFile) {
    WriteZip({{"asset", Noise(9000)}});
    ASSERT_RESULT_OK(Unpack(obb_, loose_));
    ASSERT_RESULT_OK(LaunchFromLoose(loose_, Seed()));
    FlipByte(LooseRoot(loose_) + "/asset", 8999);
    EXPECT_THAT(ErrorOf(LaunchFromLoose(loose_, Seed())),
                AllOf(NamesThePath(), HasSubstr("CRC mismatch")));
}

TEST_P(ReadPathTest, ReadsALargeAssetInPieces) {
    const std::string data = Noise(AssetReader::kMapWindow + 5);
    const std::string zeros(4 * AssetReader::kBufferSize, '\0');
    const std::vector<Member> members = {
            {"a", data}, {"b", zeros, true}, {"c", data.substr(0, zeros.size()), true}};
    WriteZip(members);
    const auto obb = Obb::Open(obb_);
    ASSERT_RESULT_OK(obb);
    for (size_t i = 0; i < members.size(); i++) {
        std::string seen;
        const Sink collect = [&](std::span<const uint8_t> piece) -> base::Result<void> {
            EXPECT_LT(piece.size(), members[i].data.size());
            seen.append(reinterpret_cast<const char*>(piece.data()), piece.size());
            return {};
        };
        EXPECT_RESULT_OK(AssetReader().Load(obb->file, obb->assets[i], GetParam(), collect));
        EXPECT_TRUE(seen == members[i].data) << members[i].name;
    }
}

TEST_P(ReadPathTest, DistrustsTheDirectory) {
    WriteZip({{"asset", std::string(1000, 'x'), true}});
    const auto obb = Obb::Open(obb_);
    ASSERT_RESULT_OK(obb);
    const auto error_with = [&](uint64_t Asset::* field, uint64_t value) {
        Asset asset = obb->assets[0];
        asset.*field = value;
        return ErrorOf(AssetReader().Load(obb->file, asset, GetParam()));
    };
    EXPECT_THAT(error_with(&Asset::size, 999), HasSubstr("longer than the 999 bytes"));
    EXPECT_THAT(error_with(&Asset::size, 1001), HasSubstr("has 1000 of the 1001 bytes"));
    EXPECT_THAT(error_with(&Asset::stored_size, 1 << 20), HasSubstr("past the end"));
    EXPECT_THAT(error_with(&Asset::offset, UINT64_MAX), HasSubstr("past the end"));
    Patch(obb_, obb->assets[0].offset, "\xff");
    EXPECT_THAT(error_with(&Asset::size, 1000), HasSubstr("does not inflate"));
}

INSTANTIATE_TEST_SUITE_P(Paths, ReadPathTest, testing::Values(ReadPath::kPread, ReadPath::kMmap),
                         [](const auto& info) {
                             return info.param == ReadPath::kPread ? "Pread" : "Mmap";
                         });

using OpenTest = ObbTest;

TEST_F(OpenTest, NamesAMissingOrSpecialFile) {
    EXPECT_EQ(OpenError(), "stat " + obb_ + ": No such file or directory");
    ASSERT_EQ(mkdir(obb_.c_str(), 0700), 0);
    EXPECT_EQ(OpenError(), obb_ + " is not a regular file");
}

TEST_F(OpenTest, NamesAFileThatIsNoZip) {
    for (const size_t size : {0, 3, 100000}) {
        Write(obb_, std::string(size, 'x'));
        EXPECT_EQ(OpenError(), obb_ + " is not a zip archive");
    }
}

TEST_F(OpenTest, NamesATruncatedArchive) {
    WriteZip({{"a", Noise(1000)}});
    const std::string whole = Contents(obb_);
    for (const size_t size : {size_t{10}, whole.size() / 2, whole.size() - 1}) {
        Write(obb_, whole.substr(0, size));
        EXPECT_THAT(OpenError(), HasSubstr("is truncated")) << size;
    }
}

TEST_F(OpenTest, NamesAnArchiveWithoutFiles) {
    WriteZip({});
    EXPECT_EQ(OpenError(), obb_ + " holds no files");
    WriteZip({{"folder/", ""}});
    EXPECT_EQ(OpenError(), obb_ + " holds no files");
}

TEST_F(OpenTest, NamesAnAssetThatAndroidCannotRead) {
    const auto error_with = [&](size_t local_field, size_t directory_field, uint16_t value) {
        WriteZip({{"a", "data"}});
        Patch(obb_, local_field, Bytes(value));
        Patch(obb_, Contents(obb_).find("PK\1\2") + directory_field, Bytes(value));
        return OpenError();
    };
    EXPECT_THAT(error_with(kLocalFlags, kDirectoryFlags, 1), HasSubstr("a is encrypted"));
    EXPECT_THAT(error_with(kLocalMethod, kDirectoryMethod, 12), HasSubstr("method 12"));
}

TEST_F(OpenTest, NamesZip64ThatItCannotRead) {
    WriteZip({{"a", "data"}});
    Patch(obb_, kLocalSizes, Bytes(UINT64_MAX));
    EXPECT_THAT(OpenError(), HasSubstr("zip64"));

    WriteZip({{"a", "data"}, {"b", "data"}});
    Patch(obb_, Contents(obb_).rfind("PK\3\4") + kLocalSizes, Bytes(UINT64_MAX));
    EXPECT_THAT(OpenError(), HasSubstr("libziparchive cannot read " + obb_));
    Patch(obb_, Contents(obb_).rfind("PK\1\2") + kDirectoryVersion, Bytes<uint16_t>(45));
    EXPECT_THAT(OpenError(), HasSubstr("zip64"));
}

TEST_F(OpenTest, NeverReadsPartOfAZip64Directory) {
    constexpr uint64_t kCount = 65540;
    Write(obb_, Zip64OfEmptyFiles(kCount));
    // Which of the two depends on libziparchive's version.
    if (const auto obb = Obb::Open(obb_); obb.ok()) {
        EXPECT_EQ(obb->assets.size(), kCount);
    } else {
        EXPECT_THAT(ErrorOf(obb), AllOf(HasSubstr("zip64"), HasSubstr("65540 entries")));
    }
}

using UnpackTest = ObbTest;

TEST_F(UnpackTest, KeepsOddButHarmlessEntries) {
    const std::vector<Member> assets = {
            {"manifest", "not ours"},  {"files/manifest", "nor this"},  {"empty", ""},
            {"folder/none", "", true}, {"1 2 new\nline", "text", true}, {"./..a/b..", "dots"}};
    std::vector<Member> members = assets;
    members.push_back({"folder/", ""});
    WriteZip(members);
    ASSERT_RESULT_OK(Unpack(obb_, loose_));
    for (const Member& asset : assets) {
        EXPECT_EQ(Contents(LooseRoot(loose_) + "/" + asset.name), asset.data);
    }
    const auto packed = LaunchFromObb(obb_, 1);
    const auto loose = LaunchFromLoose(loose_, 1);
    ASSERT_RESULT_OK(packed);
    ASSERT_RESULT_OK(loose);
    EXPECT_EQ(*loose, *packed);
    EXPECT_EQ(loose->assets, assets.size());
}

TEST_F(UnpackTest, RefusesNamesThatLeaveTheDirectory) {
    for (const char* name : {"../../escaped", "a/../../../escaped", "..", "a/.."}) {
        WriteZip({{name, "x"}});
        EXPECT_THAT(ErrorOf(Unpack(obb_, loose_)), HasSubstr("has .. in its name")) << name;
    }
    WriteZip({{root_ + "/escaped", "x"}});
    EXPECT_THAT(ErrorOf(Unpack(obb_, loose_)), HasSubstr("absolute name"));
    EXPECT_FALSE(exists(root_ + "/escaped"));
    EXPECT_FALSE(exists(loose_));
}

TEST_F(UnpackTest, RefusesClashingNamesAndLeavesNothing) {
    for (const char* other : {"a/b", "./a"}) {
        WriteZip({{"a", "x"}, {other, "y"}});
        EXPECT_THAT(ErrorOf(Unpack(obb_, loose_)), HasSubstr("clashes")) << other;
        EXPECT_FALSE(exists(loose_));
    }
}

TEST_F(UnpackTest, RefusesACorruptAsset) {
    WriteZip({{"a", Noise(1000)}});
    FlipByte(obb_, 500);
    EXPECT_THAT(ErrorOf(Unpack(obb_, loose_)), HasSubstr("CRC mismatch"));
    EXPECT_FALSE(exists(loose_));
}

TEST_F(UnpackTest, TakesAnEmptyDirectoryButNotAUsedOne) {
    WriteZip({{"a", "x"}});
    ASSERT_EQ(mkdir(loose_.c_str(), 0700), 0);
    ASSERT_RESULT_OK(Unpack(obb_, loose_));
    EXPECT_THAT(ErrorOf(Unpack(obb_, loose_)), HasSubstr("not empty"));
    EXPECT_EQ(Contents(LooseRoot(loose_) + "/a"), "x");
}

base::Result<Options> Parse(const std::vector<std::string>& args) {
    return ParseOptions(args);
}

TEST(OptionsTest, TakesValuesInBothForms) {
    const auto run = Parse({"run", "--loose=a=b", "--uid", "10057", "--seed=0", "--json"});
    ASSERT_RESULT_OK(run);
    EXPECT_EQ(run->command, Command::kRun);
    EXPECT_EQ(run->loose, "a=b");
    EXPECT_EQ(run->uid, 10057u);
    EXPECT_EQ(run->spec.seed, 0u);
    EXPECT_TRUE(run->json);

    const auto generate = Parse({"generate", "--obb", "a", "--size", "3072", "--assets", "9"});
    ASSERT_RESULT_OK(generate);
    EXPECT_EQ(generate->spec.bytes, uint64_t{3} << 30);
    EXPECT_EQ(generate->spec.assets, 9u);
}

TEST(OptionsTest, SaysWhatIsWrong) {
    const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
            {{}, "no command"},
            {{"walk"}, "unknown command"},
            {{"generate"}, "needs --obb"},
            {{"unpack", "--obb=a"}, "needs --obb and --loose"},
            {{"run"}, "either"},
            {{"run", "--obb=a", "--loose=b"}, "either"},
            {{"run", "--obb"}, "--obb needs a value"},
            {{"run", "--obb=a", "--size=1"}, "does not take '--size'"},
            {{"run", "--obb=a", "--json=no"}, "takes no value"},
            {{"run", "--obb=a", "--uid=-1"}, "--uid takes a number"},
            {{"run", "--obb=a", "--uid=4294967295"}, "--uid takes a number"},
            {{"generate", "--obb=a", "--assets=0"}, "from 1 to 65535"},
            {{"generate", "--obb=a", "--size=1G"}, "not '1G'"},
    };
    for (const auto& [args, message] : cases) EXPECT_THAT(ErrorOf(Parse(args)), HasSubstr(message));
}

TEST(BusyTimeTest, SumsTheCpus) {
    EXPECT_EQ(ParseBusyNs("version 16\ntimestamp 4294915143\n"
                          "cpu0 0 0 0 0 0 0 7008867894 2398964021 9761\n"
                          "domain0 3 1 2 3 4 5 6 7 8 9\n"
                          "cpu1 1 2 3 4 5 6 106 8 9\n"),
              7008868000u);
    EXPECT_EQ(ParseBusyNs(""), std::nullopt);
    EXPECT_EQ(ParseBusyNs("cpu0 1 2 3\n"), std::nullopt);
}

}  // namespace
}  // namespace android::obb_launch
