// SPDX-License-Identifier: GPL-2.0

// For libntfs-3g's mapping of groups, which the linker drops.

#pragma once

struct group {
    gid_t gr_gid;
    char** gr_mem;
};

struct group* getgrgid(gid_t gid);
struct group* getgrnam(const char* name);
