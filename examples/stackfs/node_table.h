// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include <android-base/unique_fd.h>

namespace android::stackfs {

// Leads to the file that `fd` is open on, for the calls that take no O_PATH descriptor.
std::string PathOf(base::borrowed_fd fd);

// A lower inode that the kernel knows, under however many names.
struct Node {
    Node(uint64_t id, base::unique_fd fd) : id(id), fd(std::move(fd)) {}

    const uint64_t id;
    // O_PATH. It also keeps the inode's number from being reused.
    const base::unique_fd fd;
    // Held from reading the lower inode until the kernel's cache has the result, so that an older
    // state cannot overwrite a newer one.
    std::mutex cache_lock;
};

// Any thread may call. Ids are never reused, and the first is FUSE_ROOT_ID.
class NodeTable {
  public:
    // Counts one lookup of the file that `fd` is open on and `st` describes.
    std::shared_ptr<Node> Remember(base::unique_fd fd, const struct stat& st);
    void Forget(uint64_t id, uint64_t lookups);

    // Null if there is none.
    std::shared_ptr<Node> Find(uint64_t id) const;
    std::shared_ptr<Node> Find(const struct stat& st) const;

  private:
    using LowerId = std::pair<uint64_t, uint64_t>;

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

}  // namespace android::stackfs
