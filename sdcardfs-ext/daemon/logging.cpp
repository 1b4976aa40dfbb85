// SPDX-License-Identifier: Apache-2.0

#include "daemon/logging.h"

#include <syslog.h>

#include <atomic>
#include <cstdio>

#include <android-base/logging.h>

#include "daemon/platform.h"

namespace android::sdcardfs {
namespace {

std::atomic<bool> has_stderr = true;

void Log(base::LogId /*id*/, base::LogSeverity severity, const char* /*tag*/, const char* /*file*/,
         unsigned int /*line*/, const char* message) {
    if (has_stderr) fprintf(stderr, "sdcardfs-ext: %s\n", message);
    // Bionic's syslog is logcat.
    if (!has_stderr || kOnAndroid) {
        const int priority = severity == base::WARNING ? LOG_WARNING : LOG_ERR;
        syslog(severity < base::WARNING ? LOG_INFO : priority, "%s", message);
    }
}

}  // namespace

void InitLogging(char** argv) {
    openlog("sdcardfs-ext", LOG_PID, LOG_DAEMON);
    base::InitLogging(argv, Log);
}

void LogToSystem() {
    has_stderr = false;
}

}  // namespace android::sdcardfs
