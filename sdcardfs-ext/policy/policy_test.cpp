// SPDX-License-Identifier: Apache-2.0

#include "policy/policy.h"

#include <gtest/gtest.h>

#include "policy/explanation.h"

namespace android::sdcardfs {
namespace {

constexpr HashKey kKey = {0x0706050403020100, 0x0f0e0d0c0b0a0908};
constexpr uid_t kGame = 10057;

Tag TagOf(std::initializer_list<std::string_view> path) {
    Tag tag = sdcard_tag(SDCARD_ZONE_ROOT, 0, 0);
    for (const std::string_view name : path) tag = TagBySpelling(tag, name, kKey);
    return tag;
}

sdcard_zone ZoneOf(std::initializer_list<std::string_view> path) {
    const Tag tag = TagOf(path);
    return sdcard_zone_of(&tag);
}

// The vectors are those of the SipHash paper: the key is 0, 1, 2..., and so is the message.
TEST(NamesTest, HashIsSipHash24) {
    const auto hash = [](char length) {
        std::string message;
        for (char byte = 0; byte < length; byte++) message += byte;
        return HashName(message, kKey, false);
    };
    EXPECT_EQ(hash(0), 0x726fdb47dd0e0e31U);
    EXPECT_EQ(hash(8), 0x93f5f5799a932462U);
    EXPECT_EQ(hash(15), 0xa129ca6149be45e5U);
}

TEST(NamesTest, FoldsOnlyAsciiLetters) {
    for (int byte = 0; byte < 256; byte++) {
        const int folded = byte >= 'A' && byte <= 'Z' ? byte + 32 : byte;
        EXPECT_EQ(sdcard_fold(SDCARD_EACH_BYTE(byte)), SDCARD_EACH_BYTE(folded)) << byte;
    }
}

TEST(NamesTest, EveryByteOfTheLongestNameCounts) {
    const std::string name(255, 'a');
    EXPECT_TRUE(IsPlainName(name));
    for (size_t i = 0; i < name.size(); i++) {
        std::string other = name;
        other[i] = '\xc3';
        EXPECT_FALSE(IsPlainName(other)) << i;
        EXPECT_NE(HashName(other, kKey, true), HashName(name, kKey, true)) << i;
    }
}

TEST(NamesTest, KnowsTheAliasesOfFatAndUnicode) {
    for (const char* name : {"Android.", "Android ", "COMEXA~1", "Andro\u200bid"}) {
        EXPECT_FALSE(IsPlainName(name)) << name;
    }
    EXPECT_EQ(WithoutAliases("Andro\u200bid. "), "Android");
    EXPECT_EQ(WithoutAliases("com.\u212aart.\u017f\ufb01"), "com.kart.sfi");
    EXPECT_EQ(WithoutAliases("M\u00fasica\xff"), "M\u00fasica\xff");
}

TEST(TagTest, OnlyCanonicalNumbersAreUsers) {
    const Tag user = TagOf({"10"});
    EXPECT_EQ(sdcard_user_of(&user), 10U);
    for (const char* name : {"00", "010", "1a", "-1", "obb", "123456"}) {
        EXPECT_EQ(ZoneOf({name}), SDCARD_ZONE_SYSTEM) << name;
    }
}

TEST(TagTest, SpecialNamesCountOnlyInTheirPlace) {
    EXPECT_EQ(ZoneOf({"0", "ANDROID", "Obb", "a", "b"}), SDCARD_ZONE_OBB_PACKAGE);
    EXPECT_EQ(ZoneOf({"0", "DCIM", "Android", "data", "a"}), SDCARD_ZONE_SHARED);
    EXPECT_EQ(ZoneOf({"0", "Androids", "data"}), SDCARD_ZONE_SHARED);
    EXPECT_EQ(ZoneOf({"0", ".Android_Secure"}), SDCARD_ZONE_RESERVED);
    EXPECT_EQ(ZoneOf({"0", ".android_securx"}), SDCARD_ZONE_SHARED);
}

// The gate judges a file by its own tag alone, which is sound only if this holds.
void ExpectHiddenBelow(const Policy& policy, uid_t uid, const Tag& dir, int depth) {
    const int dir_error = ErrnoOf(policy.Judge({uid, kNoGroup}, dir, SDCARD_NEED_SEE), 0);
    for (const char* name :
         {"0", "10", "Android", "data", "obb", "media", ".nomedia", "game", "x"}) {
        const Tag child = TagBySpelling(dir, name, kKey);
        for (int need = SDCARD_NEED_SEE; dir_error != 0 && need <= SDCARD_NEED_RELINK; need++) {
            const sdcard_rule rule = policy.Judge({uid, kNoGroup}, child, sdcard_need(need));
            ASSERT_EQ(ErrnoOf(rule, 0), dir_error) << uid << " " << child.kind << " " << need;
        }
        if (depth > 0 && (dir.flags & EXTFUSE_TAG_INHERIT) == 0) {
            ExpectHiddenBelow(policy, uid, child, depth - 1);
        }
    }
}

TEST(PolicyTest, NothingShowsBelowAHiddenDirectory) {
    for (int grant = SDCARD_GRANT_NONE; grant <= SDCARD_GRANT_FULL; grant++) {
        Policy policy(1023, sdcard_grant(grant), kKey);
        policy.SetFacts(DeriveFacts({{"game", {kGame}}}, {}, {}, kKey));
        for (const uid_t uid : {2000U, kGame, kGame + 1, 1'010'057U, 20057U, 99000U}) {
            ExpectHiddenBelow(policy, uid, TagOf({}), 5);
        }
    }
}

TEST(PolicyTest, PackagesThatDifferInCaseGetNoDirectory) {
    Policy policy(1023, SDCARD_GRANT_NONE, kKey);
    policy.SetFacts(DeriveFacts({{"com.a", {10001}}, {"com.A", {10002}}}, {}, {}, kKey));
    for (const uid_t uid : {10001, 10002}) {
        EXPECT_EQ(policy.Judge({uid, kNoGroup}, TagOf({"0", "Android", "data", "com.a"}),
                               SDCARD_NEED_SEE),
                  SDCARD_DENY_OTHER_PACKAGE);
    }
}

TEST(PolicyTest, AUidsGrantOverridesTheProductsWhichOverridesTheDefault) {
    Policy policy(1023, SDCARD_GRANT_READ, kKey);
    const Packages packages = {{"game", {kGame}}};
    const std::vector<ProductGrant> product = {{"game", SDCARD_GRANT_NONE, ""},
                                               {"game", SDCARD_GRANT_WRITE, "Roms"}};
    policy.SetFacts(DeriveFacts(packages, product, {}, kKey));
    EXPECT_EQ(policy.GrantOf(kGame + 1, TagOf({"0", "DCIM"})), SDCARD_GRANT_READ);
    EXPECT_EQ(policy.GrantOf(kGame, TagOf({"0", "DCIM"})), SDCARD_GRANT_NONE);
    EXPECT_EQ(policy.GrantOf(kGame, TagOf({"0", "ROMS", "a"})), SDCARD_GRANT_WRITE);

    policy.SetFacts(DeriveFacts(packages, product, {{kGame, {SDCARD_GRANT_NONE, {}}}}, kKey));
    EXPECT_EQ(policy.GrantOf(kGame, TagOf({"0", "Roms"})), SDCARD_GRANT_NONE);
    EXPECT_EQ(policy.GrantOf(1'000'000 + kGame, TagOf({"10", "Roms"})), SDCARD_GRANT_WRITE);
}

TEST(PolicyTest, UpdatesHoldOnlyWhatChanged) {
    Policy policy(1023, SDCARD_GRANT_NONE, kKey);
    policy.SetFacts(DeriveFacts({{"kept", {10001}}, {"gone", {10002}}}, {}, {}, kKey));
    const auto updates = policy.SetFacts(DeriveFacts({{"kept", {10001}}}, {}, {}, kKey));
    ASSERT_EQ(updates.size(), 1U);
    EXPECT_EQ(updates[0].fact.name, HashName("gone", kKey, true));
    EXPECT_EQ(updates[0].value, 0U);
}

TEST(PolicyTest, ExplainsEachVerdict) {
    const Policy policy(1023, SDCARD_GRANT_READ, kKey);
    const Json::Value explanation = Explain(policy, kGame, TagOf({"0", "DCIM"}));
    EXPECT_EQ(explanation["place"].asString(), "shared storage of user 0");
    EXPECT_EQ(explanation["verdicts"]["read"]["rule"].asString(), "grant");
    EXPECT_EQ(explanation["verdicts"]["write"]["rule"].asString(), "no-grant");
    EXPECT_EQ(explanation["verdicts"]["write"]["error"].asString(), "EACCES");
}

TEST(PolicyTest, ViewsFollowSdcardsFlags) {
    const Policy policy(1023, SDCARD_GRANT_NONE, kKey);
    const auto shown = [&](sdcard_view view, uint8_t flags, const Tag& tag) {
        return policy.OwnerOf(policy.ConfigFor(view, flags), tag, 0775);
    };
    const Tag dcim = TagOf({"10", "DCIM"});
    EXPECT_EQ(shown(SDCARD_VIEW_WRITE, SDCARD_FULL_WRITE, dcim).mode, 0770U);
    EXPECT_EQ(shown(SDCARD_VIEW_WRITE, SDCARD_MULTI_USER, dcim).mode, 0750U);
    EXPECT_EQ(shown(SDCARD_VIEW_WRITE, 0, dcim).mode, 0755U);
    EXPECT_EQ(shown(SDCARD_VIEW_READ, 0, dcim).mode, 0755U);
    EXPECT_EQ(shown(SDCARD_VIEW_READ, 0, TagOf({"10", "Android", "note"})).mode, 0750U);
    EXPECT_EQ(shown(SDCARD_VIEW_FULL, 0, dcim).mode, 0770U);
    EXPECT_EQ(shown(SDCARD_VIEW_READ, SDCARD_MULTI_USER, TagOf({})).mode, 0711U);
    EXPECT_EQ(shown(SDCARD_VIEW_DEFAULT, 0, dcim).gid, 1015U);
    EXPECT_EQ(shown(SDCARD_VIEW_DEFAULT, SDCARD_DEFAULT_NORMAL, dcim).gid, 1'001'015U);
}

}  // namespace
}  // namespace android::sdcardfs
