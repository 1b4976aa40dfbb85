// SPDX-License-Identifier: Apache-2.0

// The command line, the covers file and the system property.

#include <android-base/properties.h>
#include <android-base/strings.h>
#include <gtest/gtest.h>

#include "daemon/cover_list.h"
#include "daemon/options.h"
#include "daemon/platform.h"
#include "testing/scratch.h"

namespace android::sdcardfs {
namespace {

Result<Options> Parse(const std::string& line) {
    return ParseOptions(base::Split("sdcardfs-ext " + line, " "));
}

TEST(OptionsTest, TakesVoldsCommandLine) {
    const auto options = Parse("-u 1023 -g 1015 -m -w -G -i /data/media emulated");
    ASSERT_TRUE(options.ok()) << options.error();
    EXPECT_EQ(options->uid, 1023U);
    EXPECT_EQ(options->gid, 1015U);
    EXPECT_EQ(options->view_flags, SDCARD_MULTI_USER | SDCARD_FULL_WRITE | SDCARD_DEFAULT_NORMAL);
    EXPECT_EQ(options->source, "/data/media");
    EXPECT_EQ(options->label, "emulated");
    EXPECT_FALSE(options->per_uid());
    EXPECT_TRUE(options->shares_obb());
}

TEST(OptionsTest, APerUidMountSharesNoObb) {
    const auto options = Parse("-u 1 -g 1 -m /s l --mount /m --accel=none --default-grant=read");
    ASSERT_TRUE(options.ok()) << options.error();
    EXPECT_EQ(options->mount_point, "/m");
    EXPECT_EQ(options->tier, Tier::kNone);
    EXPECT_EQ(options->default_grant, SDCARD_GRANT_READ);
    EXPECT_FALSE(options->shares_obb());
}

TEST(OptionsTest, NamesEachMistake) {
    const std::pair<const char*, const char*> kCases[] = {
            {"-g 1 /s l", "-u and -g are required"},
            {"-u 0 -g 1 /s l", "-u needs a number from 1 to 4294967294, not '0'"},
            {"-u 1 -g 0x10 /s l", "-g needs a number from 1 to 4294967294, not '0x10'"},
            {"-u 1 -g 1 -U -1 /s l", "-U needs a number from 0 to 42949, not '-1'"},
            {"-u 1 -g 1 -P /s l", "unknown option -P"},
            {"-u 1 -g 1 --fast /s l", "unknown option --fast"},
            {"-u 1 -g 1 /s l --mount", "--mount needs a value"},
            {"-u 1 -g 1 --mount= /s l", "--mount needs a path"},
            {"-u 1 -g 1 /s", "SOURCE and LABEL are required"},
            {"-u 1 -g 1 /s l x", "unexpected argument 'x'"},
            {"-u 1 -g 1 /s ../l", "LABEL must be a file name, not '../l'"},
            {"-u 1 -g 1 --accel=on /s l",
             "--accel: 'on' is not one of auto, bpf, passthrough and none"},
            {"-u 1 -g 1 --covers=c /s l", "--covers and --cover-root go together"},
            {"-u 1 -g 1 --covers=c --cover-root=r /s l", "--covers needs --mount"},
    };
    for (const auto& [line, message] : kCases) EXPECT_EQ(ErrorOf(Parse(line)), message);
}

TEST(CoversTest, ReadsFolders) {
    const std::vector<std::string> expected = {"Android/obb", "My Games"};
    EXPECT_EQ(ParseCovers("# games\r\nAndroid/obb/\r\nMy Games # loose\r\n").value(), expected);
    EXPECT_EQ(ParseCovers(".").value(), std::vector<std::string>{"."});
}

TEST(CoversTest, NamesTheLineOfAMistake) {
    const std::pair<const char*, const char*> kCases[] = {
            {"Games\ndcim/Camera", "line 2: 'dcim/Camera' would take DCIM out of scoped storage"},
            {"Android", "line 1: 'Android' would take Android/media out of scoped storage"},
            {"Games\ngames/roms", "line 2: 'games/roms' overlaps 'Games'"},
            {".\nGames", "line 2: 'Games' overlaps '.'"},
            {"/Games", "line 1: '/Games' is not a plain path below a user's storage"},
            {"a/../DCIM", "line 1: 'a/../DCIM' is not a plain path below a user's storage"},
    };
    for (const auto& [text, message] : kCases) EXPECT_EQ(ErrorOf(ParseCovers(text)), message);
}

TEST(FolderNameTest, ASlipInEitherFileIsAnErrorWithItsLineAndCause) {
    const std::pair<std::string, const char*> kCases[] = {
            {"\"Games\"", "quotes"},
            {"'Games'", "quotes"},
            {"\u201cGames\u201d", "quotes"},
            {"Games*", "wildcards"},
            {"Roms\\PSP", "separated by /"},
            {";old", "comment"},
            {"Games ;old", "comment"},
            {"Games#old", "comment"},
            {"Games\u00a0", "U+00A0"},
            {"My\u00a0Games", "U+00A0"},
            {"Ga\u200bmes", "U+200B"},
            {"Games\x1a", "U+001A"},
            {"Spi\xe9le", "UTF-8"},
            {"Games,", "one folder"},
            {"- Games", "one folder"},
            {"[covers]", "one folder"},
            {"cover=Games", "one folder"},
            {"$GAMES", "expanded"},
            {"Games.", "dot"},
    };
    for (const auto& [folder, cause] : kCases) {
        for (const std::string& error : {ErrorOf(ParseCovers("\n" + folder)),
                                         ErrorOf(ParseProductGrants("\ncom.a read " + folder))}) {
            EXPECT_TRUE(error.starts_with("line 2: ") && error.find(cause) != std::string::npos)
                    << folder << ": " << error;
        }
    }
    for (const char* folder :
         {"Games/*", "~/Games", "sdcard/Games", "storage/emulated/0/Games", "Games /PSP"}) {
        EXPECT_FALSE(ParseCovers(folder).ok()) << folder;
    }
    EXPECT_EQ(ErrorOf(ParseProductGrants("10057 write")),
              "line 1: '10057' is a uid; name its package, or use sdcardctl grant");
}

TEST(FolderNameTest, RealNamesPass) {
    for (const char* folder : {"Tom's Games (old), v1.2", ".hidden/a-b_c", "ROMs [EU]",
                               "\u30b2\u30fc\u30e0\u3000\u96c6", "\u2764\ufe0f"}) {
        EXPECT_EQ(ErrorOf(ParseCovers(folder)), "no error");
    }
}

TEST(PropertyTest, CapsTheTier) {
    EXPECT_EQ(TierCap({"the property", ""}), Tier::kBpf);
    EXPECT_EQ(TierCap({"the property", "passthrough"}), Tier::kPassthrough);
    EXPECT_EQ(TierCap({"the property", "off"}), Tier::kNone);
    EXPECT_EQ(TierCap({"the property", "a mistake"}), Tier::kNone);
}

// On a device this would change the real ones.
#ifndef __ANDROID__
TEST(PropertyTest, TheDevicesOwnOverridesTheRemoteOneWhichOverridesTheDefault) {
    const std::pair<const char*, const char*> kRising[] = {
            {"ro.sdcardfs_ext.accel", "off"},
            {"persist.device_config.storage_native_boot.sdcardfs_ext_accel", "bpf"},
            {"persist.sys.sdcardfs_ext.accel", "none"},
    };
    for (const auto& [property, value] : kRising) {
        base::SetProperty(property, value);
        EXPECT_EQ(ReadAccelSwitch().property, property);
        EXPECT_EQ(ReadAccelSwitch().value, value);
    }
}
#endif

}  // namespace
}  // namespace android::sdcardfs
