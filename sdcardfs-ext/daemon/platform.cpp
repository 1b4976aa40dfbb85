// SPDX-License-Identifier: Apache-2.0

#include "daemon/platform.h"

#include <unistd.h>

#include <chrono>
#include <thread>

#include <android-base/file.h>
#include <android-base/logging.h>
#include <android-base/properties.h>
#include <android-base/strings.h>

#include "util/decimal.h"
#include "util/mount_info.h"

namespace android::sdcardfs {
namespace {

using namespace std::chrono_literals;

// vold gives up on us after five seconds.
constexpr auto kPatience = 3s;
constexpr uint32_t kMultiUserLayout = 3;

bool HasLayout(const char* path) {
    std::string text;
    return base::ReadFileToString(path, &text) &&
           ParseDecimal(base::Trim(text)) >= kMultiUserLayout;
}

}  // namespace

Tier TierCap(const AccelSwitch& accel) {
    const std::string& value = accel.value;
    if (value.empty() || value == "auto") return Tier::kBpf;
    for (const Tier tier : kTiers) {
        if (value == TierName(tier)) return tier;
    }
    if (value != "off") LOG(WARNING) << accel.property << " is '" << value << "'; taking it as off";
    return Tier::kNone;
}

void AwaitPrograms() {
#ifdef __ANDROID__
    // Older releases have no such property, and cannot load our programs either.
    if (base::GetIntProperty("ro.build.version.sdk", 0) >= 30 &&
        !base::WaitForProperty("bpf.progs_loaded", "1", kPatience)) {
        LOG(WARNING) << "bpfloader has not finished; going on without waiting";
    }
#endif
}

Result<void> AwaitStorageLayout(const std::string& source) {
    if (!kOnAndroid || source != "/data/media") return {};

    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (!HasLayout("/data/misc/installd/layout_version") &&
           !HasLayout("/data/.layout_version")) {
        if (std::chrono::steady_clock::now() > deadline) {
            return Error() << "installd has not written its layout_version";
        }
        std::this_thread::sleep_for(50ms);
    }
    return {};
}

std::string DefaultStateDir(const std::string& source) {
    constexpr char kOnDevices[] = "/data/misc/sdcardfs_ext";
    const bool usable = access("/data", F_OK) == 0 && !IsWithin(kOnDevices, source);
    return kOnAndroid || usable ? kOnDevices : "/var/lib/sdcardfs-ext";
}

}  // namespace android::sdcardfs
