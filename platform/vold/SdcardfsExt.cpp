// SPDX-License-Identifier: Apache-2.0

#include "SdcardfsExt.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>
#include <utility>
#include <vector>

#include <android-base/file.h>
#include <android-base/logging.h>
#include <android-base/properties.h>
#include <android-base/strings.h>
#include <android-base/unique_fd.h>

namespace android::vold {
namespace {

using base::StartsWith;

// The first that is set decides: the device's own, DeviceConfig's, and the product's default.
constexpr const char* kAccelProperties[] = {
        "persist.sys.sdcardfs_ext.accel",
        "persist.device_config.storage_native_boot.sdcardfs_ext_accel",
        "ro.sdcardfs_ext.accel",
};
constexpr char kSourcePrefix[] = "sdcardfs-ext:";
constexpr char kMediaRw[] = "1023";

bool WaitFor(const std::function<bool()>& condition, std::chrono::milliseconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    while (!condition()) {
        if (std::chrono::steady_clock::now() >= deadline) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return true;
}

bool IsTurnedOff() {
    for (const char* property : kAccelProperties) {
        const std::string value = base::GetProperty(property, "");
        if (value == "off") LOG(INFO) << "sdcardfs-ext is turned off by " << property;
        if (!value.empty()) return value == "off";
    }
    return false;
}

bool ListsFolders(const std::string& coversFile) {
    std::string text;
    if (!base::ReadFileToString(coversFile, &text)) return false;
    const std::vector<std::string> lines = base::Split(text, "\n");
    return std::any_of(lines.begin(), lines.end(), [](const std::string& line) {
        return !base::Trim(line.substr(0, line.find('#'))).empty();
    });
}

// Undoes the kernel's octal escapes, which bionic's getmntent() leaves in.
std::string Unescape(std::string path) {
    for (size_t at = 0; (at = path.find('\\', at)) != std::string::npos; at++) {
        path.replace(at, 4, 1, static_cast<char>(std::stoi(path.substr(at + 1, 3), nullptr, 8)));
    }
    return path;
}

// The daemon's mounts at or below root, the latest first. Asks no FUSE daemon: ours may hang.
std::vector<std::string> OurMounts(const std::string& root) {
    std::string table;
    if (!base::ReadFileToString("/proc/self/mounts", &table))
        PLOG(ERROR) << "Failed to list mounts";

    std::vector<std::string> paths;
    for (const std::string& line : base::Split(table, "\n")) {
        if (!StartsWith(line, kSourcePrefix)) continue;
        const std::string path = Unescape(base::Split(line, " ").at(1));
        if (StartsWith(path + "/", root + "/")) paths.insert(paths.begin(), path);
    }
    return paths;
}

void DetachOurMounts(const std::string& root) {
    for (const std::string& path : OurMounts(root)) {
        if (umount2(path.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) != 0 && errno != EINVAL) {
            PLOG(WARNING) << "Failed to detach " << path;
        }
    }
}

}  // namespace

SdcardfsExt::SdcardfsExt(const Volume& volume) : SdcardfsExt(volume, Config()) {}

SdcardfsExt::SdcardfsExt(const Volume& volume, Config config)
    : mConfig(std::move(config)),
      mInternalPath(volume.internalPath),
      mLabel(volume.path.substr(volume.path.rfind('/') + 1)),
      mUser(std::to_string(volume.userId)),
      mUserSuffix(volume.emulated ? "/" + mUser : ""),
      mCoversFile(mConfig.etcDir + (volume.emulated ? "/covers" : "/covers_removable")),
      mFusePath(mConfig.mntDir + "/user/" + mUser + "/" + mLabel),
      mMountPoint(mConfig.mntDir + "/sdcardfs_ext/" + mUser + "/" + mLabel) {}

bool SdcardfsExt::start() const {
    if (!isServedByMediaProvider() || !ListsFolders(mCoversFile) || IsTurnedOff()) return false;
    if (prepareMountPoint() && runDaemon()) return true;

    LOG(WARNING) << "Leaving all of " << mFusePath << " to MediaProvider";
    tearDown();
    return false;
}

void SdcardfsExt::stop(const std::function<void(const std::string&)>& killUsers) const {
    if (!isServedByMediaProvider()) return;
    if (!OurMounts(mFusePath).empty()) killUsers("/storage/" + mLabel + mUserSuffix);
    tearDown();
}

// The label does not tell: after a move to adopted storage, two volumes are called "emulated".
// This also leaves out volumes on sdcardfs, whose caches we would go behind.
bool SdcardfsExt::isServedByMediaProvider() const {
    const std::string passThrough = mConfig.mntDir + "/pass_through/" + mUser + "/" + mLabel;
    struct stat bound = {};
    struct stat lower = {};
    return stat(passThrough.c_str(), &bound) == 0 && stat(mInternalPath.c_str(), &lower) == 0 &&
           bound.st_dev == lower.st_dev && bound.st_ino == lower.st_ino;
}

bool SdcardfsExt::prepareMountPoint() const {
    DetachOurMounts(mMountPoint);
    for (const std::string& dir : {base::Dirname(mMountPoint), mMountPoint}) {
        // vold's umask is 077, and sdcardctl has to get through as shell.
        if ((mkdir(dir.c_str(), 0711) != 0 && errno != EEXIST) || chmod(dir.c_str(), 0711) != 0) {
            PLOG(ERROR) << "Failed to create " << dir;
            return false;
        }
    }
    return true;
}

bool SdcardfsExt::runDaemon() const {
    std::vector<std::string> args = {mConfig.daemon, "-u", kMediaRw, "-g", kMediaRw, "-U", mUser};
    args.push_back("--mount=" + mMountPoint);
    args.push_back("--grants=" + mConfig.etcDir + "/grants");
    args.push_back("--covers=" + mCoversFile);
    args.push_back("--cover-root=" + mFusePath + mUserSuffix);
    args.insert(args.end(), {"--", mInternalPath + mUserSuffix, mLabel});

    std::vector<char*> argv;
    argv.reserve(args.size() + 1);
    for (std::string& arg : args) argv.push_back(arg.data());
    argv.push_back(nullptr);

    const pid_t pid = fork();
    if (pid < 0) {
        PLOG(ERROR) << "Failed to fork for " << mConfig.daemon;
        return false;
    }
    if (pid == 0) {
        // The daemon stays in this group until it is ready, so one signal ends a slow start.
        setpgid(0, 0);
        execv(argv[0], argv.data());
        _exit(127);
    }

    int status = -1;
    if (!WaitFor([&] { return waitpid(pid, &status, WNOHANG) != 0; }, mConfig.startLimit)) {
        LOG(ERROR) << "Timed out waiting for " << mConfig.daemon;
        if (kill(-pid, SIGKILL) != 0) kill(pid, SIGKILL);
        // A process that waits for MediaProvider's answer does not die until it has one.
        std::thread([pid] { TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0)); }).detach();
        return false;
    }
    if (status != 0) LOG(ERROR) << mConfig.daemon << " failed with wait status " << status;
    return status == 0;
}

void SdcardfsExt::tearDown() const {
    // Its own mount first: while that is there, the daemon puts back any cover that goes.
    DetachOurMounts(mMountPoint);
    DetachOurMounts(mFusePath);

    // The daemon locks this directory for as long as it has the lower file system open.
    const base::unique_fd dir(open(mMountPoint.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (dir < 0) return;
    if (!WaitFor([&] { return flock(dir.get(), LOCK_EX | LOCK_NB) == 0; }, mConfig.stopLimit)) {
        LOG(WARNING) << "sdcardfs-ext has not let go of " << mInternalPath;
    }
    // It may have put one back just before it noticed.
    DetachOurMounts(mFusePath);
    rmdir(mMountPoint.c_str());
}

}  // namespace android::vold
