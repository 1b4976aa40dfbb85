// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/inotify.h>

#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "state/node_table.h"

namespace android::sdcardfs {

// A node of one of the connections to a source, which its sdcard_view identifies.
struct CachedNode {
    uint8_t view;
    NodeId id;

    auto operator<=>(const CachedNode&) const = default;
};

// Finds the nodes that an inotify event on a lower directory concerns. Not thread-safe.
class CacheIndex {
  public:
    struct Effects {
        // Nodes whose attributes the kernel must drop.
        std::vector<CachedNode> outdated;
        // Nodes that may have lost their name. They are unnamed here until Name() is called again.
        std::vector<CachedNode> suspects;
    };

    explicit CacheIndex(bool has_short_names) : has_short_names_(has_short_names) {}

    // The inotify watch of a directory, or -1.
    int WatchOf(const CachedNode& dir) const;
    // These two return the watch that nobody needs any more, or -1.
    int SetWatch(const CachedNode& dir, int watch);
    int Erase(const CachedNode& node);

    // Records that the node, with this lower inode, is `name` in `dir`. Returns whether events will
    // tell of a change to that.
    bool Name(const CachedNode& node, uint64_t ino, NodeId dir, std::string_view name);
    void Unname(const CachedNode& node);
    bool IsNamed(const CachedNode& node) const;

    // The owner in the last entry that the kernel got.
    void SetOwner(const CachedNode& node, uid_t owner) { items_[node].owner = owner; }
    std::optional<uid_t> OwnerOf(const CachedNode& node) const;

    // Records that the kernel is caching its attributes, which Effects then names once.
    void KeepAttributes(const CachedNode& node);
    bool KeepsAttributes(const CachedNode& node) const;
    // A read makes the kernel drop the access time by itself, and ask at the next stat().
    void Opened(const CachedNode& node);
    bool KeepsAllAttributes(const CachedNode& node) const;
    void Outdate(const CachedNode& node, Effects* effects);
    void OutdateAll(Effects* effects);
    // The other nodes of the same lower file.
    std::vector<CachedNode> TwinsOf(const CachedNode& node) const;

    // Returns the nodes that have the event's name.
    std::vector<CachedNode> Apply(const inotify_event& event, Effects* effects);

  private:
    // Names that a lower file system could take for one another have the same `family`.
    struct Place {
        int watch;
        uint64_t family;
        uint64_t spelling;

        auto operator<=>(const Place&) const = default;
    };
    struct Item {
        uint64_t ino = 0;
        std::optional<Place> place;
        std::optional<uid_t> owner;
        int watch = -1;
        bool has_attributes = false;
        bool opened_since = false;
    };
    struct Hash {
        size_t operator()(const CachedNode& node) const { return node.id * 8 + node.view; }
    };

    static Place PlaceOf(int watch, std::string_view name);
    bool IsShortName(std::string_view name) const;
    std::vector<CachedNode> Between(const Place& first, const Place& last) const;
    std::vector<CachedNode> ChildrenOf(int watch) const;
    std::vector<CachedNode> Find(int watch, std::string_view name) const;
    void SetIno(const CachedNode& node, Item* item, uint64_t ino);
    void Suspect(const CachedNode& node, Effects* effects);

    const bool has_short_names_;
    std::unordered_map<CachedNode, Item, Hash> items_;
    std::set<std::pair<Place, CachedNode>> by_place_;
    std::unordered_multimap<uint64_t, CachedNode> by_ino_;
    std::multimap<int, CachedNode> by_watch_;
};

}  // namespace android::sdcardfs
