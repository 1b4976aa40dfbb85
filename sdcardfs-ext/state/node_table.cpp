// SPDX-License-Identifier: Apache-2.0

#include "state/node_table.h"

#include <algorithm>
#include <climits>
#include <utility>

#include <android-base/logging.h>

namespace android::sdcardfs {
namespace {

constexpr uint32_t kRootIndex = kRootNode;
constexpr size_t kWorthShrinking = 2048;

}  // namespace

NodeTable::NodeTable(const LowerId& root) {
    CHECK_EQ(Add(0, {0, "", ""}, root, 0).value_or(0), kRootIndex);
}

void NodeTable::Resume() {
    const WriterLock lock(mutex_);
    store_.Tidy();
    by_name_.clear();
    std::vector<uint32_t> live;
    for (uint32_t index = 1; index < store_.end(); index++) {
        if (store_.slot(index).link == 0) continue;
        store_.slot(index).children = 0;
        live.push_back(index);
    }
    size_ = live.size();
    shrink_at_ = size_ / 2;
    for (const uint32_t index : live) {
        const NodeStore::Link link = store_.GetLink(index);
        store_.slot(link.parent).children++;
        if (!link.unlinked) by_name_.emplace(Hash(link.parent, link.name), index);
    }
    for (const uint32_t index : live) {
        if (store_.slot(index).link != 0) Collect(index);
    }
}

bool NodeTable::Shrink() {
    const WriterLock lock(mutex_);
    if (size_ > shrink_at_) return false;
    // No minimum here: even a few nodes can each keep a page of their own in use.
    shrink_at_ = size_ / 2;
    store_.Tidy();
    by_name_ = decltype(by_name_)(by_name_.begin(), by_name_.end());
    return true;
}

size_t NodeTable::size() const {
    const ReaderLock lock(mutex_);
    return size_;
}

std::vector<NodeId> NodeTable::Ids() const {
    const ReaderLock lock(mutex_);
    std::vector<NodeId> ids;
    for (uint32_t index = 1; index < store_.end(); index++) {
        if (store_.slot(index).link != 0) ids.push_back(IdOf(index));
    }
    return ids;
}

uint32_t NodeTable::IndexOf(NodeId id) const {
    const auto index = static_cast<uint32_t>(id);
    const bool live = index < store_.end() && store_.slot(index).link != 0 && IdOf(index) == id;
    return live ? index : 0;
}

NodeId NodeTable::IdOf(uint32_t index) const {
    return NodeId{store_.slot(index).generation} << 32 | index;
}

uint64_t NodeTable::Hash(uint32_t parent, std::string_view name) const {
    return HashName(name, {key_[0] ^ parent, key_[1]}, false);
}

uint32_t NodeTable::FindChild(uint32_t parent, std::string_view name) const {
    if (parent == 0 || name.size() > NAME_MAX) return 0;
    for (auto [it, end] = by_name_.equal_range(Hash(parent, name)); it != end; ++it) {
        const NodeStore::Link link = store_.GetLink(it->second);
        if (link.parent == parent && link.name == name) return it->second;
    }
    return 0;
}

bool NodeTable::IsBelow(uint32_t index, uint32_t ancestor) const {
    while (index != 0 && index != ancestor) index = store_.GetLink(index).parent;
    return index != 0;
}

ErrnoOr<uint32_t> NodeTable::Add(uint32_t parent, const Entry& entry, const LowerId& lower,
                                 uid_t uid) {
    const uint32_t index = TRY(store_.AllocateSlot());
    NodeStore::Slot& slot = store_.slot(index);
    slot.lookups = 0;
    slot.lower_ino = lower.ino;
    slot.data_stamp = 0;
    slot.type = lower.type;
    slot.children = 0;
    const auto linked = store_.SetLink(index, {parent, entry.name, entry.lower_name, false, uid});
    if (!linked.ok()) {
        store_.FreeSlot(index);
        return Fail(linked.error());
    }
    store_.slot(parent).children++;
    by_name_.emplace(Hash(parent, entry.name), index);
    if (++size_ >= kWorthShrinking) shrink_at_ = std::max(shrink_at_, size_ / 2);
    return index;
}

void NodeTable::Unindex(uint32_t index) {
    const NodeStore::Link link = store_.GetLink(index);
    const auto [begin, end] = by_name_.equal_range(Hash(link.parent, link.name));
    by_name_.erase(std::find_if(begin, end, [index](auto entry) { return entry.second == index; }));
}

void NodeTable::Detach(uint32_t index) {
    if (index == 0 || store_.GetLink(index).unlinked) return;
    Unindex(index);
    store_.MarkUnlinked(index);
}

// One store moves the node, so a successor finds it in one place or the other. Its old parent is
// left for the caller to collect.
void NodeTable::Move(uint32_t index, const Entry& to, uid_t uid) {
    if (index == 0 || store_.GetLink(index).unlinked) return;
    const uint32_t old_parent = store_.GetLink(index).parent;
    const uint32_t parent = IndexOf(to.parent);
    Unindex(index);

    // After renames in the lower tree, our idea of who is below whom can be out of date.
    if (parent == 0 || IsBelow(parent, index) ||
        !store_.SetLink(index, {parent, to.name, to.lower_name, false, uid}).ok()) {
        store_.MarkUnlinked(index);
        return;
    }
    store_.slot(parent).children++;
    store_.slot(old_parent).children--;
    by_name_.emplace(Hash(parent, to.name), index);
}

// Frees the node, and then its ancestors, unless the kernel or a child still needs them.
void NodeTable::Collect(uint32_t index) {
    while (index > kRootIndex && store_.slot(index).lookups == 0 &&
           store_.slot(index).children == 0) {
        const uint32_t parent = store_.GetLink(index).parent;
        Detach(index);
        store_.FreeSlot(index);
        size_--;
        store_.slot(parent).children--;
        index = parent;
    }
}

ErrnoOr<void> NodeTable::Admit(uid_t uid) const {
    const ReaderLock lock(mutex_);
    return store_.Admit({uid});
}

ErrnoOr<NodeId> NodeTable::Remember(const Entry& entry, const LowerId& lower, const Payer& payer) {
    const WriterLock lock(mutex_);
    const uint32_t parent = IndexOf(entry.parent);
    if (parent == 0) return Fail(ESTALE);

    uint32_t index = FindChild(parent, entry.name);
    if (index == 0 || LowerId{store_.slot(index).lower_ino, store_.slot(index).type} != lower) {
        Detach(index);
        TRY(store_.Admit(payer));
        index = TRY(Add(parent, entry, lower, payer.uid));
    } else if (store_.GetLink(index).lower_name != entry.lower_name) {
        TRY(store_.Admit(payer));
        TRY(store_.SetLink(index, {parent, entry.name, entry.lower_name, false, payer.uid}));
    }
    store_.slot(index).lookups++;
    return IdOf(index);
}

ErrnoOr<NodeId> NodeTable::RememberNameless(const LowerId& lower, const Payer& payer) {
    const WriterLock lock(mutex_);
    TRY(store_.Admit(payer));
    const uint32_t index = TRY(Add(kRootIndex, {kRootNode, "", ""}, lower, payer.uid));
    Detach(index);
    store_.slot(index).lookups++;
    return IdOf(index);
}

bool NodeTable::Forget(NodeId id, uint64_t lookups) {
    const WriterLock lock(mutex_);
    const uint32_t index = IndexOf(id);
    if (index == 0) return true;

    uint64_t& count = store_.slot(index).lookups;
    count -= std::min(count, lookups);
    if (count != 0) return false;
    Collect(index);
    return true;
}

NodeId NodeTable::Find(NodeId parent, std::string_view name) const {
    const ReaderLock lock(mutex_);
    const uint32_t index = FindChild(IndexOf(parent), name);
    return index == 0 ? 0 : IdOf(index);
}

ErrnoOr<NodePath> NodeTable::PathOf(NodeId id) const {
    const ReaderLock lock(mutex_);
    uint32_t index = IndexOf(id);
    if (index == 0) return Fail(ESTALE);

    const NodeStore::Slot& slot = store_.slot(index);
    NodePath found = {{}, {slot.lower_ino, slot.type}, store_.GetLink(index).unlinked};
    for (size_t depth = 0; index != kRootIndex; depth++) {
        if (depth == 2 * kMaxDepth) return Fail(ENAMETOOLONG);
        const NodeStore::Link link = store_.GetLink(index);
        if (!found.path.empty()) found.path += '/';
        found.path.append(link.lower_name.rbegin(), link.lower_name.rend());
        index = link.parent;
    }
    std::ranges::reverse(found.path);
    return found;
}

ErrnoOr<NodeName> NodeTable::NameOf(NodeId id) const {
    const ReaderLock lock(mutex_);
    const uint32_t index = IndexOf(id);
    if (index == 0) return Fail(ESTALE);
    const NodeStore::Link link = store_.GetLink(index);
    if (index == kRootIndex || link.unlinked) return Fail(ENOENT);
    return NodeName{IdOf(link.parent), std::string(link.name)};
}

ErrnoOr<LowerId> NodeTable::LowerIdOf(NodeId id) const {
    const ReaderLock lock(mutex_);
    const uint32_t index = IndexOf(id);
    if (index == 0) return Fail(ESTALE);
    return LowerId{store_.slot(index).lower_ino, store_.slot(index).type};
}

ErrnoOr<std::string> NodeTable::LowerNameOf(NodeId id) const {
    const ReaderLock lock(mutex_);
    const uint32_t index = IndexOf(id);
    if (index == 0) return Fail(ESTALE);
    return std::string(store_.GetLink(index).lower_name);
}

bool NodeTable::IsWithin(NodeId id, NodeId ancestor) const {
    const ReaderLock lock(mutex_);
    return IsBelow(IndexOf(id), IndexOf(ancestor));
}

bool NodeTable::IsAstray(NodeId id) const {
    const ReaderLock lock(mutex_);
    uint32_t index = IndexOf(id);
    while (index != 0 && !store_.GetLink(index).unlinked) index = store_.GetLink(index).parent;
    return index != 0;
}

void NodeTable::Unlink(NodeId id) {
    const WriterLock lock(mutex_);
    Detach(IndexOf(id));
}

void NodeTable::Rename(NodeId moved_id, const Entry& from, NodeId target_id, const Entry& to,
                       bool exchange, uid_t uid) {
    const WriterLock lock(mutex_);
    const uint32_t moved = IndexOf(moved_id);
    const uint32_t target = IndexOf(target_id);
    if (moved == target) return;

    if (!exchange) Detach(target);
    Move(moved, to, uid);
    if (exchange) Move(target, from, uid);
    Collect(IndexOf(from.parent));
    Collect(IndexOf(to.parent));
}

// The directories above it are nodes that only it keeps.
ErrnoOr<void> NodeTable::Displace(NodeId id, std::string_view path, uid_t uid) {
    const WriterLock lock(mutex_);
    const uint32_t index = IndexOf(id);
    if (index <= kRootIndex) return Fail(ESTALE);
    TRY(store_.Admit({uid}));

    uint32_t parent = kRootIndex;
    const auto link = [&]() -> ErrnoOr<void> {
        mutex_.AssertHeld();
        for (size_t slash = 0; (slash = path.find('/')) != std::string_view::npos;) {
            const std::string_view name = path.substr(0, slash);
            parent = TRY(Add(parent, {0, name, name}, {0, S_IFDIR}, uid));
            Detach(parent);
            path.remove_prefix(slash + 1);
        }
        Detach(index);
        return store_.SetLink(index, {parent, path, path, true, uid});
    };
    const uint32_t old_parent = store_.GetLink(index).parent;
    const ErrnoOr<void> linked = link();
    if (linked.ok()) {
        store_.slot(parent).children++;
        store_.slot(old_parent).children--;
    }
    Collect(linked.ok() ? old_parent : parent);
    return linked;
}

uint64_t NodeTable::DataStampOf(NodeId id) const {
    const ReaderLock lock(mutex_);
    const uint32_t index = IndexOf(id);
    return index == 0 ? 0 : store_.slot(index).data_stamp;
}

uint64_t NodeTable::ExchangeDataStamp(NodeId id, uint64_t stamp) {
    const WriterLock lock(mutex_);
    const uint32_t index = IndexOf(id);
    return index == 0 ? 0 : std::exchange(store_.slot(index).data_stamp, stamp);
}

bool NodeTable::ReplaceDataStamp(NodeId id, uint64_t expected, uint64_t stamp) {
    const WriterLock lock(mutex_);
    const uint32_t index = IndexOf(id);
    if (index == 0 || store_.slot(index).data_stamp != expected) return false;
    store_.slot(index).data_stamp = stamp;
    return true;
}

}  // namespace android::sdcardfs
