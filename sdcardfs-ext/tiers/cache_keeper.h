// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <optional>
#include <set>
#include <vector>

#include "lower/lower_tree.h"
#include "policy/policy.h"
#include "tiers/cache_index.h"
#include "tiers/event_queue.h"
#include "tiers/held_directories.h"
#include "tiers/reply_cache.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// Without ExtFUSE the kernel keeps what it has cached until it is told. This watches the lower
// directories of all connections to a source with inotify, and tells it. Any thread may call.
//
// Attributes are dropped at once, which never blocks. That already keeps a lost name from working:
// the next request on its node fails with ESTALE, and the kernel looks the path up again. Dropping
// the entry itself waits for its directory's lock, and is left to a thread of its own.
class CacheKeeper {
  public:
    // What it needs of a connection.
    class Client {
      public:
        virtual ~Client() = default;
        virtual fuse_session* session() const = 0;
        virtual bool IsOpen(NodeId id, bool for_writing) const = 0;
        // Those that the kernel may have cached.
        virtual std::vector<NodeId> KeptNodes() const = 0;
        virtual ErrnoOr<NodeName> NameOf(NodeId id) const = 0;
        // Nothing would tell of its next move.
        virtual bool IsAstray(NodeId id) const = 0;
        // The owner that it shows now, if that depends on more than the lower file.
        virtual std::optional<uid_t> OwnerOf(NodeId id) const = 0;
        // Whether the name still leads to the node. If so, it has been through Name() again.
        virtual bool Recheck(NodeId id, const NodeName& name) = 0;
    };

    explicit CacheKeeper(const LowerTree& lower) : index_(lower.is_fat()) {}

    // Before Start(). `client` must last as long as the process.
    void Add(uint8_t view, Client* client) { clients_[view] = client; }
    // For each serving process. Also rechecks all that earlier ones have let the kernel cache.
    Result<void> Start();

    ReplyCache::Ticket Now() const { return {tags_version_, files_version_}; }
    // Does nothing if it has a watch, unless `anew`. Failing costs only the caching.
    void Watch(const CachedNode& dir, borrowed_fd fd, bool anew);
    bool IsWatched(const CachedNode& dir) const;
    bool IsCached(const CachedNode& node) const;
    // See CacheIndex::Name(). `owner` is that of the reply, if there is one.
    bool Name(const CachedNode& node, uint64_t ino, NodeId dir, std::string_view name,
              std::optional<uid_t> owner);
    // Whether the attributes may be cached, or nothing if no event would tell of a change.
    std::optional<bool> KeepAttributes(const ReplyCache::Ticket& ticket, const CachedNode& node,
                                       const struct stat& st);

    // A descriptor for reading of a watched directory, which `open` gives unless one is held
    // already. Null for any other directory.
    ErrnoOr<SharedFd> Directory(const CachedNode& dir,
                                const std::function<ErrnoOr<unique_fd>()>& open);

    // Between these, the caller reads the events of its own change, which saves waking a thread.
    void BeginChange() { events_.Mute(); }
    void EndChange() { events_.Unmute(); }
    void Settle() EXCLUDES(events_mutex_);
    // The same after a rename. Hold no lock.
    void SettleRename();
    // The attributes of any file may show other owners or modes now.
    void OwnersChanged();
    void Opened(const CachedNode& node, bool writable);
    void Forgotten(const CachedNode& node);
    // Whether entries that may be gone are still to be dropped, or have been only just now.
    bool IsDroppingNames();
    void Displaced(const CachedNode& node, const NodeName& name);

  private:
    struct Chores {
        std::vector<CachedNode> suspects;
        // Their attributes are in a reply that the kernel has not made an inode of yet.
        std::vector<CachedNode> unborn;
        std::vector<std::pair<CachedNode, NodeName>> displaced = {};
        bool owners = false;
        bool everything = false;

        bool drops_names() const { return !suspects.empty() || !displaced.empty() || everything; }
        bool empty() const { return !drops_names() && unborn.empty() && !owners; }
    };

    void NoteOpen(const CachedNode& node) REQUIRES(mutex_);
    void Outdate(std::vector<CachedNode> nodes) EXCLUDES(mutex_);
    struct Batch {
        std::vector<CachedNode> suspects;
        bool empty = true;
        // And they outdated nothing.
        bool only_our_writes = true;
    };
    Batch TakeEvents() EXCLUDES(events_mutex_);
    void Suspect(std::vector<CachedNode> nodes) EXCLUDES(mutex_);
    void OutdateOpenFiles();
    [[noreturn]] void FollowEvents();
    std::optional<NodeName> LostName(const CachedNode& node);
    bool HasOtherOwner(const CachedNode& node) const;
    void DoChores(Chores chores);
    [[noreturn]] void AwaitChores();

    std::array<Client*, SDCARD_VIEW_FULL + 1> clients_ = {};
    EventQueue events_;
    HeldDirectories held_;
    // Zero is for no ticket.
    std::atomic<uint64_t> tags_version_ = 1;
    std::atomic<uint64_t> files_version_ = 1;

    // Held from reading events until the kernel has been told.
    Mutex events_mutex_;

    mutable Mutex mutex_;
    CacheIndex index_ GUARDED_BY(mutex_);
    // Open, with cached attributes. The alarm is set while there are any.
    std::set<CachedNode> open_ GUARDED_BY(mutex_);
    Chores chores_ GUARDED_BY(mutex_) = {
            .suspects = {}, .unborn = {}, .owners = false, .everything = true};
    std::condition_variable chores_added_;
    std::chrono::steady_clock::time_point dropping_until_ GUARDED_BY(mutex_);
    // Suspects between TakeEvents() and chores_.
    std::atomic<size_t> undecided_ = 0;
    // Then the move of a directory may go unnoticed.
    bool lacked_watch_ GUARDED_BY(mutex_) = false;
};

}  // namespace android::sdcardfs
