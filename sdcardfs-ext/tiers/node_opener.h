// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <unordered_map>

#include <extfuse/binding.h>

#include "fs/volume.h"
#include "state/node_table.h"
#include "state/open_files.h"

namespace android::sdcardfs {

// Gets from a node to its lower file without keeping a descriptor for each node. Any thread may
// call, except where it says otherwise.
class NodeOpener {
  public:
    // The arguments must outlive this.
    NodeOpener(const Volume& volume, const NodeTable& nodes, const OpenFiles& open_files)
        : volume_(volume), nodes_(nodes), open_files_(open_files) {}

    // From now on the kernel hands out the files that it has judged, wherever they have moved.
    // Call before the first request.
    void UseBackingInodes(const extfuse::Binding& binding) { binding_ = binding; }

    // What a node records of its lower file, to tell it from a later one of the same name.
    LowerId Identify(const struct stat& st) const;

    // `flags` is O_PATH, O_RDONLY or O_RDWR. Gives ESTALE if the file is no longer where the node
    // says. Must not be called while holding Moving().
    ErrnoOr<unique_fd> Open(NodeId id, int flags);

    // A directory and the node's name in it, or a directory node itself and ".".
    struct Place {
        unique_fd dir;
        std::string name;
    };
    // Like Open(), but gives ENOENT for a file without a name.
    ErrnoOr<Place> PlaceOf(NodeId id);

    // For requests on an open file, which keep working whatever becomes of its name.
    ErrnoOr<SharedFd> OpenOrShare(NodeId id, int flags);

    // Hold this from before a rename in the lower tree until the node table has followed.
    [[nodiscard]] std::shared_lock<std::shared_mutex> Moving() { return std::shared_lock(moves_); }

    // Keeps the file that is about to lose its name within reach, until Unpin().
    void Pin(borrowed_fd dir, const char* lower_name, const FdRegistry::Record& pin);
    void Unpin(NodeId id);
    void ResumePins(uint8_t view);

  private:
    ErrnoOr<unique_fd> OpenByPath(NodeId id, int flags) const;
    ErrnoOr<Place> PlaceOfFile(NodeId id) const;
    ErrnoOr<unique_fd> OpenUnlinked(NodeId id, int flags) const;

    const Volume& volume_;
    const NodeTable& nodes_;
    const OpenFiles& open_files_;
    std::optional<extfuse::Binding> binding_;
    // Shared by renames. Only a lookup that has failed takes it, to see a settled tree.
    std::shared_mutex moves_;
    mutable std::mutex pins_mutex_;
    std::unordered_map<NodeId, FdRegistry::Held> pins_;
};

}  // namespace android::sdcardfs
