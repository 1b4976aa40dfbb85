// SPDX-License-Identifier: GPL-2.0

// Takes the place of the parts of wasi-libc that would import WASI, or that are slow.

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "ksfs_abi.h"

enum { NANOSECONDS = 1000000000 };

void abort(void) {
    __builtin_trap();
}

time_t time(time_t* result) {
    const time_t now = ksfs_clock() / NANOSECONDS;
    if (result) *result = now;
    return now;
}

int clock_gettime(clockid_t, struct timespec* now) {
    const int64_t clock = ksfs_clock();
    *now = (struct timespec){.tv_sec = clock / NANOSECONDS, .tv_nsec = clock % NANOSECONDS};
    return 0;
}

// Each is one instruction, which runs the kernel's function.
void* memcpy(void* to, const void* from, size_t size) {
    return __builtin_memcpy(to, from, size);
}

void* memmove(void* to, const void* from, size_t size) {
    return __builtin_memmove(to, from, size);
}

void* memset(void* to, int byte, size_t size) {
    return __builtin_memset(to, byte, size);
}
