// SPDX-License-Identifier: Apache-2.0

#pragma once

#define FUSE_USE_VERSION 317

#include <array>
#include <atomic>
#include <optional>

#include <extfuse/binding.h>
#include <fuse_lowlevel.h>

#include "config.h"
#include "kernel_cache.h"
#include "node_table.h"

namespace android::stackfs {

// Mirrors a directory tree. The kernel checks each caller against owners, modes and ACLs, and the
// server then does what was asked with its own capabilities.
class FileSystem {
  public:
    // `timeout` is in seconds, for what the kernel caches with no way to know that it has changed.
    FileSystem(base::unique_fd root, const struct stat& root_stat, Config config, double timeout);

    // Its user data is a FileSystem.
    static fuse_lowlevel_ops Operations();

    base::borrowed_fd root() const { return root_->fd; }

    // Before serving, in MDOpt and AllOpt.
    void SetBinding(const extfuse::Binding& binding);

  private:
    // A handler returns this if it has replied. Otherwise it returns the reply: zero or an errno.
    static constexpr int kReplied = -1;

    template <uint32_t kOpcode, auto kHandler, typename... Args>
    static void Dispatch(fuse_req_t req, fuse_ino_t id, Args... args);

    // file_system.cpp
    void Init(fuse_conn_info* connection) const;
    void Forget(std::span<const fuse_forget_data> forgets);
    int Ioctl(fuse_req_t req, unsigned int cmd, std::span<const std::byte> in);

    // names.cpp
    int Lookup(fuse_req_t req, Node& dir, const char* name);
    int Introduce(fuse_req_t req, fuse_ino_t id);
    int Mknod(fuse_req_t req, Node& dir, const char* name, mode_t mode, dev_t rdev);
    int Mkdir(fuse_req_t req, Node& dir, const char* name, mode_t mode);
    int Symlink(fuse_req_t req, Node& dir, const char* name, const char* target);
    int Create(fuse_req_t req, Node& dir, const char* name, mode_t mode, fuse_file_info* file);
    int Link(fuse_req_t req, Node& node, fuse_ino_t dir_id, const char* name);
    int Unlink(fuse_req_t req, Node& dir, const char* name);
    int Rmdir(fuse_req_t req, Node& dir, const char* name);
    int Rename(fuse_req_t req, Node& dir, const char* name, fuse_ino_t new_dir_id,
               const char* new_name, unsigned int flags);
    int ReplyEntry(fuse_req_t req, base::unique_fd fd, fuse_file_info* file = nullptr);
    int ReplyNewEntry(fuse_req_t req, Node& dir, const char* name);
    int Remove(Node& dir, const char* name, int flags);
    std::shared_ptr<Node> CachedChild(const Node& dir, const char* name) const;

    // attributes.cpp
    int Getattr(fuse_req_t req, Node& node, fuse_file_info* file);
    int Setattr(fuse_req_t req, Node& node, struct stat* st, int fields, fuse_file_info* file);
    int Readlink(fuse_req_t req, Node& node);
    int Statfs(fuse_req_t req, Node& node);
    int Getxattr(fuse_req_t req, Node& node, const char* name, size_t size);
    int Listxattr(fuse_req_t req, Node& node, size_t size);
    int Setxattr(fuse_req_t req, Node& node, const char* name, const char* value, size_t size,
                 int flags);
    int Removexattr(fuse_req_t req, Node& node, const char* name);
    int ReplyAttributes(fuse_req_t req, const Node& node) const;

    // files.cpp
    int Open(fuse_req_t req, Node& node, fuse_file_info* file);
    int Read(fuse_req_t req, Node& node, size_t size, off_t offset, fuse_file_info* file);
    int Write(fuse_req_t req, Node& node, fuse_bufvec* data, off_t offset, fuse_file_info* file);
    int Fallocate(fuse_req_t req, Node& node, int mode, off_t offset, off_t size,
                  fuse_file_info* file);
    int Readdir(fuse_req_t req, Node& dir, size_t size, off_t offset, fuse_file_info* file);
    int Fsync(fuse_req_t req, Node& node, int data_only, fuse_file_info* file);
    int Flush(fuse_req_t req, Node& node, fuse_file_info* file);
    int Release(fuse_req_t req, Node& node, fuse_file_info* file);
    int LowerFlags(int flags) const;

    const Config config_;
    const double entry_timeout_;
    const double attr_timeout_;
    NodeTable nodes_;
    const std::shared_ptr<Node> root_;
    KernelCache cache_;
    std::optional<extfuse::Binding> binding_;
    std::array<std::atomic<uint64_t>, EXTFUSE_OPCODES> requests_ = {};
};

}  // namespace android::stackfs
