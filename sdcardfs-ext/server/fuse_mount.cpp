// SPDX-License-Identifier: Apache-2.0

#include "server/fuse_mount.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "util/mount_info.h"

namespace android::sdcardfs {

Result<std::unique_ptr<FuseMount>> FuseMount::Create(const Spec& spec) {
    std::unique_ptr<FuseMount> mount(new FuseMount(spec));
    mount->device_.reset(open("/dev/fuse", O_RDWR | O_CLOEXEC));
    if (mount->device_ < 0) return ErrnoError() << "cannot open /dev/fuse";
    TRY(mount->CreateSuperBlock());
    return mount;
}

Result<void> FuseMount::CreateSuperBlock() {
    const std::vector<std::pair<const char*, std::string>> values = {
            {"fd", std::to_string(device_.get())},
            {"rootmode", "40000"},
            {"user_id", std::to_string(spec_.uid)},
            {"group_id", std::to_string(spec_.gid)},
    };

    context_.reset(static_cast<int>(syscall(__NR_fsopen, "fuse", FSOPEN_CLOEXEC)));
    if (context_ < 0 && errno == ENOSYS) {
        // Before Linux 5.2 it is one step. There the daemon makes the checks, from the start.
        std::string data =
                spec_.default_permissions ? "allow_other,default_permissions" : "allow_other";
        for (const auto& [key, value] : values) data += std::string(",") + key + "=" + value;
        if (mount(spec_.source.c_str(), spec_.path.c_str(), "fuse",
                  MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NOATIME, data.c_str()) != 0) {
            return ErrnoError() << "cannot mount on " << spec_.path;
        }
        attached_ = true;
        return {};
    }

    const auto configure = [this](int command, const char* key, const char* value) {
        return syscall(__NR_fsconfig, context_.get(), command, key, value, 0) == 0;
    };
    bool ok = context_ >= 0 && configure(FSCONFIG_SET_STRING, "source", spec_.source.c_str()) &&
              configure(FSCONFIG_SET_FLAG, "allow_other", nullptr);
    if (spec_.default_permissions) {
        ok = ok && configure(FSCONFIG_SET_FLAG, "default_permissions", nullptr);
    }
    for (const auto& [key, value] : values) {
        ok = ok && configure(FSCONFIG_SET_STRING, key, value.c_str());
    }
    if (!ok || !configure(FSCONFIG_CMD_CREATE, nullptr, nullptr)) {
        return ErrnoError() << "cannot create a FUSE file system";
    }
    return {};
}

Result<void> FuseMount::Attach() {
    if (attached_) return {};

    const unique_fd mount(static_cast<int>(syscall(
            __NR_fsmount, context_.get(), FSMOUNT_CLOEXEC,
            MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NOATIME)));
    if (mount < 0 || syscall(__NR_move_mount, mount.get(), "", AT_FDCWD, spec_.path.c_str(),
                             MOVE_MOUNT_F_EMPTY_PATH) != 0) {
        return ErrnoError() << "cannot mount on " << spec_.path;
    }
    // It would keep the super block alive after an unmount.
    context_.reset();
    attached_ = true;
    return {};
}

void FuseMount::Detach() {
    context_.reset();
    // By force, or a thread that waits for a page under a request of ours could never exit.
    if (std::exchange(attached_, false)) Unmount(spec_.path, spec_.source, MNT_FORCE);
}

}  // namespace android::sdcardfs
