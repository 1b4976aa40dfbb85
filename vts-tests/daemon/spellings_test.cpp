// SPDX-License-Identifier: Apache-2.0

// No other spelling of a protected directory has another verdict. A casefolded file system
// ignores U+200B, and takes U+212A for k and U+017F for s. A plain one does neither.

#include <android-base/strings.h>

#include "support/fixture.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kZeroWidthSpace[] = "\u200b";
constexpr char kHome[] = "0/Android/data/com.example.karts";

// `path` with U+200B in each component in turn, and with the two odd letters.
std::vector<std::string> UnicodeSpellings(const std::string& path) {
    std::vector<std::string> spellings;
    const std::vector<std::string> components = base::Split(path, "/");
    for (size_t i = 0; i < components.size(); i++) {
        std::vector<std::string> changed = components;
        changed[i].insert(1, kZeroWidthSpace);
        spellings.push_back(base::Join(changed, '/'));
    }
    spellings.push_back(base::StringReplace(path, "k", "\u212a", true));
    spellings.push_back(base::StringReplace(path, "s", "\u017f", true));
    return spellings;
}

class SpellingsTest : public TierTest {
  protected:
    void Prepare() override { Install("com.example.karts", kGame); }

    void ExpectRefused(uid_t uid, const std::string& dir, const std::string& error) const {
        SCOPED_TRACE(dir);
        const As other(uid);
        EXPECT_EQ(Stat(Mounted(dir)), error);
        EXPECT_EQ(List(Mounted(dir)), error);
        EXPECT_EQ(Read(Mounted(dir + "/f")), error);
        EXPECT_EQ(Write(Mounted(dir + "/new"), ""), error);
    }
};
INSTANTIATE_TIERS(SpellingsTest, EveryTierAndLower());

TEST_P(SpellingsTest, CaseChangesNoVerdict) {
    Put(std::string(kHome) + "/f", "secret");
    for (const std::string dir :
         {"0/ANDROID/data/com.example.karts", "0/Android/DATA/com.example.karts",
          "0/android/Data/COM.Example.KARTS"}) {
        ExpectRefused(kInstaller, dir, "ENOENT");
        EXPECT_EQ(ReadAs(kGame, dir + "/f"), "secret") << dir;
        ExpectRefused(kInstaller, dir, "ENOENT");
    }
    const As writer(kWriter);
    EXPECT_EQ(List(Mounted("0/ANDROID/DATA")), "EACCES");
    EXPECT_EQ(Rename(Mounted("0/ANDROID"), Mounted("0/Moved")), "EACCES");
    EXPECT_EQ(Rename(Mounted("0/Android"), Mounted("0/android")), "EACCES");
}

TEST_P(SpellingsTest, UnicodeFoldsChangeNoVerdict) {
    Put(std::string(kHome) + "/f", "secret");
    for (const std::string& dir : UnicodeSpellings(kHome)) {
        ExpectRefused(kInstaller, dir, "ENOENT");
        EXPECT_EQ(ReadAs(kGame, dir + "/f") == "secret", GetParam().casefolded) << dir;
        ExpectRefused(kInstaller, dir, "ENOENT");
    }
    const As writer(kWriter);
    // On a plain tree these are other names, which do not exist.
    const std::string error = GetParam().casefolded ? "EACCES" : "ENOENT";
    EXPECT_EQ(List(Mounted("0/Android/da\u200bta")), error);
    EXPECT_EQ(Rename(Mounted("0/And\u200broid"), Mounted("0/Moved")), error);
}

// Whoever writes to the lower tree can make these, and a listing caches them by their stored names.
TEST_P(SpellingsTest, DirectoryStoredUnderAnAliasIsProtectedToo) {
    const std::string alias = "0/And\u200broid/da\u200bta/com.example.\u212aarts";
    Put(alias + "/f", "secret");
    EXPECT_EQ(List(Mounted("0/And\u200broid")), "da\u200bta");
    EXPECT_EQ(List(Mounted("0/And\u200broid/da\u200bta")), "com.example.\u212aarts");
    EXPECT_EQ(ReadAs(kGame, alias + "/f"), "secret");
    ExpectRefused(kInstaller, alias, "ENOENT");
    ExpectRefused(kInstaller, kHome, "ENOENT");
}

// It would capture the directory on a casefolded tree, and be free storage on a plain one.
TEST_P(SpellingsTest, ProtectedDirectoryCannotBeMadeUnderAnAlias) {
    const As app(kGame);
    std::string path = Mounted("0");
    for (const std::string name : {"Android", "data", "com.example.karts"}) {
        for (const std::string& alias : {name + ".", kZeroWidthSpace + name}) {
            EXPECT_EQ(Mkdir(path + "/" + alias), "EINVAL") << alias;
        }
        path += "/" + name;
        ASSERT_EQ(Mkdir(path), "ok");
    }
    const std::string alias = Mounted("0/Android/data/com.example.\u212aarts.");
    ASSERT_EQ(Mkdir(path + "/dir"), "ok");
    EXPECT_EQ(Rename(path + "/dir", alias), "EINVAL");

    const As other(kWriter);
    EXPECT_EQ(Mkdir(alias), "ENOENT");
    const As root(kRoot);
    EXPECT_EQ(List(Lower("0/Android/data")), "com.example.karts");
}

TEST_P(SpellingsTest, SimilarNameIsNotTheCallersOwn) {
    // These begin as the name of the caller's own package does.
    for (const std::string name : {"com.example.other2", "com.example.other.x", "com.example"}) {
        Put("0/Android/obb/" + name + "/f", "secret");
        ExpectRefused(kOther, "0/Android/obb/" + name, "ENOENT");
    }
    Put("10/Download/f", "secret");
    for (const std::string user : {"010", "1\u200b0", "\u200b10", "4294967306"}) {
        ExpectRefused(kManager, user + "/Download", "EACCES");
    }
}

TEST_P(SpellingsTest, EmojiAndAccentedNamesWork) {
    PutDirectory("0/Android");
    const As writer(kWriter);
    // With a variation selector, with a joiner, and with a combining accent.
    for (const std::string name : {"\u2764\ufe0f", "\U0001f469\u200d\U0001f4bb", "cafe\u0301"}) {
        const std::string dir = Mounted("0/" + name);
        ASSERT_EQ(Mkdir(dir), "ok") << name;
        EXPECT_EQ(Write(dir + "/" + name, "data"), "ok") << name;
        EXPECT_EQ(List(dir), name);
        EXPECT_EQ(Rename(dir, Shared(name)), "ok") << name;
        EXPECT_EQ(Read(Shared(name + "/" + name)), "data") << name;
    }
}

}  // namespace
}  // namespace android::sdcardfs::vts
