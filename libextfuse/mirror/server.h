// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <shared_mutex>

#include <extfuse/binding.h>
#include <extfuse/session.h>

#include "attr_cache.h"
#include "node_table.h"
#include "request.h"

namespace android::extfuse {

// Turns FUSE requests into calls of a MirrorFs's hooks.
class Server {
  public:
    // Both must outlive it. `root` is that of the first source.
    Server(MirrorFs& hooks, const Settings& settings, File root, const struct stat& root_stat);

    // Its user data is a Server.
    static fuse_lowlevel_ops Operations();

    // Before serving, unless it is plain FUSE.
    void SetBinding(const Binding& binding);

  private:
    // A handler that has not replied returns the reply: zero or an errno.
    template <uint32_t kOpcode, auto kHandler, typename... Args>
    static void Dispatch(fuse_req_t req, fuse_ino_t id, Args... args);

    // server.cpp
    void Init(fuse_conn_info* connection) const;
    void Forget(std::span<const fuse_forget_data> forgets);
    void Ioctl(fuse_req_t req, unsigned int cmd, std::span<const std::byte> in);
    bool is_union() const { return hooks_.roots().size() > 1; }

    // names.cpp
    int Lookup(Request& r, const char* name);
    int Introduce(fuse_req_t req, fuse_ino_t id);
    int Mknod(Request& r, const char* name, mode_t mode, dev_t rdev);
    int Mkdir(Request& r, const char* name, mode_t mode);
    int Symlink(Request& r, const char* name, const char* target);
    int Create(Request& r, const char* name, mode_t mode, fuse_file_info* file);
    int Link(Request& r, fuse_ino_t dir_id, const char* name);
    int Unlink(Request& r, const char* name);
    int Rmdir(Request& r, const char* name);
    int Rename(Request& r, const char* name, fuse_ino_t new_dir_id, const char* new_name,
               unsigned int flags);
    Expected<File> Find(const Node& dir, const char* name) const;
    int CheckReach(const Caller& caller, const File& file, bool* is_personal) const;
    Expected<File> Make(Request& r, const char* name, NewFile file);
    Expected<fuse_entry_param> Remember(const Caller& caller, Expected<File> file);
    int ReplyEntry(Request& r, Expected<File> file);
    int Remove(Request& r, const char* name, int flags);
    std::shared_ptr<Node> CachedChild(const Node& dir, const char* name) const;

    // attributes.cpp
    int Getattr(Request& r, fuse_file_info* file);
    int Setattr(Request& r, struct stat* st, int fields, fuse_file_info* file);
    int Readlink(Request& r);
    int Statfs(Request& r);
    int Getxattr(Request& r, const char* name, size_t size);
    int Listxattr(Request& r, size_t size);
    int CheckXattrChange(const Request& r, std::string_view name) const;
    int Setxattr(Request& r, const char* name, const char* value, size_t size, int flags);
    int Removexattr(Request& r, const char* name);
    int WithFront(const Node& node, const std::function<int(const File&)>& action) const;
    Expected<struct stat> Shown(const Caller& caller, const Node& node) const;
    int ReplyAttributes(Request& r) const;

    // files.cpp
    int Open(Request& r, fuse_file_info* file);
    int Read(Request& r, size_t size, off_t offset, fuse_file_info* file);
    int Write(Request& r, fuse_bufvec* data, off_t offset, fuse_file_info* file);
    int Fallocate(Request& r, int mode, off_t offset, off_t size, fuse_file_info* file);
    int Fsync(Request& r, int data_only, fuse_file_info* file);
    int Flush(Request& r, fuse_file_info* file);
    int Release(Request& r, fuse_file_info* file);
    int LowerFlags(int flags) const;

    // directories.cpp
    int Opendir(Request& r, fuse_file_info* file);
    int Readdir(Request& r, size_t size, off_t offset, fuse_file_info* file);
    int Fsyncdir(Request& r, int data_only, fuse_file_info* file);
    int Releasedir(Request& r, fuse_file_info* file);

    MirrorFs& hooks_;
    const Settings& settings_;
    const double entry_timeout_;
    const double attr_timeout_;
    NodeTable nodes_;
    const std::shared_ptr<Node> root_;
    AttrCache cache_;
    std::optional<Binding> binding_;
    // A union finds copies by their paths, so a rename excludes the requests that may do that.
    std::shared_mutex paths_lock_;
    std::array<std::atomic<uint64_t>, EXTFUSE_OPCODES> requests_ = {};
};

}  // namespace android::extfuse
