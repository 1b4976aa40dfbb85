// SPDX-License-Identifier: GPL-2.0

#pragma once

#include <stdarg.h>

__attribute__((format(printf, 1, 2))) void log_line(const char* format, ...);
__attribute__((format(printf, 1, 0))) void log_line_v(const char* format, va_list arguments);
