// SPDX-License-Identifier: Apache-2.0

#include "tiers/watched_cache.h"

#include <fcntl.h>

#include "lower/inode_locks.h"
#include "tiers/cache_keeper.h"

namespace android::sdcardfs {
namespace {

class WatchedCache final : public ReplyCache, public CacheKeeper::Client {
  public:
    WatchedCache(const TierContext& context, fuse_session* session, NodeOpener* opener,
                 const Settings& elsewhere)
        : ReplyCache(elsewhere),
          context_(context),
          keeper_(context.cache_keeper),
          session_(session),
          opener_(*opener) {
        keeper_.Add(context.config.view, this);
    }

    bool Keeps(const Tag& tag) const override {
        return context_.is_view() || context_.policy.IsCoveredFolder(tag);
    }

    bool drops_entries() const override { return true; }

    Ticket Begin() const override { return keeper_.Now(); }

    void Watch(Ticket* ticket, const Tag& tag, NodeId dir, borrowed_fd fd) override {
        if (!Keeps(tag)) return;
        keeper_.Watch(Node(dir), fd, false);
        ticket->files = keeper_.Now().files;
    }

    void SetTimeouts(const Ticket& ticket, const Entry& entry, const Tag& tag,
                     const struct stat& st, fuse_entry_param* reply) override {
        if (!Keeps(tag)) return ReplyCache::SetTimeouts(ticket, entry, tag, st, reply);
        if (!keeper_.Name(Node(reply->ino), st.st_ino, entry.parent, entry.name,
                          reply->attr.st_uid) ||
            ticket != keeper_.Now())
            return;
        reply->entry_timeout = kForever;
        reply->attr_timeout = AttributeTimeout(ticket, reply->ino, st);
    }

    double AttributeTimeout(const Ticket& ticket, NodeId id, const struct stat& st) override {
        const std::optional<bool> kept = keeper_.KeepAttributes(ticket, Node(id), st);
        if (!kept) return FixedTimeout(st);
        return *kept ? kForever : 0;
    }

    bool IsCached(NodeId id) const override { return keeper_.IsCached(Node(id)); }

    void BeginChange() override { keeper_.BeginChange(); }

    void EndChange() override {
        keeper_.Settle();
        keeper_.EndChange();
    }

    void Renamed(bool retags_tree) override {
        keeper_.SettleRename();
        if (retags_tree) keeper_.OwnersChanged();
    }

    void Opened(NodeId id, bool writable) override {
        // Reads stop at the cached size.
        keeper_.Settle();
        keeper_.Opened(Node(id), writable);
    }

    void Forgotten(NodeId id) override { keeper_.Forgotten(Node(id)); }

    bool MayMislead(const Tag& tag) override { return Keeps(tag) && keeper_.IsDroppingNames(); }

    void Displaced(NodeId id, const NodeName& name) override {
        if (Keeps(TagOf(name.parent).value_or(Tag()))) keeper_.Displaced(Node(id), name);
    }

    bool IsAstray(NodeId id) const override { return context_.nodes.IsAstray(id); }

    fuse_session* session() const override { return session_; }

    bool IsOpen(NodeId id, bool for_writing) const override {
        return context_.open_files.Get(id, for_writing) != nullptr;
    }

    std::vector<NodeId> KeptNodes() const override {
        std::vector<NodeId> ids = context_.nodes.Ids();
        if (context_.is_view()) return ids;
        std::erase_if(ids, [this](NodeId id) { return !Keeps(TagOf(id).value_or(Tag())); });
        return ids;
    }

    ErrnoOr<NodeName> NameOf(NodeId id) const override { return context_.nodes.NameOf(id); }

    std::optional<uid_t> OwnerOf(NodeId id) const override {
        if (!context_.is_view()) return {};
        return context_.policy.OwnerOf(context_.config, TagOf(id).value_or(Tag()), 0).uid;
    }

    bool Recheck(NodeId id, const NodeName& name) override {
        return Leads(name, id).value_or(false);
    }

  private:
    CachedNode Node(NodeId id) const { return {context_.config.view, id}; }

    ErrnoOr<Tag> TagOf(NodeId id) const {
        return context_.tagger.OfPath(TRY(context_.nodes.PathOf(id)).path);
    }

    ErrnoOr<bool> Leads(const NodeName& name, NodeId id);

    const TierContext context_;
    CacheKeeper& keeper_;
    fuse_session* const session_;
    NodeOpener& opener_;
};

ErrnoOr<bool> WatchedCache::Leads(const NodeName& name, NodeId id) {
    const LowerId lower_id = TRY(context_.nodes.LowerIdOf(id));
    const unique_fd dir = TRY(opener_.Open(name.parent, O_PATH));
    // Named first, so that no change falls between the look and the first event.
    keeper_.Watch(Node(name.parent), dir, false);
    if (!keeper_.Name(Node(id), lower_id.ino, name.parent, name.name, {})) return false;
    {
        // Waits for a change through this node, until the node table has followed.
        const uint64_t dir_ino = TRY(context_.nodes.LowerIdOf(name.parent)).ino;
        const ReaderLock lock(context_.inode_locks.Directory(dir_ino));
        const LowerEntry found = TRY(context_.lower.Find(dir, name.name.c_str()));
        const Tag tag = TRY(TagOf(id));
        const struct stat shown = TRY(context_.shared_obb.Shown(found.st, tag));
        if (!Keeps(tag) || opener_.Identify(shown) != lower_id) {
            return false;
        }
    }
    // Another directory can have its place, and on ext4 even its inode number.
    if (keeper_.IsWatched(Node(id))) keeper_.Watch(Node(id), TRY(opener_.Open(id, O_PATH)), true);
    return true;
}

}  // namespace

std::unique_ptr<ReplyCache> MakeWatchedCache(const TierContext& context, fuse_session* session,
                                             NodeOpener* opener,
                                             const ReplyCache::Settings& elsewhere) {
    if (!CanCacheWithoutGate(context)) return std::make_unique<ReplyCache>(elsewhere);
    return std::make_unique<WatchedCache>(context, session, opener, elsewhere);
}

}  // namespace android::sdcardfs
