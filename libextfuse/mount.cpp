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
#include <vector>

#include <android-base/file.h>
#include <android-base/logging.h>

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

// A null value makes it a flag.
using Parameter = std::pair<const char*, std::optional<std::string>>;

std::vector<Parameter> ParametersFor(const MountOptions& options, int device) {
    std::vector<Parameter> parameters = {
            {"allow_other", std::nullopt},
            {"fd", std::to_string(device)},
            {"rootmode", "40000"},
            {"user_id", std::to_string(options.uid)},
            {"group_id", std::to_string(options.gid)},
    };
    if (options.default_permissions) parameters.emplace_back("default_permissions", std::nullopt);
    return parameters;
}

bool CreateSuperBlock(int context, const MountOptions& options, int device) {
    std::vector<Parameter> parameters = ParametersFor(options, device);
    if (!options.source.empty()) parameters.emplace_back("source", options.source);
    if (!options.subtype.empty()) parameters.emplace_back("subtype", options.subtype);
    for (const auto& [key, value] : parameters) {
        if (syscall(__NR_fsconfig, context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, key,
                    value ? value->c_str() : nullptr, 0) != 0) {
            return false;
        }
    }
    return syscall(__NR_fsconfig, context, FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0;
}

bool MountInOneStep(const MountOptions& options, int device) {
    std::string data;
    for (const auto& [key, value] : ParametersFor(options, device)) {
        data.append(data.empty() ? "" : ",").append(key).append(value ? "=" + *value : "");
    }
    const std::string type = options.subtype.empty() ? "fuse" : "fuse." + options.subtype;
    return mount(options.source.c_str(), options.fallback_path.c_str(), type.c_str(),
                 options.fallback_flags, data.c_str()) == 0;
}

}  // namespace

base::Result<Mount> Mount::Create(const MountOptions& options) {
    Mount mount;
    mount.is_mounted_at_ = options.is_mounted_at;
    mount.device_.reset(open("/dev/fuse", O_RDWR | O_CLOEXEC));
    if (mount.device_ < 0) return ErrnoError() << "cannot open /dev/fuse";

    mount.context_.reset(static_cast<int>(syscall(__NR_fsopen, "fuse", FSOPEN_CLOEXEC)));
    if (mount.context_ < 0 && errno == ENOSYS && !options.fallback_path.empty()) {
        if (!MountInOneStep(options, mount.device_.get())) {
            return ErrnoError() << "cannot mount on " << options.fallback_path;
        }
        mount.path_ = options.fallback_path;
        if (!mount.is_mounted_at_) {
            mount.id_ = FileSystemAt(AT_FDCWD, mount.path_.c_str()).value_or(0);
        }
    } else if (mount.context_ < 0 ||
               !CreateSuperBlock(mount.context_.get(), options, mount.device_.get())) {
        return ErrnoError() << "cannot create a FUSE file system";
    }
    return mount;
}

base::Result<void> Mount::Attach(const std::string& path, uint32_t attributes) {
    if (!path_.empty() && path_ == path) return {};

    // Detach() may run in another working directory.
    std::string absolute = path;
    if (!is_mounted_at_ && !base::Realpath(path, &absolute)) {
        return ErrnoError() << "cannot mount on " << path;
    }

    const base::unique_fd mount(
            static_cast<int>(syscall(__NR_fsmount, context_.get(), FSMOUNT_CLOEXEC, attributes)));
    if (mount < 0) return ErrnoError() << "cannot mount on " << path;
    const std::optional<dev_t> id = is_mounted_at_ ? dev_t{0} : FileSystemAt(mount.get(), "");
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

bool Mount::IsStillAt(const std::string& path) const {
    if (is_mounted_at_) return is_mounted_at_(path);

    // Once the connection has ended, a new file system may have our device number.
    pollfd device = {.fd = device_.get(), .events = 0, .revents = 0};
    return poll(&device, 1, 0) == 0 && FileSystemAt(AT_FDCWD, path.c_str()) == id_;
}

void Mount::Detach() {
    context_.reset();
    const std::string path = std::exchange(path_, {});
    if (path.empty() || !IsStillAt(path)) return;

    // MNT_FORCE aborts the connection. Without it, writeback would wait for a server that has
    // stopped. EINVAL means that somebody else has just unmounted it.
    if (umount2(path.c_str(), MNT_FORCE | MNT_DETACH | UMOUNT_NOFOLLOW) != 0 && errno != EINVAL) {
        PLOG(ERROR) << "cannot unmount " << path;
    }
}

}  // namespace android::extfuse
