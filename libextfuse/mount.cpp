// SPDX-License-Identifier: Apache-2.0

#include <extfuse/mount.h>

#include <fcntl.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <optional>
#include <utility>

#include <android-base/file.h>

namespace android::extfuse {
namespace {

using base::ErrnoError;

// Asks for no attribute, so that FUSE sends no request, which nobody may be there to answer.
std::optional<dev_t> FileSystemAt(int dir_fd, const char* path) {
    struct statx st = {};
    if (syscall(__NR_statx, dir_fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &st) != 0) {
        return {};
    }
    return makedev(st.stx_dev_major, st.stx_dev_minor);
}

}  // namespace

base::Result<Mount> Mount::Create(const MountOptions& options) {
    Mount mount;
    mount.device_.reset(open("/dev/fuse", O_RDWR | O_CLOEXEC));
    if (mount.device_ < 0) return ErrnoError() << "cannot open /dev/fuse";
    mount.context_.reset(static_cast<int>(syscall(__NR_fsopen, "fuse", FSOPEN_CLOEXEC)));

    const auto configure = [&mount](int command, const char* key, const char* value) {
        return syscall(__NR_fsconfig, mount.context_.get(), command, key, value, 0) == 0;
    };
    const std::pair<const char*, std::string> values[] = {
            {"source", options.source},
            {"subtype", options.subtype},
            {"fd", std::to_string(mount.device_.get())},
            {"rootmode", "40000"},
            {"user_id", std::to_string(options.uid)},
            {"group_id", std::to_string(options.gid)},
    };
    bool ok = mount.context_ >= 0 && configure(FSCONFIG_SET_FLAG, "allow_other", nullptr);
    if (options.default_permissions) {
        ok = ok && configure(FSCONFIG_SET_FLAG, "default_permissions", nullptr);
    }
    for (const auto& [key, value] : values) {
        ok = ok && (value.empty() || configure(FSCONFIG_SET_STRING, key, value.c_str()));
    }
    if (!ok || !configure(FSCONFIG_CMD_CREATE, nullptr, nullptr)) {
        return ErrnoError() << "cannot create a FUSE file system";
    }
    return mount;
}

base::Result<void> Mount::Attach(const std::string& path, uint32_t attributes) {
    // Detach() may run in another working directory.
    std::string absolute;
    if (!base::Realpath(path, &absolute)) return ErrnoError() << "cannot mount on " << path;

    const base::unique_fd mount(
            static_cast<int>(syscall(__NR_fsmount, context_.get(), FSMOUNT_CLOEXEC, attributes)));
    const auto id = mount >= 0 ? FileSystemAt(mount.get(), "") : std::nullopt;
    if (!id || syscall(__NR_move_mount, mount.get(), "", AT_FDCWD, absolute.c_str(),
                       MOVE_MOUNT_F_EMPTY_PATH) != 0) {
        return ErrnoError() << "cannot mount on " << path;
    }
    // It would keep the super block alive after an unmount.
    context_.reset();
    path_ = std::move(absolute);
    id_ = *id;
    return {};
}

void Mount::Detach() {
    context_.reset();
    const std::string path = std::exchange(path_, {});

    // Once the connection has ended, a new file system may have our device number.
    pollfd device = {.fd = device_.get(), .events = 0, .revents = 0};
    if (path.empty() || poll(&device, 1, 0) != 0) return;

    // By force, or writing back dirty inodes would wait for a server that has stopped.
    if (FileSystemAt(AT_FDCWD, path.c_str()) == id_) {
        umount2(path.c_str(), MNT_FORCE | MNT_DETACH | UMOUNT_NOFOLLOW);
    }
}

}  // namespace android::extfuse
