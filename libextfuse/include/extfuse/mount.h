// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <cstdint>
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
};

// A FUSE file system that is mounted in two steps, because ExtFUSE binds only between them.
// libfuse's own mount is one step. Needs Linux 5.2 and CAP_SYS_ADMIN.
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

    base::unique_fd device_;
    base::unique_fd context_;
    std::string path_;
    dev_t id_ = 0;
};

}  // namespace android::extfuse
