// SPDX-License-Identifier: GPL-2.0

// For libntfs-3g's mapping of users, which the linker drops.

#pragma once

struct passwd {
    char* pw_name;
    uid_t pw_uid;
    gid_t pw_gid;
};

struct passwd* getpwnam(const char* name);
struct passwd* getpwuid(uid_t uid);
