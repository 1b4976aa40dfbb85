// SPDX-License-Identifier: GPL-2.0

#include "log.h"

#include <stdio.h>
#include <string.h>

#include "ksfs_abi.h"

void log_line_v(const char* format, va_list arguments) {
    char line[200];
    vsnprintf(line, sizeof(line), format, arguments);
    ksfs_log(line, strcspn(line, "\n"));
}

void log_line(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_line_v(format, arguments);
    va_end(arguments);
}
