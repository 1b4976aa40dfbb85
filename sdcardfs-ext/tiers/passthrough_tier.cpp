// SPDX-License-Identifier: Apache-2.0

// The passthrough tier: the daemon checks and opens, and the kernel moves the data straight to and
// from the lower file.

#include <sys/inotify.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include <android-base/logging.h>
#include <extfuse/passthrough.h>

#include "state/shared.h"
#include "tiers/open_file_watch.h"
#include "tiers/setup.h"

namespace android::sdcardfs {
namespace {

using extfuse::CloseBackingFile;

void LogRefusal(int error) {
    static std::once_flag logged;
    std::call_once(logged, [error] {
        LOG(WARNING) << "serving some files without passthrough: " << strerror(error);
    });
}

// The size is all that the kernel caches, and copy_file_range() stops at it.
OpenFileWatch WatchSizes(const OpenFiles* open_files, borrowed_fd fuse_fd) {
    return {open_files, IN_ONESHOT, [fuse_fd](NodeId id, borrowed_fd file, bool /*sure*/) {
                ExtendSize(fuse_fd, id, file);
            }};
}

// Linux 6.9's. All opens of a node share one backing file, since the kernel allows an inode no
// more.
class UpstreamPassthrough final : public DataPath {
  public:
    UpstreamPassthrough(OpenFiles* open_files, borrowed_fd fuse_fd)
        : DataPath(open_files), fuse_fd_(fuse_fd), watch_(WatchSizes(open_files, fuse_fd)) {}

    ErrnoOr<void> Open(unique_fd fd, FdRegistry::Record open, fuse_file_info* reply) override;
    void Release(NodeId id, uint64_t handle) override;
    std::vector<FdRegistry::Record> Resume(uint8_t view) override;

  private:
    // A process can be killed while a backing file is registered with the kernel but not in the
    // FdRegistry, which would keep the lower file open until the unmount. Ids are given out in
    // sequence, so it can only be `newest + 1` or `closing`.
    struct BackingIds {
        std::atomic<int> newest;
        std::atomic<int> closing;
    };

    // Zero if the kernel refuses the file, whose I/O then comes to the daemon.
    int Register(borrowed_fd fd) const;

    const borrowed_fd fuse_fd_;
    OpenFileWatch watch_;
    // Keeps a node's first open and last release together with their ioctls.
    Mutex mutex_;
    Shared<BackingIds> ids_ GUARDED_BY(mutex_);
};

int UpstreamPassthrough::Register(borrowed_fd fd) const {
    const auto id = extfuse::OpenBackingFile(fuse_fd_, fd);
    if (id.ok()) return *id;

    LogRefusal(id.error());
    return 0;
}

ErrnoOr<void> UpstreamPassthrough::Open(unique_fd fd, FdRegistry::Record open,
                                        fuse_file_info* reply) {
    const MutexLock lock(mutex_);
    const auto other = open_files_.AnyOf(open.node);
    open.backing_id = other ? other->backing_id : Register(fd);

    const auto added = open_files_.Add(std::move(fd), open);
    if (!other && open.backing_id != 0) {
        if (!added.ok()) CloseBackingFile(fuse_fd_, open.backing_id);
        ids_->newest = open.backing_id;
    }
    if (!added.ok()) return added;
    watch_.Add(open);
    reply->backing_id = open.backing_id;
    // FUSE's page cache would miss what others write by passthrough, and overwrite it.
    reply->direct_io = open.backing_id == 0;
    // The kernel opens the backing file with this flag, and F_SETFL does not take it off there.
    if ((reply->flags & O_APPEND) != 0 && open.writable) reply->direct_io = true;
    return {};
}

void UpstreamPassthrough::Release(NodeId id, uint64_t handle) {
    // Declared first, so that the file is closed after the lock is released.
    std::optional<FdRegistry::Held> closed;
    const MutexLock lock(mutex_);
    const auto open = open_files_.AnyOf(id);
    if (!open) return;

    ids_->closing = open->backing_id;
    closed = open_files_.Remove(id, handle);
    if (closed) watch_.Remove(closed->record);
    if (open->backing_id != 0 && !open_files_.AnyOf(id)) {
        CloseBackingFile(fuse_fd_, open->backing_id);
    }
}

std::vector<FdRegistry::Record> UpstreamPassthrough::Resume(uint8_t view) {
    const MutexLock lock(mutex_);
    std::vector<FdRegistry::Record> opens = open_files_.Resume(view);
    for (const FdRegistry::Record& open : opens) watch_.Add(open);
    const auto in_use = [&](int id) {
        return std::ranges::count(opens, id, &FdRegistry::Record::backing_id) != 0;
    };
    const int closing = ids_->closing;
    if (closing != 0 && !in_use(closing)) CloseBackingFile(fuse_fd_, closing);
    const int next = ids_->newest + 1;
    // Stored before the ioctl, so that a kill here cannot leave `newest` one behind for good.
    ids_->closing = next;
    ids_->newest = next;
    if (!in_use(next) && !CloseBackingFile(fuse_fd_, next)) ids_->newest = next - 1;
    return opens;
}

// The older form in Android's kernels. Each open has a lower file of its own.
class AndroidPassthrough final : public DataPath {
  public:
    AndroidPassthrough(OpenFiles* open_files, borrowed_fd fuse_fd)
        : DataPath(open_files), fuse_fd_(fuse_fd), watch_(WatchSizes(open_files, fuse_fd)) {}

    ErrnoOr<void> Open(unique_fd fd, FdRegistry::Record open, fuse_file_info* reply) override {
        const borrowed_fd lower = fd;
        TRY(open_files_.Add(std::move(fd), open));
        watch_.Add(open);
        const auto id = extfuse::OpenAndroidPassthrough(fuse_fd_, lower);
        if (id.ok()) {
            extfuse::SetAndroidPassthrough(reply, *id);
        } else {
            LogRefusal(id.error());
            reply->direct_io = true;
        }
        return {};
    }

    void Release(NodeId id, uint64_t handle) override {
        if (const auto closed = open_files_.Remove(id, handle)) watch_.Remove(closed->record);
    }

    std::vector<FdRegistry::Record> Resume(uint8_t view) override {
        std::vector<FdRegistry::Record> opens = open_files_.Resume(view);
        for (const FdRegistry::Record& open : opens) watch_.Add(open);
        return opens;
    }

  private:
    const borrowed_fd fuse_fd_;
    OpenFileWatch watch_;
};

class PassthroughTier final : public TierSetup {
  public:
    explicit PassthroughTier(const TierContext& context) : TierSetup(context) {}

    void Negotiate(fuse_conn_info* connection) override {
        NegotiateWithoutExtFuse(connection);
        upstream_ = extfuse::WantUpstreamPassthrough(connection, context_.lower.stacked());
    }

    void AmendInit(const fuse_init_in& offer, fuse_init_out* reply) override {
        android_ = !upstream_ && extfuse::WantAndroidPassthrough(offer, reply);
    }

    Result<TierParts> Start(fuse_session* session) override {
        return PartsWithoutExtFuse(session, TRY(MakeDataPath(fuse_session_fd(session))), {});
    }

  private:
    Result<std::unique_ptr<DataPath>> MakeDataPath(borrowed_fd fuse_fd) const {
        if (upstream_) {
            if (!extfuse::MayOpenBackingFiles(fuse_fd)) {
                return Error() << "passthrough needs CAP_SYS_ADMIN in the initial user namespace";
            }
            return std::make_unique<UpstreamPassthrough>(&context_.open_files, fuse_fd);
        }
        if (!android_) return Error() << "the kernel has no FUSE passthrough";
        if (!extfuse::MayOpenAndroidPassthrough(fuse_fd)) {
            return Error() << "the passthrough ioctl is refused";
        }
        return std::make_unique<AndroidPassthrough>(&context_.open_files, fuse_fd);
    }

    // Which form FUSE_INIT has turned on.
    bool upstream_ = false;
    bool android_ = false;
};

}  // namespace

std::unique_ptr<TierSetup> MakePassthroughTier(const TierContext& context) {
    return std::make_unique<PassthroughTier>(context);
}

}  // namespace android::sdcardfs
