// SPDX-License-Identifier: Apache-2.0

// The stored grants, and the product's.

#include <android-base/logging.h>

#include "policy/policy.h"
#include "policy/text_file.h"

using namespace android::sdcardfs;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    const Packages packages = {{"com.example.game", {10057}}, {"com.example.addon", {10057}}};

    if (const auto stored = ParseUidGrants(text); stored.ok()) {
        const std::string again = FormatUidGrants(*stored);
        // A line of format 1 grows, and may then be too long.
        const auto reread = ParseUidGrants(again);
        CHECK(again.size() > kMaxLineSize || (reread.ok() && *reread == *stored));
        for (auto [uid, grant] : *stored) {
            const bool named = grant.packages.contains("com.example.game");
            const Standing standing = Review(&grant, {{"com.example.game", {"1"}}}, {}, "");
            CHECK(IsAppUid(uid) && (named || standing != Standing::kInForce));
        }
        DeriveFacts(packages, {}, *stored, {1, 2});
    }
    if (const auto product = ParseProductGrants(text); product.ok()) {
        for (const ProductGrant& grant : *product) {
            CHECK(grant.folder.empty() || grant.level <= SDCARD_GRANT_WRITE);
            CHECK_EQ(grant.folder.find('/'), std::string::npos);
        }
        DeriveFacts(packages, *product, {}, {1, 2});
    }
    return 0;
}
