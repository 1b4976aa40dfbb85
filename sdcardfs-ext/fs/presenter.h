// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/stat.h>

#include "policy/policy.h"

namespace android::sdcardfs {

// Turns a lower file's attributes into those that this mount shows. Any thread may call.
struct Presenter {
    bool is_view() const { return config.view != SDCARD_PER_UID; }

    struct stat Present(struct stat st, const Tag& tag) const {
        if (is_view()) {
            const sdcard_owner owner = policy.OwnerOf(config, tag, st.st_mode);
            st.st_uid = owner.uid;
            st.st_gid = owner.gid;
            st.st_mode = (st.st_mode & S_IFMT) | owner.mode;
        } else if (sdcard_hides_links(&tag)) {
            st.st_nlink = 1;
        }
        return st;
    }

    const Policy& policy;
    const sdcard_config config;
};

}  // namespace android::sdcardfs
