// SPDX-License-Identifier: Apache-2.0

#include "daemon/logging.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <syslog.h>
#include <unistd.h>

#include <cstdio>

#include <android-base/logging.h>

#include "daemon/platform.h"

namespace android::sdcardfs {
namespace {

bool HasStandardError() {
    struct stat st = {};
    return fstat(STDERR_FILENO, &st) == 0 && !(S_ISCHR(st.st_mode) && st.st_rdev == makedev(1, 3));
}

void Log(base::LogId /*id*/, base::LogSeverity severity, const char* /*tag*/, const char* /*file*/,
         unsigned int /*line*/, const char* message) {
    const bool has_stderr = HasStandardError();
    if (has_stderr) fprintf(stderr, "sdcardfs-ext: %s\n", message);
    // Bionic's syslog is logcat.
    if (!has_stderr || kOnAndroid) {
        const int priority = severity == base::WARNING ? LOG_WARNING : LOG_ERR;
        openlog("sdcardfs-ext", LOG_PID, LOG_DAEMON);
        syslog(severity < base::WARNING ? LOG_INFO : priority, "%s", message);
        // Serving processes share the descriptor table, and CloseLeftovers() could close a socket
        // that stayed open.
        closelog();
    }
}

}  // namespace

void InitLogging(char** argv) {
    base::InitLogging(argv, Log);
}

}  // namespace android::sdcardfs
