// SPDX-License-Identifier: Apache-2.0

// Runs sdcardfs-ext over the folders of a volume that the product lists. patch_tree.py copies this
// into vold, so it keeps to C++17 and libbase, which Android 11 has.

#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>

namespace android::vold {

class SdcardfsExt {
  public:
    struct Volume {
        std::string path;          // As apps see it: /storage/LABEL.
        std::string internalPath;  // The lower file system.
        uid_t userId;
        bool emulated;  // It has a directory for each user.
    };

    // Only tests change these.
    struct Config {
        std::string daemon = "/system_ext/bin/sdcardfs-ext";
        std::string etcDir = "/system_ext/etc/sdcardfs_ext";
        std::string mntDir = "/mnt";
        // vold holds its lock meanwhile. The daemon may spend 3 s waiting for the BPF programs.
        std::chrono::milliseconds startLimit = std::chrono::seconds(8);
        std::chrono::milliseconds stopLimit = std::chrono::seconds(2);
    };

    explicit SdcardfsExt(const Volume& volume);
    SdcardfsExt(const Volume& volume, Config config);

    // Call once MediaProvider serves the volume. Returns whether the folders are now covered; if
    // not, the stock mount is as it was.
    bool start() const;

    // Call before the volume is unmounted. killUsers gets the path that apps use, and must end the
    // processes with files open below it: once the covers are detached nothing can find those, and
    // they would keep the lower file system busy.
    void stop(const std::function<void(const std::string&)>& killUsers) const;

  private:
    bool isServedByMediaProvider() const;
    bool prepareMountPoint() const;
    bool runDaemon() const;
    void tearDown() const;

    Config mConfig;
    std::string mInternalPath;
    std::string mLabel;
    std::string mUser;
    std::string mUserSuffix;  // From the volume's root to the user's.
    std::string mCoversFile;
    std::string mFusePath;
    std::string mMountPoint;
};

}  // namespace android::vold
