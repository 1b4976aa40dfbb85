// SPDX-License-Identifier: Apache-2.0

#include "tiers/node_opener.h"

#include <fcntl.h>

namespace android::sdcardfs {

LowerId NodeOpener::Identify(const struct stat& st) const {
    // An open file or a backing inode keeps its number, but nothing holds a working directory's or
    // a cover's. Those go by their path alone, as their verdict does.
    if (S_ISDIR(st.st_mode) && !binding_ && volume_.lower.is_fat()) {
        return {0, S_IFDIR};
    }
    return LowerId::Of(st);
}

ErrnoOr<unique_fd> NodeOpener::OpenUnlinked(NodeId id, int flags) const {
    SharedFd fd = open_files_.Get(id, false);
    if (fd == nullptr) {
        const std::lock_guard lock(pins_mutex_);
        const auto pin = pins_.find(id);
        if (pin == pins_.end()) return Fail(ESTALE);
        fd = pin->second.fd;
    }
    return Reopen(*fd, flags);
}

ErrnoOr<unique_fd> NodeOpener::OpenByPath(NodeId id, int flags) const {
    const NodePath node = TRY(nodes_.PathOf(id));
    if (flags != O_PATH && !S_ISREG(node.lower.type) && !S_ISDIR(node.lower.type)) {
        return Fail(EINVAL);
    }
    if (node.unlinked) return OpenUnlinked(id, flags);

    auto fd = volume_.lower.OpenPath(TRY(volume_.StoredPath(node.path)), flags);
    if (!fd.ok()) {
        const int error = fd.error();
        const bool gone = error == ENOENT || error == ENOTDIR || error == ELOOP || error == EISDIR;
        return Fail(gone ? ESTALE : error);
    }
    if (id != kRootNode && Identify(TRY(Stat(*fd))) != node.lower) return Fail(ESTALE);
    return fd;
}

ErrnoOr<unique_fd> NodeOpener::Open(NodeId id, int flags) {
    if (binding_) return binding_->Open(id, flags);

    auto fd = OpenByPath(id, flags);
    if (fd.ok() || fd.error() != ESTALE) return fd;

    const std::unique_lock settled(moves_);
    return OpenByPath(id, flags);
}

ErrnoOr<NodeOpener::Place> NodeOpener::PlaceOfFile(NodeId id) const {
    const NodePath node = TRY(nodes_.PathOf(id));
    if (node.unlinked) return Fail(ENOENT);

    const std::string path = TRY(volume_.StoredPath(node.path));
    // Zero if there is no slash.
    const size_t name = path.rfind('/') + 1;
    const std::string_view parent(path.data(), name == 0 ? 0 : name - 1);
    Place place = {TRY(volume_.lower.OpenPath(parent, O_PATH)), path.substr(name)};
    const struct stat st = TRY(volume_.lower.StatChild(place.dir, place.name.c_str()));
    if (Identify(st) != node.lower) return Fail(ESTALE);
    return place;
}

ErrnoOr<NodeOpener::Place> NodeOpener::PlaceOf(NodeId id) {
    if (S_ISDIR(TRY(nodes_.LowerIdOf(id)).type)) return Place{TRY(Open(id, O_PATH)), "."};
    if (auto place = PlaceOfFile(id); place.ok()) return place;

    const std::unique_lock settled(moves_);
    return PlaceOfFile(id);
}

ErrnoOr<SharedFd> NodeOpener::OpenOrShare(NodeId id, int flags) {
    if (SharedFd fd = open_files_.Get(id, flags == O_RDWR)) return fd;
    return std::make_shared<const unique_fd>(TRY(Open(id, flags)));
}

void NodeOpener::Pin(borrowed_fd dir, const char* lower_name, const FdRegistry::Record& pin) {
    if (binding_ || pin.node == 0 || !volume_.registry.Admit(pin.uid).ok()) return;
    unique_fd fd(openat(dir.get(), lower_name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0) return;

    // The kernel holds the inode during the request, so its FORGET is still to come.
    const std::lock_guard lock(pins_mutex_);
    if (pins_.contains(pin.node)) return;
    if (const auto held = volume_.registry.Hold(FdRegistry::kPin, std::move(fd), pin); held.ok()) {
        pins_[pin.node] = *held;
    }
}

void NodeOpener::Unpin(NodeId id) {
    // Closing a deleted file can take long, so that waits until the lock is released.
    decltype(pins_)::node_type closed;
    const std::lock_guard lock(pins_mutex_);
    closed = pins_.extract(id);
    if (closed) volume_.registry.Drop(closed.mapped());
}

void NodeOpener::ResumePins(uint8_t view) {
    for (const FdRegistry::Held& pin : volume_.registry.Inherit(FdRegistry::kPin, view)) {
        pins_[pin.record.node] = pin;
        if (!nodes_.LowerIdOf(pin.record.node).ok()) Unpin(pin.record.node);
    }
}

}  // namespace android::sdcardfs
