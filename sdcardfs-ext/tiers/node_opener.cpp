// SPDX-License-Identifier: Apache-2.0

#include "tiers/node_opener.h"

#include <fcntl.h>

#include <unordered_map>

#include "lower/whereabouts.h"
#include "tiers/cache_keeper.h"
#include "util/mount_info.h"

namespace android::sdcardfs {
namespace {

// In place of a directory's file handle, which is kept as its data stamp: it is not followed.
constexpr uint64_t kNoHandle = 1;

class PathOpener final : public NodeOpener {
  public:
    explicit PathOpener(const TierContext& context) : NodeOpener(context) {}

    LowerId Identify(const struct stat& st) const override;
    ErrnoOr<unique_fd> Open(NodeId id, int flags) override;
    void Pin(borrowed_fd dir, const char* lower_name, NodeId id, uid_t uid) override;
    void Unpin(NodeId id) override;
    void Bury(NodeId id, const struct stat& st) override;
    std::optional<struct stat> Remains(NodeId id) const override;
    bool goes_by_path() const override { return true; }
    void NoteDirectory(NodeId id) override;
    ErrnoOr<Followed> Follow(NodeId id, uid_t uid, const SharedFd& file) override;
    ErrnoOr<void> Fix(const std::string& path) override;
    void Resume() override;

  private:
    using Pins = std::unordered_map<NodeId, FdRegistry::Held>;

    ErrnoOr<unique_fd> OpenAnew(NodeId id, int flags) EXCLUDES(moves_);
    ErrnoOr<unique_fd> OpenByPath(NodeId id, int flags) const;
    ErrnoOr<unique_fd> OpenUnlinked(NodeId id, const NodePath& node, int flags) const;
    // The node's lower file, wherever it is, or null.
    SharedFd Held(NodeId id) const;
    void Hold(NodeId id, uid_t uid, unique_fd fd);

    mutable Mutex pins_mutex_;
    Pins pins_ GUARDED_BY(pins_mutex_);
    std::unordered_map<NodeId, struct stat> buried_ GUARDED_BY(pins_mutex_);
};

LowerId PathOpener::Identify(const struct stat& st) const {
    // FAT renumbers an inode that has left the cache. An open file keeps its inode there, but a
    // working directory or a cover on our mount does not. So directories go by path alone, as
    // their access checks do.
    if (S_ISDIR(st.st_mode) && context_.lower.is_fat()) return {0, S_IFDIR};
    return LowerId::Of(st);
}

SharedFd PathOpener::Held(NodeId id) const {
    if (SharedFd fd = context_.open_files.Get(id, false)) return fd;
    {
        const MutexLock lock(pins_mutex_);
        if (const auto pin = pins_.find(id); pin != pins_.end()) return pin->second.fd;
    }
    const uint64_t handle = context_.nodes.DataStampOf(id);
    if (handle <= kNoHandle || !S_ISDIR(context_.nodes.LowerIdOf(id).value_or(LowerId()).type)) {
        return nullptr;
    }
    auto dir = OpenDirectoryByHandle(context_.lower, handle);
    return dir.ok() ? std::make_shared<const unique_fd>(*std::move(dir)) : nullptr;
}

ErrnoOr<unique_fd> PathOpener::OpenUnlinked(NodeId id, const NodePath& node, int flags) const {
    const SharedFd fd = Held(id);
    if (fd == nullptr) return Fail(ESTALE);
    // The access check went by the node's path, so the file must be there or nowhere.
    if (!IsAt(context_.lower, *fd, TRY(context_.shared_obb.StoredPath(node.path)))) {
        const auto path = WhereIs(context_.lower, *fd);
        if (path.ok() || path.error() != ENOENT) return Fail(ESTALE);
    }
    return Reopen(*fd, flags);
}

ErrnoOr<unique_fd> PathOpener::OpenByPath(NodeId id, int flags) const {
    const NodePath node = TRY(context_.nodes.PathOf(id));
    if (flags != O_PATH && !S_ISREG(node.lower.type) && !S_ISDIR(node.lower.type)) {
        return Fail(EINVAL);
    }
    if (node.unlinked) return OpenUnlinked(id, node, flags);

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
    if (fd >= 0) Hold(id, uid, std::move(fd));
}

void PathOpener::Hold(NodeId id, uid_t uid, unique_fd fd) {
    // The kernel holds the inode during this request, so the FUSE_FORGET that unpins it is still
    // to come.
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
    buried_.erase(id);
}

void PathOpener::Bury(NodeId id, const struct stat& st) {
    if (id == 0) return;
    const MutexLock lock(pins_mutex_);
    (buried_[id] = st).st_nlink--;
}

std::optional<struct stat> PathOpener::Remains(NodeId id) const {
    const MutexLock lock(pins_mutex_);
    const auto buried = buried_.find(id);
    return buried == buried_.end() ? std::nullopt : std::optional(buried->second);
}

void PathOpener::NoteDirectory(NodeId id) {
    if (context_.nodes.DataStampOf(id) != 0) return;
    const auto name = [&]() -> ErrnoOr<uint64_t> {
        if (context_.lower.is_fat()) return Fail(EOPNOTSUPP);
        const NodePath node = TRY(context_.nodes.PathOf(id));
        return HandleOfDirectory(context_.lower, TRY(context_.shared_obb.StoredPath(node.path)),
                                 node.lower.ino);
    };
    const ErrnoOr<uint64_t> handle = name();
    if (handle.ok() || handle.error() == EOPNOTSUPP) {
        context_.nodes.ReplaceDataStamp(id, 0, handle.value_or(kNoHandle));
    }
}

ErrnoOr<void> PathOpener::Fix(const std::string& path) {
    NodeId id = kRootNode;
    for (const std::string& name : NamesIn(path)) id = context_.nodes.Find(id, name);
    context_.nodes.ExchangeDataStamp(id, kNoHandle);
    return {};
}

ErrnoOr<NodeOpener::Followed> PathOpener::Follow(NodeId id, uid_t uid, const SharedFd& file) {
    const WriterLock no_renames(moves_);
    if (OpenByPath(id, O_PATH).ok()) return Followed{id, {}};
    SharedFd held = Held(id);
    if (held == nullptr && file != nullptr) {
        TRY(context_.registry.Admit(uid));
        Hold(id, uid, TRY(Reopen(*file, O_PATH)));
        held = Held(id);
    } else if (held == nullptr && !S_ISDIR(TRY(context_.nodes.LowerIdOf(id)).type)) {
        id = TRY(context_.nodes.NameOf(id)).parent;
        if (!OpenByPath(id, O_PATH).ok()) held = Held(id);
    }
    if (held == nullptr) return Fail(ESTALE);

    Followed followed = {id, {}};
    if (const auto name = context_.nodes.NameOf(id); name.ok()) followed.name = *name;
    const auto path = WhereIs(context_.lower, *held);
    if (path.ok()) {
        const std::string before = TRY(context_.nodes.PathOf(id)).path;
        TRY(context_.nodes.Displace(id, context_.shared_obb.ShownPath(*path, before), uid));
    } else if (path.error() == ENOENT) {
        context_.nodes.Unlink(id);
    } else {
        return Fail(ESTALE);
    }
    return followed;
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

    // The node table does not see the kernel's own lookups and renames. Files in the shared OBB
    // directory have the same account for every user.
    ErrnoOr<std::string> PathOf(NodeId id) override {
        return context_.shared_obb.ShownPath(TRY(context_.lower.PathOf(TRY(Open(id, O_PATH)))),
                                             "0");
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
