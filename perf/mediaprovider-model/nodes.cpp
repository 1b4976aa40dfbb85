// SPDX-License-Identifier: Apache-2.0

#include "nodes.h"

#include <utility>

namespace android::mediaprovider_model {

Nodes::Nodes() {
    nodes_[kRoot] = {};
}

std::string Nodes::Path(Id id) const {
    const std::lock_guard lock(mutex_);
    std::string path;
    while (id != kRoot) {
        const Node& node = nodes_.at(id);
        path.insert(0, node.name).insert(0, "/");
        id = node.parent;
    }
    return path;
}

Nodes::Found Nodes::Acquire(Id parent, const std::string& name, bool is_directory) {
    const std::lock_guard lock(mutex_);
    const auto [child, is_new] = nodes_.at(parent).children.try_emplace(name, next_id_);
    Node& node = nodes_[child->second];
    if (is_new) {
        ++next_id_;
        ++nodes_.at(parent).dependants;
        node.parent = parent;
        node.name = name;
    }
    node.is_directory = is_directory;
    ++node.lookups;
    return {child->second, node.name == name ? "" : std::exchange(node.name, name)};
}

int Nodes::Forget(Id id, uint64_t lookups) {
    if (id == kRoot) return 0;
    const std::lock_guard lock(mutex_);
    Node& node = nodes_.at(id);
    node.lookups -= lookups;
    const int backing_id = node.lookups == 0 ? std::exchange(node.backing_id, 0) : 0;
    DropIfUnused(id);
    return backing_id;
}

bool Nodes::IsDirectory(Id parent, const std::string& name) const {
    const std::lock_guard lock(mutex_);
    const auto& children = nodes_.at(parent).children;
    const auto child = children.find(name);
    return child != children.end() && nodes_.at(child->second).is_directory;
}

void Nodes::Remove(Id parent, const std::string& name) {
    const std::lock_guard lock(mutex_);
    nodes_.at(parent).children.erase(name);
}

void Nodes::Move(Id parent, const std::string& name, Id new_parent, const std::string& new_name) {
    const std::lock_guard lock(mutex_);
    const auto child = nodes_.at(parent).children.extract(name);
    nodes_.at(new_parent).children.erase(new_name);
    if (!child) return;

    Node& node = nodes_.at(child.mapped());
    node.parent = new_parent;
    node.name = new_name;
    nodes_.at(new_parent).children.emplace(new_name, child.mapped());
    ++nodes_.at(new_parent).dependants;
    --nodes_.at(parent).dependants;
    DropIfUnused(parent);
}

int Nodes::BackingId(Id id, const std::function<int()>& open) {
    const std::lock_guard lock(mutex_);
    int& backing_id = nodes_.at(id).backing_id;
    if (backing_id == 0) backing_id = open();
    return backing_id;
}

void Nodes::DropIfUnused(Id id) {
    while (id != kRoot) {
        const Node& node = nodes_.at(id);
        if (node.lookups != 0 || node.dependants != 0) return;
        Node& parent = nodes_.at(node.parent);
        const auto entry = parent.children.find(node.name);
        if (entry != parent.children.end() && entry->second == id) parent.children.erase(entry);
        --parent.dependants;
        nodes_.erase(std::exchange(id, node.parent));
    }
}

}  // namespace android::mediaprovider_model
