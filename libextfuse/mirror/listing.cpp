// SPDX-License-Identifier: Apache-2.0

#include "listing.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace android::extfuse {

void Listing::Update(std::vector<DirEntry> entries) {
    if (std::cmp_greater(entries.size(), INT32_MAX - last_position_)) *this = {};

    std::unordered_map<std::string_view, int64_t> known(entries_.size());
    for (const Entry& entry : entries_) known.emplace(entry.name, entry.position);

    std::vector<Entry> updated;
    updated.reserve(entries.size());
    for (DirEntry& entry : entries) {
        const auto found = known.find(entry.name);
        const int64_t position = found != known.end() ? found->second : ++last_position_;
        updated.push_back({std::move(entry), position});
    }
    if (!known.empty()) std::ranges::sort(updated, {}, &Entry::position);
    entries_ = std::move(updated);
}

std::span<const Listing::Entry> Listing::After(int64_t position) const {
    return {std::ranges::upper_bound(entries_, position, {}, &Entry::position), entries_.end()};
}

}  // namespace android::extfuse
