// SPDX-License-Identifier: Apache-2.0

#include "fs/lock_ops.h"

#include <sys/file.h>

#include <android-base/strings.h>

namespace android::sdcardfs {
namespace {

// In WAL mode, each SQLite connection maps DATABASE-shm and locks this byte of it. Two page caches
// would give them two copies of the log's index, and each would overwrite the other's commits.
constexpr off_t kSqliteInUseByte = 128;

}  // namespace

ErrnoOr<FileLocks::Claim> LockOps::ClaimOf(FdRegistry::Kind kind, const Request& request, NodeId id,
                                           const fuse_file_info& file,
                                           const struct flock& range) const {
    FdRegistry::Record by = handles.RecordOf(request, id, file);
    by.pid = range.l_pid;
    FileLocks::Claim claim = {kind, by, TRY(opener.OpenOrShare(id, O_RDONLY)), range};
    claim.fenced = handles.data_path.uses_page_cache() && range.l_start == kSqliteInUseByte &&
                   range.l_len == 1 &&
                   base::EndsWithIgnoreCase(TRY(handles.nodes.LowerNameOf(id)), "-shm");
    claim.on_locked = [&data_path = handles.data_path, id] { data_path.OnLocked(id); };
    return claim;
}

ErrnoOr<void> LockOps::TestLock(Request& request, NodeId id, fuse_file_info* file,
                                struct flock* range) const {
    const struct flock found = TRY(
            file_locks.Test(TRY(ClaimOf(FdRegistry::kRecordLocks, request, id, *file, *range))));
    fuse_reply_lock(request.req, &found);
    return {};
}

ErrnoOr<void> LockOps::SetLock(Request& request, NodeId id, fuse_file_info* file,
                               struct flock* range, int wait) const {
    file_locks.Set(request.req, TRY(ClaimOf(FdRegistry::kRecordLocks, request, id, *file, *range)),
                   wait != 0);
    return {};
}

ErrnoOr<void> LockOps::Flock(Request& request, NodeId id, fuse_file_info* file,
                             int operation) const {
    struct flock range = {};
    range.l_type = (operation & LOCK_EX) != 0 ? F_WRLCK : F_RDLCK;
    if ((operation & LOCK_UN) != 0) range.l_type = F_UNLCK;
    file_locks.Set(request.req, TRY(ClaimOf(FdRegistry::kFlock, request, id, *file, range)),
                   (operation & LOCK_NB) == 0);
    return {};
}

ErrnoOr<void> LockOps::Flush(Request& request, NodeId id, fuse_file_info* file) const {
    file_locks.Flush(handles.RecordOf(request, id, *file));
    fuse_reply_err(request.req, 0);
    return {};
}

}  // namespace android::sdcardfs
