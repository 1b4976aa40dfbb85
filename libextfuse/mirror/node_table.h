// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <unordered_map>
#include <utility>

#include <extfuse/mirror.h>

#include "listing.h"

namespace android::extfuse {

// A lower inode that the kernel knows, under however many names.
struct Node {
    Node(uint64_t id, File file, const struct stat& st)
        : id(id), file(std::move(file)), ino(st.st_ino), is_dir(S_ISDIR(st.st_mode)) {}

    const uint64_t id;
    // It also keeps the inode's number from being reused.
    const File file;
    const uint64_t ino;
    const bool is_dir;

    // Held from reading the lower inode until a cache has the result, so that an older state cannot
    // overwrite a newer one. Protects what follows.
    std::mutex lock;
    std::unique_ptr<Listing> listing;
    // The listing goes when the last of these is released.
    size_t open_dirs = 0;
};

// Any thread may call. Ids are never reused, and the first is FUSE_ROOT_ID.
class NodeTable {
  public:
    // Counts one lookup of `file`, which `st` describes.
    std::shared_ptr<Node> Remember(File file, const struct stat& st);
    void Forget(uint64_t id, uint64_t lookups);

    // Null if there is none.
    std::shared_ptr<Node> Find(uint64_t id) const;
    std::shared_ptr<Node> Find(size_t source, const struct stat& st) const;

  private:
    using LowerId = std::tuple<size_t, uint64_t, uint64_t>;

    struct Entry {
        std::shared_ptr<Node> node;
        LowerId lower;
        uint64_t lookups;
    };

    mutable std::mutex lock_;
    uint64_t last_id_ = 0;
    std::unordered_map<uint64_t, Entry> entries_;
    std::map<LowerId, uint64_t> ids_;
};

}  // namespace android::extfuse
