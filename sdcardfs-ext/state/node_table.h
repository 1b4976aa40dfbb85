// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>
#include <unordered_map>

#include "policy/names.h"
#include "state/node_store.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// A slot's generation and index, so an id is not reused while the kernel might remember it.
using NodeId = uint64_t;
inline constexpr NodeId kRootNode = 1;

struct LowerId {
    uint64_t ino;
    mode_t type;

    static LowerId Of(const struct stat& st) { return {st.st_ino, st.st_mode & S_IFMT}; }
    bool operator==(const LowerId&) const = default;
};

// A name in a directory, as the caller spelt it and as the lower file system takes it.
struct Entry {
    NodeId parent;
    std::string_view name;
    std::string_view lower_name;
};

// The most path components that a new name may have. Renaming a directory can push its contents
// deeper, and those work down to twice this.
inline constexpr size_t kMaxDepth = 2048;

struct NodeName {
    NodeId parent;
    std::string name;

    bool operator==(const NodeName&) const = default;
};

struct NodePath {
    // Relative to the lower root, and empty for the root. For an unlinked node, the last it had.
    std::string path;
    LowerId lower;
    bool unlinked;
};

// The nodes that the kernel knows on one mount.
//
// a.txt and A.TXT are two nodes for one lower file: the VFS ignores a rename between two names of
// one inode, and allows a directory only one dentry. A node holds no descriptor and no tag, only
// its parent and name, so everything below a moved directory follows at once.
//
// Any thread may call. An id that is not in the table gives ESTALE.
class NodeTable {
  public:
    explicit NodeTable(const LowerId& root);

    // Rebuilds this process's indexes from the shared memory that a dead serving process has left.
    void Resume();
    // Frees memory, if half of the nodes have gone since it last did, and returns whether it has.
    bool Shrink();

    size_t size() const;
    std::vector<NodeId> Ids() const;

    // A node counts against the uid that gave it its name. This gives ENOMEM once `uid` has used
    // its share, and is for asking before a change to the lower tree.
    ErrnoOr<void> Admit(uid_t uid) const;

    // Counts one lookup of `entry`. If another lower file has taken the name, so does a new node.
    // A node that is known already, with that lower name, costs the payer nothing.
    ErrnoOr<NodeId> Remember(const Entry& entry, const LowerId& lower, const Payer& payer);
    // Counts one lookup of a new node that has no name, for a file that ExtFUSE found by itself.
    // The paths of such a node and of those below it mean nothing.
    ErrnoOr<NodeId> RememberNameless(const LowerId& lower, const Payer& payer);
    // Returns whether the kernel has now forgotten the node.
    bool Forget(NodeId id, uint64_t lookups);

    // Zero if there is none.
    NodeId Find(NodeId parent, std::string_view name) const;
    ErrnoOr<NodePath> PathOf(NodeId id) const;
    // As the kernel spells it. Gives ENOENT for the root, and for an unlinked node.
    ErrnoOr<NodeName> NameOf(NodeId id) const;
    ErrnoOr<LowerId> LowerIdOf(NodeId id) const;
    ErrnoOr<std::string> LowerNameOf(NodeId id) const;
    // Whether `ancestor` is the node or above it.
    bool IsWithin(NodeId id, NodeId ancestor) const;
    // Whether the node, or one above it, is unlinked.
    bool IsAstray(NodeId id) const;
    // Zero for an id that is not in the table.
    uint64_t LowerInoOf(NodeId id) const { return LowerIdOf(id).value_or(LowerId()).ino; }

    // These follow a change to the lower tree. A node that cannot follow counts as unlinked.
    // They may be repeated, and their ids may be zero.
    void Unlink(NodeId id);
    void Rename(NodeId moved_id, const Entry& from, NodeId target_id, const Entry& to,
                bool exchange, uid_t uid);
    // Gives the node this path, where its lower file has been found. It counts as unlinked, since
    // the kernel has no such entry, and a lookup there makes another node.
    ErrnoOr<void> Displace(NodeId id, std::string_view path, uid_t uid);

    // A value that identifies a file's contents, or a directory itself. At first zero.
    uint64_t DataStampOf(NodeId id) const;
    // Stores it, and returns the one before.
    uint64_t ExchangeDataStamp(NodeId id, uint64_t stamp);
    // Only if the stored one is `expected`. Returns whether it was.
    bool ReplaceDataStamp(NodeId id, uint64_t expected, uint64_t stamp);

  private:
    // These work on slot indices, of which zero means none.
    uint32_t IndexOf(NodeId id) const REQUIRES_SHARED(mutex_);
    NodeId IdOf(uint32_t index) const REQUIRES_SHARED(mutex_);
    uint64_t Hash(uint32_t parent, std::string_view name) const;
    uint32_t FindChild(uint32_t parent, std::string_view name) const REQUIRES_SHARED(mutex_);
    bool IsBelow(uint32_t index, uint32_t ancestor) const REQUIRES_SHARED(mutex_);
    ErrnoOr<uint32_t> Add(uint32_t parent, const Entry& entry, const LowerId& lower, uid_t uid)
            REQUIRES(mutex_);
    void Unindex(uint32_t index) REQUIRES(mutex_);
    void Detach(uint32_t index) REQUIRES(mutex_);
    void Move(uint32_t index, const Entry& to, uid_t uid) REQUIRES(mutex_);
    void Collect(uint32_t index) REQUIRES(mutex_);

    const HashKey key_ = RandomHashKey();
    mutable SharedMutex mutex_;
    NodeStore store_ GUARDED_BY(mutex_);
    // The nodes that are not unlinked, by the hash of parent and name.
    std::unordered_multimap<uint64_t, uint32_t> by_name_ GUARDED_BY(mutex_);
    size_t size_ GUARDED_BY(mutex_) = 0;
    size_t shrink_at_ GUARDED_BY(mutex_) = 0;
};

}  // namespace android::sdcardfs
