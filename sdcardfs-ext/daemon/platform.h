// SPDX-License-Identifier: Apache-2.0

// What differs between Android and an ordinary Linux host.

#pragma once

#include <string>

#include "tiers/tier.h"
#include "util/accel_switch.h"
#include "util/errno_or.h"

namespace android::sdcardfs {

#ifdef __ANDROID__
inline constexpr bool kOnAndroid = true;
#else
inline constexpr bool kOnAndroid = false;
#endif

// installd makes a directory here with each app's data, and removes it with that. SELinux keeps
// the daemon from the data itself.
inline constexpr const char* kInstallationsDir = kOnAndroid ? "/data/misc/profiles/ref" : "";

// The best tier that the switch allows. With "off", vold does not start a per-uid
// mount; a daemon that still runs, to serve the views, takes the none tier.
Tier TierCap(const AccelSwitch& accel);

// On Android, waits a bounded time for bpfloader to finish.
void AwaitPrograms();

// On Android, waits a bounded time for installd to have moved /data/media into its present layout.
Result<void> AwaitStorageLayout(const std::string& source);

// Outside `source`, if there is a choice.
std::string DefaultStateDir(const std::string& source);

}  // namespace android::sdcardfs
