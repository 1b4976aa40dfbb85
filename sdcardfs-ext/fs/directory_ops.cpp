// SPDX-License-Identifier: Apache-2.0

#include "fs/directory_ops.h"

#include <fcntl.h>
#include <unistd.h>

#include <functional>
#include <limits>
#include <vector>

namespace android::sdcardfs {
namespace {

// Writes an entry to a buffer as libfuse does: returns its size, and writes only if that fits.
using AddEntry =
        std::function<size_t(const dirent64& entry, off_t next, char* buffer, size_t room)>;

struct stat StatOf(const dirent64& entry) {
    struct stat st = {};
    st.st_ino = entry.d_ino;
    st.st_mode = static_cast<mode_t>(entry.d_type) << 12;
    return st;
}

// ext4's offsets are a major hash of 31 bits above a minor one of 32, and a 32-bit app's telldir
// keeps only the low half. So the major hash goes there, which is all that ext4 would give that
// app. The minor one loses a bit, to keep both the offset and its low half positive.
constexpr off_t kEndOfHashes = std::numeric_limits<off_t>::max();
constexpr off_t kMajorMask = std::numeric_limits<int32_t>::max();

constexpr off_t OffsetOfHash(off_t hash) {
    return (hash >> 32) | (((hash >> 1) & kMajorMask) << 32);
}

constexpr off_t HashOfOffset(off_t offset) {
    const off_t major = offset & kMajorMask;
    return major == kMajorMask ? kEndOfHashes : (major << 32) | ((offset >> 32) << 1);
}

static_assert(HashOfOffset(OffsetOfHash(0x76543210'fedcba98)) == 0x76543210'fedcba98);
static_assert(HashOfOffset(OffsetOfHash(kEndOfHashes)) == kEndOfHashes);

ErrnoOr<std::vector<char>> FillBuffer(borrowed_fd dir, size_t size, off_t offset, size_t batch,
                                      const AddEntry& add) {
    const bool hashed = lseek(dir.get(), 0, SEEK_END) == kEndOfHashes;
    TRY(CheckCall(lseek(dir.get(), hashed ? HashOfOffset(offset) : offset, SEEK_SET)));

    std::vector<char> buffer(size);
    size_t used = 0;
    const auto read = ReadEntries(dir, batch, [&](const dirent64& entry) {
        const off_t next = hashed ? OffsetOfHash(entry.d_off) : entry.d_off;
        const size_t needed = add(entry, next, buffer.data() + used, size - used);
        if (needed > size - used) return false;
        used += needed;
        return true;
    });
    // If some entries were read, send them, and let the next request meet the error. ENOENT is for
    // a removed directory, which lists as empty.
    if (!read.ok() && used == 0 && read.error() != ENOENT) return Fail(read.error());
    buffer.resize(used);
    return buffer;
}

}  // namespace

ErrnoOr<void> DirectoryOps::OpenDirectory(Request& request, NodeId id, fuse_file_info* file) const {
    const Tag tag = TRY(checker.Check({request, FUSE_OPENDIR, SDCARD_NEED_READ}, id));
    // The name may have come from the cache, and be gone. In a view the kernel has found that out.
    if (opener.goes_by_path() && !presenter.is_view() && cache.Keeps(tag)) {
        TRY(opener.Open(id, O_PATH));
    }
    fuse_reply_open(request.req, file);
    return {};
}

ErrnoOr<void> DirectoryOps::List(Request& request, NodeId id, size_t size, off_t offset,
                                 fuse_file_info* /*file*/) const {
    TRY(checker.Check({request, FUSE_READDIR, SDCARD_NEED_READ}, id));
    const unique_fd dir = TRY(opener.Open(id, O_RDONLY));

    const auto add = [&request](const dirent64& entry, off_t next, char* buffer, size_t room) {
        const struct stat st = StatOf(entry);
        return fuse_add_direntry(request.req, buffer, room, entry.d_name, &st, next);
    };
    const std::vector<char> buffer = TRY(FillBuffer(dir, size, offset, size, add));
    fuse_reply_buf(request.req, buffer.data(), buffer.size());
    return {};
}

// Counts a lookup of each entry without checking it, and so only where the kernel may cache it.
ErrnoOr<void> DirectoryOps::ListPlus(Request& request, NodeId id, size_t size, off_t offset,
                                     fuse_file_info* /*file*/) const {
    ReplyCache::Ticket ticket = cache.Begin();
    const Tag dir_tag = TRY(checker.Check({request, FUSE_READDIR, SDCARD_NEED_READ}, id));
    const unique_fd dir = TRY(opener.Open(id, O_RDONLY));
    cache.Watch(&ticket, dir_tag, id, dir);
    const bool keeps = cache.Keeps(dir_tag);
    const Payer payer = {request.uid, Payer::kListed};
    std::vector<NodeId> counted;
    const auto describe = [&](const dirent64& entry) -> ErrnoOr<fuse_entry_param> {
        if (!keeps || IsDotOrDotDot(entry.d_name)) return Fail(EINVAL);
        // Describing it again would be most of the cost of a second listing.
        if (cache.IsCached(nodes.Find(id, entry.d_name))) return Fail(EEXIST);
        const Tag tag = presenter.is_view() ? TRY(tagger.OfChild(dir_tag, entry.d_name)) : dir_tag;
        if (presenter.is_view() && ViewRefuses(tag)) return Fail(EACCES);
        const uint64_t dir_ino = TRY(nodes.LowerIdOf(id)).ino;
        const ReaderLock lock(inode_locks.Directory(dir_ino));
        const struct stat st = TRY(lower.StatChild(dir, entry.d_name));
        const fuse_entry_param param =
                TRY(entries.Remember(payer, {id, entry.d_name, entry.d_name}, st, tag, ticket));
        counted.push_back(param.ino);
        return param;
    };
    const auto add = [&](const dirent64& entry, off_t next, char* buffer, size_t room) {
        // Without a node, the kernel lists the name and looks it up when it needs to.
        fuse_entry_param bare = {};
        bare.attr = StatOf(entry);
        const size_t needed =
                fuse_add_direntry_plus(request.req, nullptr, 0, entry.d_name, &bare, 0);
        if (needed > room) return needed;

        const fuse_entry_param param = describe(entry).value_or(bare);
        return fuse_add_direntry_plus(request.req, buffer, room, entry.d_name, &param, next);
    };

    // A fuse_direntplus is about four times the size of a dirent64.
    const std::vector<char> buffer = TRY(FillBuffer(dir, size, offset, size / 4, add));
    if (fuse_reply_buf(request.req, buffer.data(), buffer.size()) != 0) {
        for (const NodeId node : counted) entries.Forget(node, 1);
    }
    return {};
}

}  // namespace android::sdcardfs
