// SPDX-License-Identifier: Apache-2.0

#include "node_table.h"

#include <algorithm>

namespace android::extfuse {

std::shared_ptr<Node> NodeTable::Remember(File file, const struct stat& st) {
    const std::lock_guard lock(lock_);
    const auto [known, is_new] =
            ids_.try_emplace({file.source, st.st_dev, st.st_ino}, last_id_ + 1);
    Entry& entry = entries_[known->second];
    if (is_new) entry = {std::make_shared<Node>(++last_id_, std::move(file), st), known->first, 0};
    entry.lookups++;
    return entry.node;
}

void NodeTable::Forget(uint64_t id, uint64_t lookups) {
    // Closing a deleted file frees its blocks, which takes too long to do under the lock.
    std::shared_ptr<Node> last;
    const std::lock_guard lock(lock_);
    const auto found = entries_.find(id);
    if (found == entries_.end()) return;

    Entry& entry = found->second;
    entry.lookups -= std::min(lookups, entry.lookups);
    if (entry.lookups > 0) return;
    last = std::move(entry.node);
    ids_.erase(entry.lower);
    entries_.erase(found);
}

std::shared_ptr<Node> NodeTable::Find(uint64_t id) const {
    const std::lock_guard lock(lock_);
    const auto found = entries_.find(id);
    return found == entries_.end() ? nullptr : found->second.node;
}

std::shared_ptr<Node> NodeTable::Find(size_t source, const struct stat& st) const {
    const std::lock_guard lock(lock_);
    const auto found = ids_.find({source, st.st_dev, st.st_ino});
    return found == ids_.end() ? nullptr : entries_.at(found->second).node;
}

}  // namespace android::extfuse
