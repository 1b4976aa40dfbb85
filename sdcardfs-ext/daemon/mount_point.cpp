// SPDX-License-Identifier: Apache-2.0

#include "daemon/mount_point.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mount.h>

#include <chrono>
#include <thread>

#include <android-base/file.h>
#include <android-base/logging.h>

#include "util/control_socket.h"
#include "util/files.h"
#include "util/mount_info.h"

namespace android::sdcardfs {
namespace {

bool IsDead(const MountInfo& mount) {
    if (!mount.IsOurs()) return false;
    // Try the socket first, since access() would block on a daemon that is only stopped.
    if (ConnectToControl(mount.source).ok()) return false;
    return access(mount.mount_point.c_str(), F_OK) != 0 && errno == ENOTCONN;
}

Result<std::string> FindFree(const std::string& path) {
    const auto found = FindMount(path);
    if (!found.ok()) return Error() << "cannot use mount point " << found.error();
    if (found->path != found->mount.mount_point) return found->path;

    if (!IsDead(found->mount)) {
        return Error() << "mount point " << path << " is busy: " << found->mount.source << " ("
                       << found->mount.type << ") is mounted there";
    }
    LOG(WARNING) << "unmounting " << path << ", whose daemon is gone";
    if (umount2(found->path.c_str(), MNT_DETACH) != 0) {
        return ErrnoError() << "cannot unmount " << path;
    }
    return FindFree(path);
}

constexpr std::pair<sdcard_view, const char*> kViews[] = {
        {SDCARD_VIEW_DEFAULT, "default"},
        {SDCARD_VIEW_READ, "read"},
        {SDCARD_VIEW_WRITE, "write"},
        {SDCARD_VIEW_FULL, "full"},
};

// Anybody who can read a directory can flock() it. So after 3 s go on without the lock, rather than
// let an app keep storage from mounting.
unique_fd TryToLock(const std::string& directory, int operation) {
    using namespace std::chrono_literals;
    unique_fd fd(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const auto deadline = std::chrono::steady_clock::now() + 3s;
    while (flock(fd.get(), operation | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(10ms);
    }
    return fd;
}

bool IsMissing(const std::string& path) {
    const auto found = FindMount(path);
    return !found.ok() && found.error().code() == ENOENT;
}

}  // namespace

Result<MountPoint> MountPoint::Claim(const std::string& path, const std::string& source,
                                     sdcard_view view) {
    MountPoint point;
    point.view_ = view;
    // Without this lock, two daemons could both find the mount point free.
    point.claim_ = TryToLock(base::Dirname(path), LOCK_EX);
    point.path_ = TRY(FindFree(path));
    if (IsWithin(point.path_, source)) {
        return Error() << "mount point " << path << " is inside source " << source;
    }
    point.lock_ = TryToLock(point.path_, LOCK_SH);
    return point;
}

Result<std::vector<MountPoint>> ClaimMountPoints(const Options& options) {
    std::vector<MountPoint> points;
    if (options.per_uid()) {
        points.push_back(
                TRY(MountPoint::Claim(options.mount_point, options.source, SDCARD_PER_UID)));
        return points;
    }

    const auto path_of = [&options](const char* view) {
        return options.runtime_root + "/" + view + "/" + options.label;
    };
    // vold makes the mount points, and before Android 10 none for the full view.
    const bool has_full = !IsMissing(path_of("full")) || IsMissing(path_of("default"));
    for (const auto& [view, name] : kViews) {
        if (view == SDCARD_VIEW_FULL && !has_full) continue;
        if (IsMissing(path_of(name))) TRY(MakeDirectories(path_of(name), 0755));
        points.push_back(TRY(MountPoint::Claim(path_of(name), options.source, view)));
    }
    return points;
}

}  // namespace android::sdcardfs
