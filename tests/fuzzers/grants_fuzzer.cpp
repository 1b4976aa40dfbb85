// SPDX-License-Identifier: Apache-2.0

// The stored grants, and the product's.

#include <android-base/logging.h>

#include "policy/policy.h"

using namespace android::sdcardfs;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    const Packages packages = {{"com.example.game", 10057}, {"com.example.addon", 10057}};

    if (const auto stored = ParseUidGrants(text); stored.ok()) {
        const auto reread = ParseUidGrants(FormatUidGrants(*stored));
        CHECK(reread.ok() && *reread == *stored);
        for (const auto& [uid, grant] : StillValid(*stored, packages)) {
            CHECK(IsAppUid(uid) && grant.level == stored->at(uid).level);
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
