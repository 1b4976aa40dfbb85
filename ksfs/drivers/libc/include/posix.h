// SPDX-License-Identifier: GPL-2.0

// Read before every source file: what the libraries expect of POSIX and wasi-libc lacks. What is
// only declared is used only by code that the linker drops.

#pragma once

#include <sys/stat.h>
#include <sys/types.h>

// wasi-libc gives FIFOs the number of sockets.
#undef S_IFIFO
#define S_IFIFO 0010000

// A dev_t is as in fuse_attr.
#define major(device) ((device) >> 8 & 0xfff)
#define minor(device) (((device) & 0xff) | ((device) >> 12 & 0xfff00))
#define makedev(high, low) (((low) & 0xff) | (high) << 8 | ((low) & ~0xff) << 12)

static inline uid_t getuid(void) {
    return 0;
}

static inline gid_t getgid(void) {
    return 0;
}

#define geteuid getuid
#define getegid getgid
