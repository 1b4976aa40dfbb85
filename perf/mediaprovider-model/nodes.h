// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <strings.h>

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

namespace android::mediaprovider_model {

struct IgnoringCase {
    bool operator()(const std::string& a, const std::string& b) const {
        return strcasecmp(a.c_str(), b.c_str()) < 0;
    }
};

// The names that the kernel knows, with one node for all spellings of each. Thread-safe.
class Nodes {
  public:
    using Id = uint64_t;
    static constexpr Id kRoot = 1;

    struct Found {
        Id id;
        // How the node was spelled until now, if that was different.
        std::string old_spelling;
    };

    Nodes();

    // "" for the root, and otherwise "/" before each name. A removed node keeps its last path.
    std::string Path(Id id) const;
    // Counts one lookup.
    Found Acquire(Id parent, const std::string& name, bool is_directory);
    // Returns the backing id to close, or 0.
    int Forget(Id id, uint64_t lookups);
    bool IsDirectory(Id parent, const std::string& name) const;
    void Remove(Id parent, const std::string& name);
    void Move(Id parent, const std::string& name, Id new_parent, const std::string& new_name);
    // Calls `open` only if the node has no id yet. 0 is a failure.
    int BackingId(Id id, const std::function<int()>& open);

  private:
    struct Node {
        Id parent = 0;
        std::string name;
        bool is_directory = true;
        uint64_t lookups = 0;
        // The nodes whose parent this is, removed ones included.
        size_t dependants = 0;
        int backing_id = 0;
        std::map<std::string, Id, IgnoringCase> children;
    };

    void DropIfUnused(Id id);

    mutable std::mutex mutex_;
    std::unordered_map<Id, Node> nodes_;
    Id next_id_ = kRoot + 1;
};

}  // namespace android::mediaprovider_model
