// SPDX-License-Identifier: Apache-2.0

// The none tier, for any FUSE: the daemon checks, opens, reads and writes, and the data is kept in
// FUSE's page cache.

#include <fcntl.h>

#include <chrono>
#include <thread>

#include "tiers/open_file_watch.h"
#include "tiers/page_caches.h"
#include "tiers/setup.h"

namespace android::sdcardfs {
namespace {

using namespace std::chrono_literals;

// Each read from the page cache checks the attributes, and would otherwise cost a FUSE_GETATTR.
constexpr double kFileAttributeTimeout = 0.5;

// The file's ctime, as a version of its data. Zero while that is so recent that another write could
// get the same one. FAT's clock ticks every two seconds.
uint64_t DataStamp(const struct stat& st) {
    const auto changed =
            std::chrono::seconds(st.st_ctim.tv_sec) + std::chrono::nanoseconds(st.st_ctim.tv_nsec);
    const auto age = std::chrono::system_clock::now().time_since_epoch() - changed;
    return age > (st.st_ctim.tv_nsec == 0 ? 2050ms : 50ms) ? changed.count() : 0;
}

// In place of a node's stamp: its page cache has data that was read while DataStamp() was zero.
constexpr uint64_t kUnsettled = 1;

bool IsMappable(const FdRegistry::Record& open) {
    return open.readable && open.writable && !open.bypasses_cache;
}

class PageCacheIo final : public DataPath {
  public:
    PageCacheIo(const TierContext& context, fuse_session* session)
        : DataPath(&context.open_files),
          nodes_(context.nodes),
          caches_(context.page_caches),
          session_(session),
          watch_(&context.open_files, 0, [this](NodeId id, borrowed_fd file, bool sure) {
              OnWrittenElsewhere(id, file, sure);
          }) {}

    ErrnoOr<void> Open(unique_fd fd, FdRegistry::Record open, fuse_file_info* reply) override {
        const uint64_t stamp = DataStamp(TRY(Stat(fd)));
        reply->keep_cache = nodes_.ExchangeDataStamp(open.node, stamp) == stamp && stamp != 0;
        open.bypasses_cache = caches_.Open(open.lower_ino, {session_, open.node}, open.writable);
        reply->direct_io = open.bypasses_cache;

        const auto added = open_files_.Add(std::move(fd), open);
        if (!added.ok()) {
            caches_.Release(open.lower_ino, {session_, open.node}, open.writable);
            return added;
        }
        watch_.Add(open);
        // We have no copies of the pages from before.
        if (IsMappable(open) && clean_pages_.Track(open.node)) reply->keep_cache = false;
        return {};
    }

    void Release(NodeId id, uint64_t handle) override {
        const auto closed = open_files_.Remove(id, handle);
        if (!closed) return;
        const FdRegistry::Record& open = closed->record;
        caches_.Release(open.lower_ino, {session_, id}, open.writable);
        watch_.Remove(open);
        if (IsMappable(open)) clean_pages_.Untrack(id);
    }

    std::vector<FdRegistry::Record> Resume(uint8_t view) override {
        std::vector<FdRegistry::Record> opens = open_files_.Resume(view);
        for (const FdRegistry::Record& open : opens) {
            caches_.Resume(open.lower_ino, {session_, open.node}, open.writable,
                           open.bypasses_cache);
            watch_.Add(open);
            // The copies of its pages have gone with the last process.
            if (IsMappable(open) && clean_pages_.Track(open.node)) watch_.Suspect(open.node);
        }
        return opens;
    }

    bool uses_page_cache() const override { return true; }

    ErrnoOr<void> Change(NodeId id, off_t offset, off_t length,
                         const std::function<ErrnoOr<void>()>& change) override {
        const uint64_t ino = nodes_.LowerInoOf(id);
        caches_.Changed(ino, {session_, id}, offset, length);
        TRY(watch_.Hide(id, change));
        caches_.Changed(ino, {session_, id}, offset, length);
        return {};
    }

    // The kernel drops its pages when it sees another mtime or size. A write in the lower tree
    // within the same clock tick as the last one changes neither, so drop them once it has passed.
    void OnGetAttributes(NodeId id, const struct stat& st) override {
        if (!S_ISREG(st.st_mode) || DataStamp(st) == 0) return;
        if (nodes_.ReplaceDataStamp(id, kUnsettled, 0) && !caches_.Drop({session_, id}, 0, 0)) {
            nodes_.ExchangeDataStamp(id, kUnsettled);
        }
    }

    ErrnoOr<void> BeforeRead(NodeId id, const struct stat& st) override {
        if (finishing_ && clean_pages_.IsTracked(id)) return Fail(ENOTCONN);
        if (DataStamp(st) == 0) nodes_.ExchangeDataStamp(id, kUnsettled);
        return {};
    }

    // FUSE's page cache has the data now, so the lower copy would only take memory.
    void AfterRead(borrowed_fd fd, off_t offset, size_t size) override {
        posix_fadvise(fd.get(), offset, static_cast<off_t>(size), POSIX_FADV_DONTNEED);
    }

    // Whoever had the lock before may have written the lower file.
    void OnLocked(NodeId id) override { watch_.CatchUp(id); }

    // Dropping a dirty page writes it. It cannot be read again, so a later store gets SIGBUS
    // instead of being lost.
    void Finish() override {
        finishing_ = true;
        for (const NodeId id : clean_pages_.Tracked()) {
            for (int tries = 0; tries < 100 && !caches_.Drop({session_, id}, 0, 0); tries++) {
                std::this_thread::sleep_for(10ms);
            }
        }
    }

  private:
    void OnWrittenElsewhere(NodeId id, borrowed_fd file, bool sure) {
        if (!sure) {
            const auto st = Stat(file);
            const uint64_t stamp = st.ok() ? DataStamp(*st) : 0;
            if (stamp != 0 && nodes_.ReplaceDataStamp(id, stamp, stamp)) return;
        }
        ExtendSize(fuse_session_fd(session_), id, file);
        caches_.Drop({session_, id}, 0, 0);
    }

    NodeTable& nodes_;
    PageCaches& caches_;
    fuse_session* const session_;
    OpenFileWatch watch_;
    std::atomic<bool> finishing_ = false;
};

class NoneTier final : public TierSetup {
  public:
    explicit NoneTier(const TierContext& context) : TierSetup(context) {}

    void Negotiate(fuse_conn_info* connection) override { NegotiateWithoutExtFuse(connection); }

    Result<TierParts> Start(fuse_session* session) override {
        // On a view, owner and mode decide access, and must show a rename through another view at
        // once.
        return PartsWithoutExtFuse(
                session, std::make_unique<PageCacheIo>(context_, session),
                {.file_attribute_timeout = context_.is_view() ? 0 : kFileAttributeTimeout});
    }
};

}  // namespace

std::unique_ptr<TierSetup> MakeNoneTier(const TierContext& context) {
    return std::make_unique<NoneTier>(context);
}

}  // namespace android::sdcardfs
