// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/process.h"

namespace android::sdcardfs::vts {

constexpr char kScratchRoot[] = "/data/local/tmp";

struct MountEntry {
    std::string path;
    std::string options;
    std::string source;
};

// Those of the calling thread's namespace at or below `directory`, oldest first.
std::vector<MountEntry> MountsBelow(const std::string& directory);

// A scratch directory with all that one daemon needs: an empty lower tree, a mount point, and
// the packages and grants of caller.h. Its end unmounts and removes everything in the directory.
// The methods act as root, whoever the calling thread is.
class Volume {
  public:
    Volume();
    Volume(const Volume&) = delete;
    Volume& operator=(const Volume&) = delete;
    ~Volume();

    std::string Scratch(const std::string& path = "") const;
    std::string Lower(const std::string& path = "") const;
    std::string Mounted(const std::string& path = "") const;

    // Makes the lower tree, which must still be empty, fold case. False if its file system cannot.
    [[nodiscard]] bool Casefold() const;
    // These make missing parents too, and everything belongs to media_rw.
    void PutDirectory(const std::string& path) const;
    void Put(const std::string& path, const std::string& data) const;

    // These replace packages.list as the package manager does, and do not wait for the daemon.
    void Install(const std::string& package, uid_t app);
    void Uninstall(const std::string& package);

    // The arguments for a multi-user per-uid mount of this volume. Later options override.
    Arguments DaemonArguments(const Arguments& options = {}) const;
    // Runs sdcardfs-ext with exactly these arguments, until the launched process exits.
    Finished Launch(const Arguments& arguments);
    // What the daemon last launched has logged so far.
    std::string Log() const;
    // Empties the mount's dentry and inode caches, but for what is in use.
    void DropEntries() const;
    // Detaches every mount in the scratch directory.
    void UnmountAll() const;

    // Runs `sdcardctl COMMAND MOUNT ARGUMENTS...`.
    Finished Control(const std::string& command, const Arguments& arguments = {},
                     uid_t uid = 0) const;
    // These fail the test if sdcardctl fails. Once they return, the daemon knows the packages.
    Fields Status() const;
    Fields Stats() const;
    void Grant(uid_t uid, const std::string& level) const;
    pid_t DaemonPid() const;
    // The count once it stands still, since releases and forgets trail their cause.
    uint64_t DaemonRequests() const;

  private:
    void WritePackages() const;

    std::string directory_;
    std::map<std::string, uid_t> packages_;
    std::unique_ptr<Process> launched_;
};

}  // namespace android::sdcardfs::vts
