// SPDX-License-Identifier: Apache-2.0

#include "support/volume.h"

#include <ftw.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>

#include <android-base/file.h>
#include <android-base/parseint.h>
#include <android-base/strings.h>
#include <gtest/gtest.h>

#include "support/caller.h"
#include "support/calls.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kGrants[] =
        "com.example.reader read\n"
        "com.example.writer write\n"
        "com.example.installer installer\n"
        "com.example.manager full\n";

std::string Below(const std::string& directory, const std::string& path) {
    return path.empty() ? directory : directory + "/" + path;
}

void GiveToMediaRw(const std::string& path) {
    EXPECT_EQ(Outcome(chown(path.c_str(), kMediaRw, kMediaRw)), "ok") << path;
}

Fields Report(const Finished& finished) {
    EXPECT_EQ(finished.status, 0) << finished.err;
    return ParseJson(finished.out);
}

}  // namespace

std::vector<MountEntry> MountsBelow(const std::string& directory) {
    std::vector<MountEntry> mounts;
    for (const std::string& line : base::Split(Read("/proc/thread-self/mountinfo"), "\n")) {
        const std::vector<std::string> fields = base::Split(line, " ");
        const auto dash = std::find(fields.begin(), fields.end(), "-");
        if (fields.end() - dash < 3) continue;
        if (base::StartsWith(fields[4] + "/", directory + "/")) {
            mounts.push_back({fields[4], fields[5], dash[2]});
        }
    }
    return mounts;
}

Volume::Volume()
    : directory_(std::string(kScratchRoot) + "/sdcardfs-ext-XXXXXX"),
      packages_{{"com.example.game", kGame},      {"com.example.addon", kGame},
                {"com.example.other", kOther},    {"com.example.reader", kReader},
                {"com.example.writer", kWriter},  {"com.example.installer", kInstaller},
                {"com.example.manager", kManager}} {
    const As root(kRoot);
    EXPECT_NE(mkdtemp(directory_.data()), nullptr) << directory_ << ": " << Outcome(-1);
    EXPECT_EQ(Outcome(chmod(directory_.c_str(), 0755)), "ok");
    for (const char* name : {"lower", "mount", "state", "system"}) {
        EXPECT_EQ(Mkdir(Scratch(name)), "ok");
    }
    GiveToMediaRw(Lower());
    GiveToMediaRw(Scratch("state"));
    EXPECT_EQ(Write(Scratch("grants"), kGrants), "ok");
    WritePackages();
}

Volume::~Volume() {
    const As root(kRoot);
    UnmountAll();
    const auto remove_one = [](const char* path, const struct stat*, int, FTW*) {
        return remove(path);
    };
    EXPECT_EQ(Outcome(nftw(directory_.c_str(), remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT)),
              "ok");
}

std::string Volume::Scratch(const std::string& path) const {
    return Below(directory_, path);
}

std::string Volume::Lower(const std::string& path) const {
    return Below(Scratch("lower"), path);
}

std::string Volume::Mounted(const std::string& path) const {
    return Below(Scratch("mount"), path);
}

bool Volume::Casefold() const {
    const As root(kRoot);
    const unique_fd dir = OpenFd(Lower(), O_RDONLY | O_DIRECTORY);
    int flags = 0;
    if (ioctl(dir.get(), FS_IOC_GETFLAGS, &flags) != 0) return false;
    flags |= FS_CASEFOLD_FL;
    return ioctl(dir.get(), FS_IOC_SETFLAGS, &flags) == 0;
}

void Volume::PutDirectory(const std::string& path) const {
    const As root(kRoot);
    if (Stat(Lower(path)) == "ok") return;
    if (Contains(path, "/")) PutDirectory(base::Dirname(path));
    EXPECT_EQ(Mkdir(Lower(path)), "ok") << path;
    GiveToMediaRw(Lower(path));
}

void Volume::Put(const std::string& path, const std::string& data) const {
    const As root(kRoot);
    if (Contains(path, "/")) PutDirectory(base::Dirname(path));
    EXPECT_EQ(Write(Lower(path), data), "ok") << path;
    GiveToMediaRw(Lower(path));
}

void Volume::Install(const std::string& package, uid_t app) {
    packages_[package] = app;
    WritePackages();
}

void Volume::Uninstall(const std::string& package) {
    packages_.erase(package);
    WritePackages();
}

void Volume::WritePackages() const {
    const As root(kRoot);
    std::string text;
    for (const auto& [name, app] : packages_) {
        text += name + " " + std::to_string(app) + " 0 /data/user/0/" + name + " default none\n";
    }
    const std::string path = Scratch("system/packages.list");
    EXPECT_EQ(Write(path + ".tmp", text), "ok");
    EXPECT_EQ(Rename(path + ".tmp", path), "ok");
}

Arguments Volume::DaemonArguments(const Arguments& options) const {
    const std::string id = std::to_string(kMediaRw);
    Arguments arguments = {"-u", id, "-g", id, "-m", "--mount=" + Mounted()};
    arguments.push_back("--packages-list=" + Scratch("system/packages.list"));
    arguments.push_back("--grants=" + Scratch("grants"));
    arguments.push_back("--state-dir=" + Scratch("state"));
    arguments.insert(arguments.end(), options.begin(), options.end());
    arguments.insert(arguments.end(), {Lower(), "emulated"});
    return arguments;
}

Finished Volume::Launch(const Arguments& arguments) {
    Arguments command = {"sdcardfs-ext"};
    command.insert(command.end(), arguments.begin(), arguments.end());
    launched_ = std::make_unique<Process>(command);
    return launched_->Wait();
}

std::string Volume::Log() const {
    return launched_ ? launched_->err() : "";
}

void Volume::DropEntries() const {
    const As root(kRoot);
    // A remount does that to one file system, where drop_caches would slow the whole machine.
    constexpr unsigned long kFlags = MS_REMOUNT | MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NOATIME;
    EXPECT_EQ(Outcome(mount(nullptr, Mounted().c_str(), nullptr, kFlags, nullptr)), "ok");
}

void Volume::UnmountAll() const {
    const As root(kRoot);
    // Oldest first: detaching a mount also detaches those below it, so no path is resolved through
    // a dead daemon.
    const auto none_left = [this] {
        const std::vector<MountEntry> mounts = MountsBelow(directory_);
        for (const MountEntry& mount : mounts) umount2(mount.path.c_str(), MNT_DETACH);
        return mounts.empty();
    };
    EXPECT_TRUE(WaitUntil(none_left)) << "cannot unmount everything in " << directory_;
}

Finished Volume::Control(const std::string& command, const Arguments& arguments, uid_t uid) const {
    Arguments line = {"sdcardctl", command, Mounted()};
    line.insert(line.end(), arguments.begin(), arguments.end());
    return RunProgram(line, uid);
}

Fields Volume::Status() const {
    return Report(Control("status", {"--json"}));
}

Fields Volume::Stats() const {
    return Report(Control("stats", {"--json"}));
}

void Volume::Grant(uid_t uid, const std::string& level) const {
    const Finished finished = Control("grant", {std::to_string(uid), level});
    EXPECT_EQ(finished.status, 0) << finished.err;
}

pid_t Volume::DaemonPid() const {
    pid_t pid = 0;
    EXPECT_TRUE(base::ParseInt(Status()["pid"], &pid, 2));
    return pid;
}

uint64_t Volume::DaemonRequests() const {
    uint64_t count = UINT64_MAX;
    EXPECT_TRUE(WaitUntil([&] {
        const uint64_t previous = count;
        EXPECT_TRUE(base::ParseUint(Stats()["daemon_requests"], &count));
        return count == previous;
    }));
    return count;
}

}  // namespace android::sdcardfs::vts
