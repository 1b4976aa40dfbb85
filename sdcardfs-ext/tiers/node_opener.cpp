// SPDX-License-Identifier: Apache-2.0

#include "tiers/node_opener.h"

#include <fcntl.h>

#include <unordered_map>

#include "tiers/cache_keeper.h"
#include "util/mount_info.h"

namespace android::sdcardfs {
namespace {

class PathOpener final : public NodeOpener {
  public:
    explicit PathOpener(const TierContext& context) : NodeOpener(context) {}

    LowerId Identify(const struct stat& st) const override;
    ErrnoOr<unique_fd> Open(NodeId id, int flags) override;
    void Pin(borrowed_fd dir, const char* lower_name, NodeId id, uid_t uid) override;
    void Unpin(NodeId id) override;
    void Resume() override;

  private:
    using Pins = std::unordered_map<NodeId, FdRegistry::Held>;

    ErrnoOr<unique_fd> OpenAnew(NodeId id, int flags) EXCLUDES(moves_);
    ErrnoOr<unique_fd> OpenByPath(NodeId id, int flags) const;
    ErrnoOr<unique_fd> OpenUnlinked(NodeId id, int flags) const;

    mutable Mutex pins_mutex_;
    Pins pins_ GUARDED_BY(pins_mutex_);
};

LowerId PathOpener::Identify(const struct stat& st) const {
    // FAT renumbers an inode that has left the cache. An open file keeps its inode there, but a
    // working directory or a cover on our mount does not. So directories go by path alone, as
    // their access checks do.
    if (S_ISDIR(st.st_mode) && context_.lower.is_fat()) return {0, S_IFDIR};
    return LowerId::Of(st);
}

ErrnoOr<unique_fd> PathOpener::OpenUnlinked(NodeId id, int flags) const {
    SharedFd fd = context_.open_files.Get(id, false);
    if (fd == nullptr) {
        const MutexLock lock(pins_mutex_);
        const auto pin = pins_.find(id);
        if (pin == pins_.end()) return Fail(ESTALE);
        fd = pin->second.fd;
    }
    return Reopen(*fd, flags);
}

ErrnoOr<unique_fd> PathOpener::OpenByPath(NodeId id, int flags) const {
    const NodePath node = TRY(context_.nodes.PathOf(id));
    if (flags != O_PATH && !S_ISREG(node.lower.type) && !S_ISDIR(node.lower.type)) {
        return Fail(EINVAL);
    }
    if (node.unlinked) return OpenUnlinked(id, flags);

    auto fd = context_.lower.OpenPath(TRY(context_.shared_obb.StoredPath(node.path)), flags);
    if (!fd.ok()) {
        const int error = fd.error();
        const bool gone = error == ENOENT || error == ENOTDIR || error == ELOOP || error == EISDIR;
        return Fail(gone ? ESTALE : error);
    }
    if (id != kRootNode && Identify(TRY(Stat(*fd))) != node.lower) return Fail(ESTALE);
    return fd;
}

ErrnoOr<unique_fd> PathOpener::Open(NodeId id, int flags) {
    const SharedFd held = TRY(context_.cache_keeper.Directory(
            {context_.config.view, id}, [&] { return OpenAnew(id, O_RDONLY); }));
    if (held == nullptr) return OpenAnew(id, flags);
    // A listing needs a position of its own.
    return flags == O_PATH ? CheckFd(fcntl(held->get(), F_DUPFD_CLOEXEC, 0))
                           : OpenChild(*held, ".");
}

ErrnoOr<unique_fd> PathOpener::OpenAnew(NodeId id, int flags) {
    auto fd = OpenByPath(id, flags);
    if (fd.ok() || fd.error() != ESTALE) return fd;

    const WriterLock no_renames(moves_);
    return OpenByPath(id, flags);
}

void PathOpener::Pin(borrowed_fd dir, const char* lower_name, NodeId id, uid_t uid) {
    if (id == 0 || !context_.registry.Admit(uid).ok()) return;
    unique_fd fd(openat(dir.get(), lower_name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0) return;

    // The kernel holds the inode during this request, so the FUSE_FORGET that unpins it is
    // still to come.
    const MutexLock lock(pins_mutex_);
    if (pins_.contains(id)) return;
    const auto held =
            context_.registry.Hold(FdRegistry::kPin, std::move(fd),
                                   {.view = context_.config.view, .uid = uid, .node = id});
    if (held.ok()) pins_[id] = *held;
}

void PathOpener::Unpin(NodeId id) {
    // Closing a deleted file can take long, so that waits until the lock is released.
    Pins::node_type closed;
    const MutexLock lock(pins_mutex_);
    closed = pins_.extract(id);
    if (closed) context_.registry.Drop(closed.mapped());
}

void PathOpener::Resume() {
    const MutexLock lock(pins_mutex_);
    for (const auto& pin : context_.registry.Inherit(FdRegistry::kPin, context_.config.view)) {
        if (context_.nodes.LowerIdOf(pin.record.node).ok()) {
            pins_[pin.record.node] = pin;
        } else {
            context_.registry.Drop(pin);
        }
    }
}

class BackingInodeOpener final : public NodeOpener {
  public:
    BackingInodeOpener(const TierContext& context, const extfuse::Binding& binding)
        : NodeOpener(context), binding_(binding) {}

    ErrnoOr<unique_fd> Open(NodeId id, int flags) override { return binding_.Open(id, flags); }

    // The node table does not see the kernel's own lookups and renames.
    ErrnoOr<std::string> PathOf(NodeId id) override {
        return context_.shared_obb.ShownPath(TRY(context_.lower.PathOf(TRY(Open(id, O_PATH)))));
    }

    ErrnoOr<void> Fix(const std::string& path) override {
        NodeId id = kRootNode;
        for (const std::string& name : NamesIn(path)) id = TRY(binding_.Find(id, name));
        return binding_.Fix(id);
    }

  private:
    const extfuse::Binding binding_;
};

}  // namespace

ErrnoOr<SharedFd> NodeOpener::OpenOrShare(NodeId id, int flags) {
    if (SharedFd fd = context_.open_files.Get(id, flags == O_RDWR)) return fd;
    return std::make_shared<const unique_fd>(TRY(Open(id, flags)));
}

ErrnoOr<NodeOpener::Place> NodeOpener::PlaceOfFile(NodeId id) const {
    const NodePath node = TRY(context_.nodes.PathOf(id));
    if (node.unlinked) return Fail(ENOENT);

    const std::string path = TRY(context_.shared_obb.StoredPath(node.path));
    // Zero if there is no slash.
    const size_t name = path.rfind('/') + 1;
    const std::string_view parent(path.data(), name == 0 ? 0 : name - 1);
    Place place = {TRY(context_.lower.OpenPath(parent, O_PATH)), path.substr(name)};
    const struct stat st = TRY(context_.lower.StatChild(place.dir, place.name.c_str()));
    if (Identify(st) != node.lower) return Fail(ESTALE);
    return place;
}

ErrnoOr<NodeOpener::Place> NodeOpener::PlaceOf(NodeId id) {
    if (S_ISDIR(TRY(context_.nodes.LowerIdOf(id)).type)) return Place{TRY(Open(id, O_PATH)), "."};
    if (auto place = PlaceOfFile(id); place.ok()) return place;

    const WriterLock no_renames(moves_);
    return PlaceOfFile(id);
}

std::unique_ptr<NodeOpener> MakePathOpener(const TierContext& context) {
    return std::make_unique<PathOpener>(context);
}

std::unique_ptr<NodeOpener> MakeBackingInodeOpener(const TierContext& context,
                                                   const extfuse::Binding& binding) {
    return std::make_unique<BackingInodeOpener>(context, binding);
}

}  // namespace android::sdcardfs
