// SPDX-License-Identifier: Apache-2.0

#include "util/accel_switch.h"

#include <android-base/properties.h>

namespace android::sdcardfs {

AccelSwitch ReadAccelSwitch() {
    for (const char* property : kAccelProperties) {
        std::string value = base::GetProperty(property, "");
        if (!value.empty()) return {property, std::move(value)};
    }
    return {};
}

}  // namespace android::sdcardfs
