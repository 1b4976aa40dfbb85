// SPDX-License-Identifier: Apache-2.0

// Mounts cards and USB drives with kSFS, if the product asks. patch_tree.py copies this into vold.
// It is all here, so that the change needs no line in vold's Android.bp, which is another change's.

#pragma once

#include <sys/mount.h>
#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include <android-base/file.h>
#include <android-base/logging.h>
#include <android-base/properties.h>
#include <android-base/strings.h>

namespace android::vold::ksfs {

// Whether kSFS is to mount a volume of this type, as blkid names it. If so, an exFAT volume is to
// be checked first, and a failure is final: a card must not reach the unconfined driver by failing.
inline bool Serves(const std::string& fsType,
                   const std::string& exfatChecker = "/system/bin/fsck.exfat") {
    const std::vector<std::string> drivers =
            base::Split(base::GetProperty("ro.sdcardfs_ext.ksfs", ""), ",");
    if (fsType.empty() || std::count(drivers.begin(), drivers.end(), fsType) == 0) return false;

    std::string known;
    if (!base::ReadFileToString("/proc/filesystems", &known) ||
        known.find("\tksfs\n") == std::string::npos) {
        LOG(WARNING) << "Not using kSFS for " << fsType << ": the kernel lacks it";
        return false;
    }
    if (fsType == "exfat" && access(exfatChecker.c_str(), X_OK) != 0) {
        PLOG(WARNING) << "Not using kSFS for exfat: cannot run " << exfatChecker;
        return false;
    }
    return true;
}

// With the owner, modes and flags that vold gives exFAT.
inline bool Mount(const std::string& device, const std::string& target, const std::string& fsType,
                  gid_t gid) {
    // MS_NOSYMFOLLOW. NTFS has symbolic links, and vold and the daemons use the volume with their
    // own privileges.
    constexpr unsigned long kNoSymfollow = 256;
    constexpr unsigned long kFlags =
            MS_NODEV | MS_NOSUID | MS_DIRSYNC | MS_NOATIME | MS_NOEXEC | kNoSymfollow;
    const std::string options =
            "driver=" + fsType + ",uid=0,gid=" + std::to_string(gid) + ",fmask=7,dmask=7";
    for (const unsigned long flags : {kFlags, kFlags | MS_RDONLY}) {
        if (mount(device.c_str(), target.c_str(), "ksfs", flags, options.c_str()) == 0) return true;
        PLOG(ERROR) << "kSFS failed to mount " << device << (flags & MS_RDONLY ? " read-only" : "");
    }
    return false;
}

}  // namespace android::vold::ksfs
