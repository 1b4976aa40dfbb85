// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>

#include <android-base/result.h>
#include <android-base/unique_fd.h>

namespace android::extfuse {

struct MountOptions {
    // What the mount table shows as the source, and after "fuse." in the type. Either may be empty.
    std::string source;
    std::string subtype;
    // The mount's nominal owner. Every uid may use it.
    uid_t uid = 0;
    gid_t gid = 0;
    // The kernel checks callers against owners and modes.
    bool default_permissions = false;

    // Linux before 5.2 has no fsopen(), and no ExtFUSE. If this is set, Create() falls back to
    // mount(2) at this absolute path with these MS_* flags, and Attach() has nothing left to do.
    std::string fallback_path = {};
    unsigned long fallback_flags = 0;

    // Tells Detach() whether this file system is still the one at a path. By default it compares
    // st_dev, which proves nothing once the connection has ended, and so leaves an aborted mount
    // in place. If this is set, the path for Attach() must be absolute and free of symbolic links.
    std::function<bool(const std::string& path)> is_mounted_at = {};
};

// A FUSE file system that is mounted in two steps, because ExtFUSE binds only between them.
// libfuse's own mount is one step. Needs CAP_SYS_ADMIN, and Linux 5.2 or a fallback_path.
class Mount {
  public:
    // Makes the super block, which nobody can reach yet. FUSE_INIT is then waiting on device().
    static base::Result<Mount> Create(const MountOptions& options);

    base::borrowed_fd device() const { return device_; }

    // Puts the file system at `path`. `attributes` are MOUNT_ATTR_*. It stays there after this
    // object has gone.
    base::Result<void> Attach(const std::string& path, uint32_t attributes = 0);

    // Aborts the connection and unmounts, unless `path` leads to another file system by now.
    void Detach();

  private:
    Mount() = default;

    bool IsStillAt(const std::string& path) const;

    std::function<bool(const std::string&)> is_mounted_at_;
    base::unique_fd device_;
    base::unique_fd context_;
    // Empty unless attached.
    std::string path_;
    dev_t id_ = 0;
};

}  // namespace android::extfuse
