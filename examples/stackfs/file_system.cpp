// SPDX-License-Identifier: Apache-2.0

#include "file_system.h"

#include <unistd.h>

#include <algorithm>

#include <extfuse/libfuse.h>

#include "bpf/stackfs.h"
#include "stats.h"

namespace android::stackfs {
namespace {

FileSystem& Of(fuse_req_t req) {
    return *static_cast<FileSystem*>(fuse_req_userdata(req));
}

}  // namespace

FileSystem::FileSystem(base::unique_fd root, const struct stat& root_stat, Config config,
                       double timeout)
    : config_(config),
      entry_timeout_(config >= Config::kMdOpt ? STACKFS_FOREVER : timeout),
      attr_timeout_(config == Config::kMdOpt ? STACKFS_FOREVER : timeout),
      root_(nodes_.Remember(std::move(root), root_stat)) {}

void FileSystem::SetBinding(const extfuse::Binding& binding) {
    binding_ = binding;
    if (config_ == Config::kMdOpt) cache_.Enable(binding);
    cache_.UpdateAll(*root_);
}

void FileSystem::Init(fuse_conn_info* connection) const {
    decltype(connection->want) wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO |
                                        FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_IOCTL_DIR |
                                        FUSE_CAP_POSIX_ACL | FUSE_CAP_DONT_MASK;
    if (config_ >= Config::kOpt) {
        wanted |= FUSE_CAP_WRITEBACK_CACHE | FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_SPLICE_READ |
                  FUSE_CAP_SPLICE_WRITE | FUSE_CAP_SPLICE_MOVE;
    }
    wanted |= config_ >= Config::kMdOpt ? FUSE_CAP_CACHE_SYMLINKS : FUSE_CAP_AUTO_INVAL_DATA;
    connection->want = connection->capable & wanted;
    connection->max_write = (config_ == Config::kBase ? 4 : 128) * 1024;

    if (config_ == Config::kAllOpt) extfuse::WantBackingInodes(connection);
}

void FileSystem::Forget(std::span<const fuse_forget_data> forgets) {
    requests_[FUSE_FORGET]++;
    for (const auto& [id, lookups] : forgets) {
        if (id != FUSE_ROOT_ID) nodes_.Forget(id, lookups);
    }
}

int FileSystem::Ioctl(fuse_req_t req, unsigned int cmd, std::span<const std::byte> in) {
    if (cmd == kGetStats) {
        Stats stats = {};
        stats.config = static_cast<uint32_t>(config_);
        stats.pid = getpid();
        std::ranges::copy(requests_, stats.requests);
        if (binding_) stats.kernel = binding_->Stats().value_or(extfuse_stats{});
        fuse_reply_ioctl(req, 0, &stats, sizeof(stats));
        return kReplied;
    }

    requests_[FUSE_IOCTL]++;
    const auto question = extfuse::ParseQuestion(cmd, in);
    if (!question || question->kind != EXTFUSE_ASK_NAME) return ENOTTY;
    // The lower name changed after the lookup. With no other name to try, the kernel looks again.
    fuse_reply_ioctl(req, 0, nullptr, 0);
    return kReplied;
}

template <uint32_t kOpcode, auto kHandler, typename... Args>
void FileSystem::Dispatch(fuse_req_t req, fuse_ino_t id, Args... args) {
    FileSystem& self = Of(req);
    self.requests_[kOpcode]++;
    const std::shared_ptr<Node> node = self.nodes_.Find(id);
    const int error = node ? (self.*kHandler)(req, *node, args...) : ESTALE;
    if (error != kReplied) fuse_reply_err(req, error);
}

// The kernel keeps locks by itself, and has fallbacks for lseek and copy_file_range.
fuse_lowlevel_ops FileSystem::Operations() {
    fuse_lowlevel_ops ops = {};
    ops.init = [](void* self, fuse_conn_info* connection) {
        static_cast<FileSystem*>(self)->Init(connection);
    };
    ops.forget = [](fuse_req_t req, fuse_ino_t id, uint64_t lookups) {
        const fuse_forget_data forget = {id, lookups};
        Of(req).Forget({&forget, 1});
        fuse_reply_none(req);
    };
    ops.forget_multi = [](fuse_req_t req, size_t count, fuse_forget_data* forgets) {
        Of(req).Forget({forgets, count});
        fuse_reply_none(req);
    };
    ops.ioctl = [](fuse_req_t req, fuse_ino_t, unsigned int cmd, void*, fuse_file_info*, unsigned,
                   const void* in, size_t in_size, size_t) {
        const int error = Of(req).Ioctl(req, cmd, {static_cast<const std::byte*>(in), in_size});
        if (error != kReplied) fuse_reply_err(req, error);
    };
    ops.lookup = [](fuse_req_t req, fuse_ino_t dir, const char* name) {
        if (!extfuse::IsIntroduction(dir, name)) {
            return Dispatch<FUSE_LOOKUP, &FileSystem::Lookup>(req, dir, name);
        }
        const int error = Of(req).Introduce(req, dir);
        if (error != kReplied) fuse_reply_err(req, error);
    };
    ops.symlink = [](fuse_req_t req, const char* target, fuse_ino_t dir, const char* name) {
        Dispatch<FUSE_SYMLINK, &FileSystem::Symlink>(req, dir, name, target);
    };

    ops.mknod = Dispatch<FUSE_MKNOD, &FileSystem::Mknod>;
    ops.mkdir = Dispatch<FUSE_MKDIR, &FileSystem::Mkdir>;
    ops.create = Dispatch<FUSE_CREATE, &FileSystem::Create>;
    ops.link = Dispatch<FUSE_LINK, &FileSystem::Link>;
    ops.unlink = Dispatch<FUSE_UNLINK, &FileSystem::Unlink>;
    ops.rmdir = Dispatch<FUSE_RMDIR, &FileSystem::Rmdir>;
    ops.rename = Dispatch<FUSE_RENAME, &FileSystem::Rename>;

    ops.getattr = Dispatch<FUSE_GETATTR, &FileSystem::Getattr>;
    ops.setattr = Dispatch<FUSE_SETATTR, &FileSystem::Setattr>;
    ops.readlink = Dispatch<FUSE_READLINK, &FileSystem::Readlink>;
    ops.statfs = Dispatch<FUSE_STATFS, &FileSystem::Statfs>;
    ops.getxattr = Dispatch<FUSE_GETXATTR, &FileSystem::Getxattr>;
    ops.listxattr = Dispatch<FUSE_LISTXATTR, &FileSystem::Listxattr>;
    ops.setxattr = Dispatch<FUSE_SETXATTR, &FileSystem::Setxattr>;
    ops.removexattr = Dispatch<FUSE_REMOVEXATTR, &FileSystem::Removexattr>;

    ops.open = Dispatch<FUSE_OPEN, &FileSystem::Open>;
    ops.read = Dispatch<FUSE_READ, &FileSystem::Read>;
    ops.write_buf = Dispatch<FUSE_WRITE, &FileSystem::Write>;
    ops.fallocate = Dispatch<FUSE_FALLOCATE, &FileSystem::Fallocate>;
    ops.fsync = Dispatch<FUSE_FSYNC, &FileSystem::Fsync>;
    ops.flush = Dispatch<FUSE_FLUSH, &FileSystem::Flush>;
    ops.release = Dispatch<FUSE_RELEASE, &FileSystem::Release>;
    ops.opendir = Dispatch<FUSE_OPENDIR, &FileSystem::Open>;
    ops.readdir = Dispatch<FUSE_READDIR, &FileSystem::Readdir>;
    ops.fsyncdir = Dispatch<FUSE_FSYNCDIR, &FileSystem::Fsync>;
    ops.releasedir = Dispatch<FUSE_RELEASEDIR, &FileSystem::Release>;
    return ops;
}

}  // namespace android::stackfs
