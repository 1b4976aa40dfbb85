// SPDX-License-Identifier: Apache-2.0

// The system properties that limit the tier or turn the product off. platform/vold has a copy.

#pragma once

#include <string>

namespace android::sdcardfs {

// The first that is set decides: the device's own, DeviceConfig's, and the product's default.
inline constexpr const char* kAccelProperties[] = {
        "persist.sys.sdcardfs_ext.accel",
        "persist.device_config.storage_native_boot.sdcardfs_ext_accel",
        "ro.sdcardfs_ext.accel",
};

// Both are empty if none is set.
struct AccelSwitch {
    std::string property;
    std::string value;
};

AccelSwitch ReadAccelSwitch();

}  // namespace android::sdcardfs
