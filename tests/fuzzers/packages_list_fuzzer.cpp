// SPDX-License-Identifier: Apache-2.0

#include <android-base/logging.h>

#include "policy/policy.h"
#include "policy/text_file.h"

using namespace android::sdcardfs;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    const PackagesList list = ParsePackagesList(text).value_or(PackagesList());

    std::string again;
    for (const auto& [package, entry] : list.packages) {
        const uint32_t appid = entry.appid;
        // It becomes a directory's name, and a field of the stored grants.
        CHECK(IsPlainName(package));
        CHECK_EQ(package.find_first_of("/ #\n"), std::string::npos);
        CHECK_LT(appid, uint32_t{SDCARD_AID_USER_OFFSET});
        again += package + " " + std::to_string(appid) + "\n";
    }
    const PackagesList reread = ParsePackagesList(again).value();
    CHECK(reread.packages.size() == list.packages.size() && reread.warnings.empty());
    DeriveFacts(list.packages, {}, {}, {1, 2});
    return 0;
}
