// SPDX-License-Identifier: Apache-2.0

// The none tier, for any FUSE: the daemon checks, opens, reads and writes, and the data is kept in
// FUSE's page cache.

#include <fcntl.h>

#include <chrono>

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

class PageCacheIo final : public DataPath {
  public:
    PageCacheIo(const TierContext& context, fuse_session* session)
        : DataPath(&context.open_files),
          nodes_(context.nodes),
          caches_(context.page_caches),
          session_(session) {}

    ErrnoOr<void> Open(unique_fd fd, FdRegistry::Record open, fuse_file_info* reply) override {
        const uint64_t stamp = DataStamp(TRY(Stat(fd)));
        reply->keep_cache = nodes_.ExchangeDataStamp(open.node, stamp) == stamp && stamp != 0;
        open.bypasses_cache = caches_.Open(open.lower_ino, {session_, open.node}, open.writable);
        reply->direct_io = open.bypasses_cache;

        const auto added = open_files_.Add(std::move(fd), open);
        if (!added.ok()) Uncount(open);
        return added;
    }

    void Release(NodeId id, uint64_t handle) override {
        if (const auto closed = open_files_.Remove(id, handle)) Uncount(closed->record);
    }

    std::vector<FdRegistry::Record> Resume(uint8_t view) override {
        std::vector<FdRegistry::Record> opens = open_files_.Resume(view);
        for (const FdRegistry::Record& open : opens) {
            caches_.Resume(open.lower_ino, {session_, open.node}, open.writable,
                           open.bypasses_cache);
        }
        return opens;
    }

    bool sends_data_in_requests() const override { return true; }

    void OnChange(NodeId id, off_t offset, off_t length) override {
        caches_.Changed(nodes_.LowerInoOf(id), {session_, id}, offset, length);
    }

    // The kernel drops its pages when it sees another mtime or size. A write in the lower tree
    // within the same clock tick as the last one changes neither, so drop them once it has passed.
    void OnGetAttributes(NodeId id, const struct stat& st) override {
        if (!S_ISREG(st.st_mode) || DataStamp(st) == 0) return;
        if (nodes_.ReplaceDataStamp(id, kUnsettled, 0) && !caches_.Drop({session_, id}, 0, 0)) {
            nodes_.ExchangeDataStamp(id, kUnsettled);
        }
    }

    void BeforeRead(NodeId id, const struct stat& st) override {
        if (DataStamp(st) == 0) nodes_.ExchangeDataStamp(id, kUnsettled);
    }

    // FUSE's page cache has the data now, so the lower copy would only take memory.
    void AfterRead(borrowed_fd fd, off_t offset, size_t size) override {
        posix_fadvise(fd.get(), offset, static_cast<off_t>(size), POSIX_FADV_DONTNEED);
    }

  private:
    void Uncount(const FdRegistry::Record& open) {
        caches_.Release(open.lower_ino, {session_, open.node}, open.writable);
    }

    NodeTable& nodes_;
    PageCaches& caches_;
    fuse_session* const session_;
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
