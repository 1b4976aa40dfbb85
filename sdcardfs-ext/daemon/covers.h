// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "control/control.h"
#include "daemon/folder_watch.h"
#include "daemon/prober.h"
#include "state/shared.h"
#include "util/mount_info.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// A cover is a bind mount of a folder of our mount over the same folder of MediaProvider's. This
// keeps each one in place for as long as its folder exists. The kernel detaches a cover whenever
// MediaProvider invalidates the dentry under it, and MediaProvider serves the folder until it is
// back.
class Covers {
  public:
    struct Spec {
        std::vector<std::string> folders;
        // Our mount and its source name.
        std::string mount_point;
        std::string source;
        // The user's storage: from the root of that mount, and in the mount to be covered.
        std::string storage;
        std::string onto;
        // Null unless MediaProvider is to be asked. It has a site for each folder.
        Prober* prober;
        // Told of the owner of each new marker, and of the path in our mount of each new cover.
        std::function<void(uid_t)> on_marked;
        std::function<ErrnoOr<void>(const std::string&)> on_bound;
    };

    // `lower` must outlive this.
    Covers(const LowerTree& lower, Spec spec);

    // Finds the mount to be covered.
    Result<void> Prepare();
    // Makes the folders and covers them. One that MediaProvider is still scanning after a few
    // seconds is left to Keep().
    Result<void> PlaceAll();
    // Starts a thread that places what is missing, and removes all covers when our own mount goes.
    // It needs this object until the process ends.
    Result<void> Keep();

    // Any thread may call the rest.
    // Takes off the covers whose folder has moved or gone, or has lost its marker.
    void DetachStale();
    void Remove();
    std::vector<CoverState> States() const;
    uint64_t restored() const { return state_->restored; }

  private:
    using Clock = std::chrono::steady_clock;

    // Lower inode numbers, or zero for what is missing.
    struct Identity {
        uint64_t folder = 0;
        uint64_t marker = 0;
    };
    struct Cover {
        std::string folder;
        // What it was last placed on. Zero before the first time.
        struct Placed {
            std::atomic<uint64_t> folder;
            std::atomic<uint64_t> marker;
        };
        Shared<Placed> placed;
        // These are for the thread that places covers.
        std::optional<Clock::time_point> unmarked_since;
        Clock::time_point retry_at;
        std::string last_error;
    };
    struct State {
        std::atomic<bool> removed;
        std::atomic<uint64_t> restored;
    };
    // The cover whose site the prober is opening.
    struct Opening {
        size_t index;
        uint64_t folder;
    };

    std::string InOurMount(const std::string& folder) const;
    std::string Target(const Cover& cover) const;
    bool IsMounted(const std::vector<MountInfo>& mounts, const std::string& path) const;
    Identity Identify(const Cover& cover) const;
    bool NeedsMarker(const Cover& cover) const;
    bool IsStale(const Cover& cover) const;
    // Takes off each mount of ours in the covered tree whose path is not `wanted`.
    void DetachUnless(const std::function<bool(const std::string&)>& wanted)
            EXCLUDES(detach_mutex_);
    void Detach(const Cover& cover);

    Result<void> MakeFolder(const Cover& cover) const;
    bool IsQuiet(Cover* cover) const;
    Result<void> Begin(size_t index);
    Result<void> Finish(const Opening& opening, const ErrnoOr<void>& opened);
    Result<void> Bind(Cover* cover, const Identity& identity);
    // Does what can be done without waiting. Gives how many folders exist and are not covered.
    Result<size_t> Advance();
    void Await(int milliseconds) const;
    Result<void> StartWatching();
    void Watch();

    const LowerTree& lower_;
    Spec spec_;
    std::deque<Cover> covers_;
    int covered_mount_id_ = 0;
    unique_fd mount_table_;
    std::optional<FolderWatch> folder_watch_;
    std::optional<Opening> opening_;
    // Whether it has all its watches. Without them the thread polls.
    bool watching_ = false;
    // Two umount() calls for one cover would also take off the mount under it.
    Mutex detach_mutex_;
    Shared<State> state_;
};

}  // namespace android::sdcardfs
