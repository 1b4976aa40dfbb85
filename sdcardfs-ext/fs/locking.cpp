// SPDX-License-Identifier: Apache-2.0

// Requests for locks. The kernel sends them only below the bpf tier.

#include <sys/file.h>

#include "fs/file_system.h"

namespace android::sdcardfs {

ErrnoOr<FileLocks::Claim> FileSystem::ClaimOf(FdRegistry::Kind kind, fuse_req_t req, NodeId id,
                                              const fuse_file_info& file,
                                              const struct flock& range) {
    FdRegistry::Record by = RecordOf(req, id, file);
    by.pid = range.l_pid;
    return FileLocks::Claim{kind, by, TRY(opener_.OpenOrShare(id, O_RDONLY)), range};
}

ErrnoOr<void> FileSystem::TestLock(fuse_req_t req, NodeId id, fuse_file_info* file,
                                   struct flock* range) {
    const struct flock found =
            TRY(volume_.locks.Test(TRY(ClaimOf(FdRegistry::kRecordLocks, req, id, *file, *range))));
    fuse_reply_lock(req, &found);
    return {};
}

ErrnoOr<void> FileSystem::SetLock(fuse_req_t req, NodeId id, fuse_file_info* file,
                                  struct flock* range, int wait) {
    volume_.locks.Set(req, TRY(ClaimOf(FdRegistry::kRecordLocks, req, id, *file, *range)),
                      wait != 0);
    return {};
}

ErrnoOr<void> FileSystem::Flock(fuse_req_t req, NodeId id, fuse_file_info* file, int operation) {
    struct flock range = {};
    range.l_type = (operation & LOCK_EX) != 0 ? F_WRLCK : F_RDLCK;
    if ((operation & LOCK_UN) != 0) range.l_type = F_UNLCK;
    volume_.locks.Set(req, TRY(ClaimOf(FdRegistry::kFlock, req, id, *file, range)),
                      (operation & LOCK_NB) == 0);
    return {};
}

ErrnoOr<void> FileSystem::Flush(fuse_req_t req, NodeId id, fuse_file_info* file) {
    volume_.locks.Flush(RecordOf(req, id, *file));
    fuse_reply_err(req, 0);
    return {};
}

}  // namespace android::sdcardfs
