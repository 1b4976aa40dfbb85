// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <map>
#include <set>

#include "state/open_files.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// Tells when a file that is open for reading has been written in the lower tree, or through another
// node. Mappings and copy_file_range() go by what the kernel has cached without asking first. Any
// thread may call.
//
// A file is only watched once it has been open for some milliseconds, so short opens cost no system
// call.
class OpenFileWatch {
  public:
    // Runs with no lock held. If not `sure`, the file has been unwatched and may be unchanged.
    using Handler = std::function<void(NodeId id, borrowed_fd file, bool sure)>;

    // `flags` is zero, or IN_ONESHOT if writes that we do not see are common, and each should not
    // queue an event. `open_files` must outlive this, which must last as long as the process.
    OpenFileWatch(const OpenFiles* open_files, uint32_t flags, Handler handler)
        : open_files_(*open_files), flags_(flags), handler_(std::move(handler)) {}

    // Once for each open, while it is in OpenFiles. These ignore one that is not readable.
    void Add(const FdRegistry::Record& open);
    void Remove(const FdRegistry::Record& open);
    // Has the handler called soon.
    void Suspect(NodeId id);

    // Runs a change that the node's own cache has already, and keeps it from the handler.
    ErrnoOr<void> Hide(NodeId id, const std::function<ErrnoOr<void>()>& change);
    // Returns once the handler has dealt with every write so far.
    void CatchUp(NodeId id);

  private:
    struct File {
        size_t opens = 0;
        int watch = -1;
        // How many calls of Hide() are under way.
        int hiding = 0;
        // Values of clock_.
        uint64_t written = 0;
        uint64_t unwatched = 0;
        uint64_t handled = 0;
    };

    void MakeDue(NodeId id) REQUIRES(mutex_);
    void TakeEvents() REQUIRES(mutex_);
    [[noreturn]] void Follow(int inotify, int wake);

    const OpenFiles& open_files_;
    const uint32_t flags_;
    const Handler handler_;

    Mutex mutex_;
    // Made by the first Add(), together with the thread.
    unique_fd inotify_ GUARDED_BY(mutex_);
    unique_fd wake_ GUARDED_BY(mutex_);
    bool woken_ GUARDED_BY(mutex_) = false;
    uint64_t clock_ GUARDED_BY(mutex_) = 0;
    std::map<NodeId, File> files_ GUARDED_BY(mutex_);
    std::set<std::pair<int, NodeId>> by_watch_ GUARDED_BY(mutex_);
    std::set<NodeId> due_ GUARDED_BY(mutex_);
};

// Raises the size that the kernel has for the node to that of `file`. May wait for a page.
void ExtendSize(borrowed_fd fuse_fd, NodeId id, borrowed_fd file);

}  // namespace android::sdcardfs
