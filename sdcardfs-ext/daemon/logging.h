// SPDX-License-Identifier: Apache-2.0

#pragma once

namespace android::sdcardfs {

// Sends libbase's log to standard error. It goes to logcat as well on Android, and elsewhere to
// syslog once standard error is /dev/null.
void InitLogging(char** argv);

}  // namespace android::sdcardfs
