// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <optional>
#include <string>

#include <extfuse/binding.h>

#include "tiers/context.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// Gets from a node to its lower file, without keeping a descriptor for each node. Any thread may
// call.
class NodeOpener {
  public:
    virtual ~NodeOpener() = default;

    // What a node records of its lower file, to tell it from a later file of the same name.
    virtual LowerId Identify(const struct stat& st) const { return LowerId::Of(st); }

    // `flags` is O_PATH, O_RDONLY or O_RDWR. Gives ESTALE if the file cannot be found any more.
    virtual ErrnoOr<unique_fd> Open(NodeId id, int flags) EXCLUDES(moves_) = 0;

    // From the root of the mount, for the account and the tag of what is there.
    virtual ErrnoOr<std::string> PathOf(NodeId id) { return TRY(context_.nodes.PathOf(id)).path; }

    // Keeps a file that is about to lose its name within reach of Open(), until Unpin().
    virtual void Pin(borrowed_fd /*dir*/, const char* /*lower_name*/, NodeId /*id*/,
                     uid_t /*uid*/) {}
    virtual void Unpin(NodeId /*id*/) {}
    // Keeps only the attributes of an unlinked file, also until Unpin(), so that its blocks are
    // free at once. An O_PATH descriptor, of which we know nothing, may still ask for them.
    virtual void Bury(NodeId /*id*/, const struct stat& /*st*/) {}
    virtual std::optional<struct stat> Remains(NodeId /*id*/) const { return {}; }

    // Whether a change in the lower tree can make Open() lose a file. The next two are for that.
    virtual bool goes_by_path() const { return false; }
    // For each entry that is a directory, which anyone may come to hold without telling us.
    virtual void NoteDirectory(NodeId /*id*/) {}
    struct Followed {
        NodeId id;
        // The entry that the kernel may still have for it.
        std::optional<NodeName> name;
    };
    // Moves the node, or the directory above it, to where its lower file is now. Unless null,
    // `file` is that of the node. Gives ESTALE if it cannot be found.
    virtual ErrnoOr<Followed> Follow(NodeId /*id*/, uid_t /*uid*/, const SharedFd& /*file*/) {
        return Fail(ESTALE);
    }
    // Makes the directory at `path`, which the kernel has looked up, fail with ESTALE once it has
    // been moved in the lower tree, if it would otherwise follow.
    virtual ErrnoOr<void> Fix(const std::string& /*path*/) { return {}; }
    // Takes over the pins of earlier serving processes.
    virtual void Resume() {}

    // For requests on an open file, which must keep working after a rename or unlink: uses the
    // node's open descriptor if there is one.
    ErrnoOr<SharedFd> OpenOrShare(NodeId id, int flags) EXCLUDES(moves_);

    // A directory and the node's name in it, or a directory node itself and ".".
    struct Place {
        unique_fd dir;
        std::string name;
    };
    // Like Open(), but gives ENOENT for an unlinked file.
    ErrnoOr<Place> PlaceOf(NodeId id) EXCLUDES(moves_);

    // Hold this shared from before a rename in the lower tree until the node table has followed.
    SharedMutex& moves() RETURN_CAPABILITY(moves_) { return moves_; }

  protected:
    explicit NodeOpener(const TierContext& context) : context_(context) {}

    const TierContext context_;
    // When a node's path leads nowhere, it is tried again with this held exclusively, which waits
    // for the renames in progress.
    SharedMutex moves_;

  private:
    ErrnoOr<Place> PlaceOfFile(NodeId id) const;
};

// Opens the node's path without following links, and checks the inode number.
std::unique_ptr<NodeOpener> MakePathOpener(const TierContext& context);

// Asks the kernel (EXTFUSE_IOC_OPEN) for the file that the gate checked, wherever it is now.
std::unique_ptr<NodeOpener> MakeBackingInodeOpener(const TierContext& context,
                                                   const extfuse::Binding& binding);

}  // namespace android::sdcardfs
