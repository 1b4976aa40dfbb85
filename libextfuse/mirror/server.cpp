// SPDX-License-Identifier: Apache-2.0

#include "server.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>

#include <extfuse/libfuse.h>
#include <extfuse/mirror_abi.h>

#include "stats.h"

namespace android::extfuse {
namespace {

Server& Of(fuse_req_t req) {
    return *static_cast<Server*>(fuse_req_userdata(req));
}

double AttrTimeout(const Settings& settings) {
    if (settings.acceleration == Acceleration::kCaches) return EXTFUSE_FOREVER;
    if (settings.acceleration == Acceleration::kNone && settings.uncached) return 0;
    return *settings.timeout;
}

double EntryTimeout(MirrorFs& hooks, const Settings& settings) {
    if (settings.acceleration != Acceleration::kNone) return EXTFUSE_FOREVER;

    // A renamed directory leaves its read-only copy behind, and plain FUSE would move the cached
    // entries of both.
    const auto is_read_only = [&](const File& root) {
        const auto st = hooks.MirrorFs::Statfs(root);
        return !st.ok() || (st->f_flag & ST_RDONLY) != 0;
    };
    const bool can_part =
            hooks.roots().size() > 1 && std::ranges::any_of(hooks.roots(), is_read_only);
    return can_part ? 0 : AttrTimeout(settings);
}

// These can take long, and need no path.
constexpr bool MovesData(uint32_t opcode) {
    return opcode == FUSE_READ || opcode == FUSE_WRITE || opcode == FUSE_FALLOCATE ||
           opcode == FUSE_FSYNC || opcode == FUSE_FLUSH || opcode == FUSE_RELEASE;
}

}  // namespace

Server::Server(MirrorFs& hooks, const Settings& settings, File root, const struct stat& root_stat)
    : hooks_(hooks),
      settings_(settings),
      entry_timeout_(EntryTimeout(hooks, settings)),
      attr_timeout_(AttrTimeout(settings)),
      root_(nodes_.Remember(std::move(root), root_stat)) {}

void Server::SetBinding(const Binding& binding) {
    binding_ = binding;
    if (settings_.acceleration == Acceleration::kCaches) cache_.Enable(binding);
    cache_.UpdateAll(*root_);
}

void Server::Init(fuse_conn_info* connection) const {
    const bool is_backed = settings_.acceleration == Acceleration::kBackingInodes;
    decltype(connection->want) wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO |
                                        FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_IOCTL_DIR |
                                        FUSE_CAP_DONT_MASK;
    if (!settings_.own_permissions) wanted |= FUSE_CAP_POSIX_ACL;
    if (settings_.writeback_cache) wanted |= FUSE_CAP_WRITEBACK_CACHE;
    if (settings_.concurrent) wanted |= FUSE_CAP_PARALLEL_DIROPS;
    // It makes small requests dearer, and with backing inodes there are no others.
    if (settings_.concurrent && !is_backed) {
        wanted |= FUSE_CAP_SPLICE_READ | FUSE_CAP_SPLICE_WRITE | FUSE_CAP_SPLICE_MOVE;
    }
    if (settings_.acceleration == Acceleration::kNone) {
        wanted |= FUSE_CAP_AUTO_INVAL_DATA;
    } else if (!settings_.uncached) {
        wanted |= FUSE_CAP_CACHE_SYMLINKS;
    }
    connection->want = connection->capable & wanted;
    connection->max_write = (settings_.concurrent ? 128 : 4) * 1024;

    if (is_backed) WantBackingInodes(connection);
}

void Server::Forget(std::span<const fuse_forget_data> forgets) {
    requests_[FUSE_FORGET]++;
    for (const auto& [id, lookups] : forgets) {
        if (id != FUSE_ROOT_ID) nodes_.Forget(id, lookups);
    }
}

void Server::Ioctl(fuse_req_t req, unsigned int cmd, std::span<const std::byte> in) {
    if (cmd == kGetStats) {
        Stats stats = {};
        settings_.name.copy(stats.name, sizeof(stats.name) - 1);
        settings_.config.copy(stats.config, sizeof(stats.config) - 1);
        stats.pid = getpid();
        std::ranges::copy(requests_, stats.requests);
        if (binding_) stats.kernel = binding_->Stats().value_or(extfuse_stats{});
        fuse_reply_ioctl(req, 0, &stats, sizeof(stats));
        return;
    }

    requests_[FUSE_IOCTL]++;
    const auto question = ParseQuestion(cmd, in);
    if (question && question->kind == EXTFUSE_ASK_NAME) {
        // The lower name changed after the lookup. With no other to try, the kernel looks again.
        fuse_reply_ioctl(req, 0, nullptr, 0);
    } else {
        fuse_reply_err(req, ENOTTY);
    }
}

template <uint32_t kOpcode, auto kHandler, typename... Args>
void Server::Dispatch(fuse_req_t req, fuse_ino_t id, Args... args) {
    Server& self = Of(req);
    self.requests_[kOpcode]++;
    const std::shared_ptr<Node> node = self.nodes_.Find(id);
    if (!node) {
        fuse_reply_err(req, ESTALE);
        return;
    }

    using Lock = std::conditional_t<kOpcode == FUSE_RENAME, std::unique_lock<std::shared_mutex>,
                                    std::shared_lock<std::shared_mutex>>;
    const Lock lock = self.is_union() && !MovesData(kOpcode) ? Lock(self.paths_lock_) : Lock();
    Request request(req, kOpcode, *node, self.hooks_);
    const int error = (self.*kHandler)(request, args...);
    if (!request.finished()) fuse_reply_err(request.Finish(error), error);
}

// The kernel keeps locks by itself, and has fallbacks for lseek and copy_file_range.
fuse_lowlevel_ops Server::Operations() {
    fuse_lowlevel_ops ops = {};
    ops.init = [](void* self, fuse_conn_info* connection) {
        static_cast<Server*>(self)->Init(connection);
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
        Of(req).Ioctl(req, cmd, {static_cast<const std::byte*>(in), in_size});
    };
    ops.lookup = [](fuse_req_t req, fuse_ino_t dir, const char* name) {
        if (!IsIntroduction(dir, name)) {
            return Dispatch<FUSE_LOOKUP, &Server::Lookup>(req, dir, name);
        }
        if (const int error = Of(req).Introduce(req, dir); error != 0) fuse_reply_err(req, error);
    };
    ops.symlink = [](fuse_req_t req, const char* target, fuse_ino_t dir, const char* name) {
        Dispatch<FUSE_SYMLINK, &Server::Symlink>(req, dir, name, target);
    };

    ops.mknod = Dispatch<FUSE_MKNOD, &Server::Mknod>;
    ops.mkdir = Dispatch<FUSE_MKDIR, &Server::Mkdir>;
    ops.create = Dispatch<FUSE_CREATE, &Server::Create>;
    ops.link = Dispatch<FUSE_LINK, &Server::Link>;
    ops.unlink = Dispatch<FUSE_UNLINK, &Server::Unlink>;
    ops.rmdir = Dispatch<FUSE_RMDIR, &Server::Rmdir>;
    ops.rename = Dispatch<FUSE_RENAME, &Server::Rename>;

    ops.getattr = Dispatch<FUSE_GETATTR, &Server::Getattr>;
    ops.setattr = Dispatch<FUSE_SETATTR, &Server::Setattr>;
    ops.readlink = Dispatch<FUSE_READLINK, &Server::Readlink>;
    ops.statfs = Dispatch<FUSE_STATFS, &Server::Statfs>;
    ops.getxattr = Dispatch<FUSE_GETXATTR, &Server::Getxattr>;
    ops.listxattr = Dispatch<FUSE_LISTXATTR, &Server::Listxattr>;
    ops.setxattr = Dispatch<FUSE_SETXATTR, &Server::Setxattr>;
    ops.removexattr = Dispatch<FUSE_REMOVEXATTR, &Server::Removexattr>;

    ops.open = Dispatch<FUSE_OPEN, &Server::Open>;
    ops.read = Dispatch<FUSE_READ, &Server::Read>;
    ops.write_buf = Dispatch<FUSE_WRITE, &Server::Write>;
    ops.fallocate = Dispatch<FUSE_FALLOCATE, &Server::Fallocate>;
    ops.fsync = Dispatch<FUSE_FSYNC, &Server::Fsync>;
    ops.flush = Dispatch<FUSE_FLUSH, &Server::Flush>;
    ops.release = Dispatch<FUSE_RELEASE, &Server::Release>;
    ops.opendir = Dispatch<FUSE_OPENDIR, &Server::Opendir>;
    ops.readdir = Dispatch<FUSE_READDIR, &Server::Readdir>;
    ops.fsyncdir = Dispatch<FUSE_FSYNCDIR, &Server::Fsyncdir>;
    ops.releasedir = Dispatch<FUSE_RELEASEDIR, &Server::Releasedir>;
    return ops;
}

}  // namespace android::extfuse
