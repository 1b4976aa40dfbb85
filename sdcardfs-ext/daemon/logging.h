// SPDX-License-Identifier: Apache-2.0

#pragma once

namespace android::sdcardfs {

// Sends libbase's log to standard error, and on Android to logcat as well.
void InitLogging(char** argv);

// Sends it only to logcat, or elsewhere to syslog, from now on.
void LogToSystem();

}  // namespace android::sdcardfs
