// SPDX-License-Identifier: Apache-2.0

#include "tiers/cache_index.h"

#include <algorithm>
#include <limits>

#include "policy/names.h"
#include "util/unicode.h"

namespace android::sdcardfs {
namespace {

constexpr uint64_t kLast = std::numeric_limits<uint64_t>::max();

uint64_t HashIgnoringCase(std::string text) {
    for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return std::hash<std::string>()(text);
}

// What neither case folding nor decomposition changes: ASCII but for letters, and CJK ideographs.
std::string Skeleton(std::string_view name) {
    std::string skeleton;
    while (!name.empty()) {
        const Character character = TakeCharacter(&name);
        const char32_t code = character.code.value_or('a');
        const bool kept = code < 0x80 ? isalpha(static_cast<int>(code)) == 0
                                      : code >= 0x4e00 && code <= 0x9fff;
        if (kept) skeleton += character.bytes;
    }
    return skeleton;
}

template <typename Map>
void EraseValue(Map* map, const typename Map::key_type& key, const CachedNode& node) {
    const auto [begin, end] = map->equal_range(key);
    map->erase(std::find_if(begin, end, [&](const auto& each) { return each.second == node; }));
}

}  // namespace

CacheIndex::Place CacheIndex::PlaceOf(int watch, std::string_view name) {
    const std::string plain = IsPlainName(name) ? std::string(name) : WithoutAliases(name);
    const uint64_t spelling = HashIgnoringCase(plain);
    const bool ascii = std::ranges::all_of(plain, [](unsigned char c) { return c < 0x80; });
    return {watch, ascii ? spelling : HashIgnoringCase(Skeleton(plain)), spelling};
}

// It could stand for any name in the directory.
bool CacheIndex::IsShortName(std::string_view name) const {
    return has_short_names_ && name.find('~') != std::string_view::npos;
}

std::vector<CachedNode> CacheIndex::Between(const Place& first, const Place& last) const {
    std::vector<CachedNode> nodes;
    for (auto it = by_place_.lower_bound({first, {}}); it != by_place_.end() && it->first <= last;
         ++it) {
        nodes.push_back(it->second);
    }
    return nodes;
}

std::vector<CachedNode> CacheIndex::ChildrenOf(int watch) const {
    return Between({watch, 0, 0}, {watch, kLast, kLast});
}

std::vector<CachedNode> CacheIndex::Find(int watch, std::string_view name) const {
    if (IsShortName(name)) return ChildrenOf(watch);
    const Place place = PlaceOf(watch, name);
    std::vector<CachedNode> nodes = Between(place, place);
    if (nodes.empty()) nodes = Between({watch, place.family, 0}, {watch, place.family, kLast});
    return nodes;
}

int CacheIndex::WatchOf(const CachedNode& dir) const {
    const auto item = items_.find(dir);
    return item == items_.end() ? -1 : item->second.watch;
}

int CacheIndex::SetWatch(const CachedNode& dir, int watch) {
    const int old = std::exchange(items_[dir].watch, watch);
    if (watch >= 0) by_watch_.emplace(watch, dir);
    if (old < 0) return -1;
    EraseValue(&by_watch_, old, dir);
    return by_watch_.contains(old) ? -1 : old;
}

void CacheIndex::SetIno(const CachedNode& node, Item* item, uint64_t ino) {
    if (item->ino == ino) return;
    if (item->ino != 0) EraseValue(&by_ino_, item->ino, node);
    if (ino != 0) by_ino_.emplace(ino, node);
    item->ino = ino;
}

int CacheIndex::Erase(const CachedNode& node) {
    const auto item = items_.find(node);
    if (item == items_.end()) return -1;
    Unname(node);
    SetIno(node, &item->second, 0);
    const int unused = SetWatch(node, -1);
    items_.erase(item);
    return unused;
}

bool CacheIndex::Name(const CachedNode& node, uint64_t ino, NodeId dir, std::string_view name) {
    const int watch = WatchOf({node.view, dir});
    Item& item = items_[node];
    SetIno(node, &item, ino);
    std::optional<Place> place;
    if (watch >= 0 && !IsShortName(name)) place = PlaceOf(watch, name);
    if (place != item.place) {
        if (item.place) by_place_.erase({*item.place, node});
        if (place) by_place_.emplace(*place, node);
        item.place = place;
    }
    return place.has_value();
}

void CacheIndex::Unname(const CachedNode& node) {
    const auto item = items_.find(node);
    if (item == items_.end()) return;
    if (const auto place = std::exchange(item->second.place, {})) by_place_.erase({*place, node});
}

bool CacheIndex::IsNamed(const CachedNode& node) const {
    if (node.id == kRootNode) return true;
    const auto item = items_.find(node);
    if (item == items_.end()) return false;
    const std::optional<Place>& place = item->second.place;
    return place && by_watch_.contains(place->watch);
}

std::optional<uid_t> CacheIndex::OwnerOf(const CachedNode& node) const {
    const auto item = items_.find(node);
    return item == items_.end() ? std::nullopt : item->second.owner;
}

void CacheIndex::KeepAttributes(const CachedNode& node) {
    Item& item = items_[node];
    item.has_attributes = true;
    item.opened_since = false;
}

void CacheIndex::Opened(const CachedNode& node) {
    if (const auto item = items_.find(node); item != items_.end()) item->second.opened_since = true;
}

bool CacheIndex::KeepsAllAttributes(const CachedNode& node) const {
    return KeepsAttributes(node) && !items_.at(node).opened_since;
}

bool CacheIndex::KeepsAttributes(const CachedNode& node) const {
    const auto item = items_.find(node);
    return item != items_.end() && item->second.has_attributes;
}

void CacheIndex::Outdate(const CachedNode& node, Effects* effects) {
    const auto item = items_.find(node);
    if (item != items_.end() && std::exchange(item->second.has_attributes, false)) {
        effects->outdated.push_back(node);
    }
}

void CacheIndex::OutdateAll(Effects* effects) {
    for (const auto& [node, item] : items_) Outdate(node, effects);
}

std::vector<CachedNode> CacheIndex::TwinsOf(const CachedNode& node) const {
    std::vector<CachedNode> twins;
    const auto item = items_.find(node);
    if (item == items_.end()) return twins;
    for (auto [it, end] = by_ino_.equal_range(item->second.ino); it != end; ++it) {
        if (it->second != node) twins.push_back(it->second);
    }
    return twins;
}

// A walk may still get past the cached entry of a moved directory. Without their attributes, the
// files below it send a request, which fails with ESTALE and makes the kernel look the path up
// again.
void CacheIndex::Suspect(const CachedNode& node, Effects* effects) {
    Unname(node);
    effects->suspects.push_back(node);
    std::set<int> seen;
    for (std::vector<CachedNode> pending = {node}; !pending.empty();) {
        const CachedNode next = pending.back();
        pending.pop_back();
        Outdate(next, effects);
        const int watch = WatchOf(next);
        if (watch < 0 || !seen.insert(watch).second) continue;
        std::ranges::copy(ChildrenOf(watch), std::back_inserter(pending));
    }
}

std::vector<CachedNode> CacheIndex::Apply(const inotify_event& event, Effects* effects) {
    const bool relinks = (event.mask & (IN_CREATE | IN_DELETE | IN_MOVE)) != 0;
    if (relinks || event.len == 0) {
        for (auto [it, end] = by_watch_.equal_range(event.wd); it != end; ++it) {
            Outdate(it->second, effects);
        }
    }
    if ((event.mask & IN_IGNORED) != 0) {
        for (auto dir = by_watch_.find(event.wd); dir != by_watch_.end();
             dir = by_watch_.find(event.wd)) {
            SetWatch(CachedNode(dir->second), -1);
        }
        for (const CachedNode& child : ChildrenOf(event.wd)) Suspect(child, effects);
    }
    if (event.len == 0) return {};

    // A new name matters only where it had stood for a file in another case.
    const Place place = PlaceOf(event.wd, event.name);
    std::vector<CachedNode> named =
            (event.mask & IN_CREATE) != 0 ? Between(place, place) : Find(event.wd, event.name);
    for (const CachedNode& node : named) {
        std::vector<CachedNode> nodes = TwinsOf(node);
        nodes.push_back(node);
        for (const CachedNode& each : nodes) {
            if (relinks && IsNamed(each)) Suspect(each, effects);
            Outdate(each, effects);
        }
    }
    return named;
}

}  // namespace android::sdcardfs
