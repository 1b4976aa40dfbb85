// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/statvfs.h>

#include <memory>
#include <span>
#include <vector>

#include <extfuse/binding.h>

#include "state/journal.h"
#include "tiers/access_checker.h"
#include "tiers/fuse.h"
#include "tiers/node_opener.h"
#include "tiers/passthrough.h"
#include "tiers/tier.h"

namespace android::sdcardfs {

// The operations of one FUSE connection. Those that take a request either reply to it and succeed,
// or return the errno to reply with. Any thread may call them, and all may block on the lower file
// system.
class FileSystem {
  public:
    FileSystem(const Volume& volume, const sdcard_config& config, std::unique_ptr<NodeTable> nodes,
               Tier tier, borrowed_fd fuse_fd);

    // For setting up, before any request but FUSE_INIT.
    void set_session(fuse_session* session) { session_ = session; }
    void Init(fuse_conn_info* connection);
    // After Init(), for what libfuse does not know.
    void AmendInit(const fuse_init_in& offer, fuse_init_out* reply);
    Passthrough passthrough() const { return passthrough_; }
    // Whether file data comes through the daemon, and stays in FUSE's page cache.
    bool uses_page_cache() const { return tier_ == Tier::kNone; }
    // Leaves all checks to the kernel's gate.
    void Bind(const extfuse::Binding& binding);

    size_t node_count() const { return nodes_->size(); }
    AuditLog& audit_log() { return checker_.audit_log(); }

    // After each request has been processed.
    void FinishRequest() { journal_.Finish(); }

    // recovery.cpp: for a process that takes over, in this order, before it serves. In between it
    // may close what the registry does not list.
    void SettleChanges();
    void ResumeOpenFiles();

    // names.cpp
    ErrnoOr<void> Lookup(fuse_req_t req, NodeId parent, const char* name);
    void Forget(NodeId id, uint64_t lookups);
    ErrnoOr<void> MakeNode(fuse_req_t req, NodeId parent, const char* name, mode_t mode, dev_t dev);
    ErrnoOr<void> MakeDirectory(fuse_req_t req, NodeId parent, const char* name, mode_t mode);
    ErrnoOr<void> Symlink(fuse_req_t req, const char* target, NodeId parent, const char* name);
    ErrnoOr<void> Link(fuse_req_t req, NodeId id, NodeId parent, const char* name);
    ErrnoOr<void> Unlink(fuse_req_t req, NodeId parent, const char* name);
    ErrnoOr<void> RemoveDirectory(fuse_req_t req, NodeId parent, const char* name);

    // rename.cpp
    ErrnoOr<void> Rename(fuse_req_t req, NodeId parent, const char* name, NodeId new_parent,
                         const char* new_name, unsigned int flags);

    // attributes.cpp
    ErrnoOr<void> GetAttributes(fuse_req_t req, NodeId id, fuse_file_info* file);
    ErrnoOr<void> SetAttributes(fuse_req_t req, NodeId id, struct stat* attr, int to_set,
                                fuse_file_info* file);
    ErrnoOr<void> Access(fuse_req_t req, NodeId id, int mask);
    ErrnoOr<void> ReadLink(fuse_req_t req, NodeId id);
    ErrnoOr<void> CanonicalPath(fuse_req_t req, NodeId id);
    ErrnoOr<void> StatFs(fuse_req_t req, NodeId id);

    // files.cpp
    ErrnoOr<void> Create(fuse_req_t req, NodeId parent, const char* name, mode_t mode,
                         fuse_file_info* file);
    ErrnoOr<void> Open(fuse_req_t req, NodeId id, fuse_file_info* file);
    ErrnoOr<void> Release(fuse_req_t req, NodeId id, fuse_file_info* file);
    ErrnoOr<void> Read(fuse_req_t req, NodeId id, size_t size, off_t offset, fuse_file_info* file);
    ErrnoOr<void> Write(fuse_req_t req, NodeId id, const char* data, size_t size, off_t offset,
                        fuse_file_info* file);
    ErrnoOr<void> Sync(fuse_req_t req, NodeId id, int data_only, fuse_file_info* file);
    ErrnoOr<void> Allocate(fuse_req_t req, NodeId id, int mode, off_t offset, off_t length,
                           fuse_file_info* file);
    ErrnoOr<void> Seek(fuse_req_t req, NodeId id, off_t offset, int whence, fuse_file_info* file);

    // locking.cpp
    ErrnoOr<void> TestLock(fuse_req_t req, NodeId id, fuse_file_info* file, struct flock* range);
    ErrnoOr<void> SetLock(fuse_req_t req, NodeId id, fuse_file_info* file, struct flock* range,
                          int wait);
    ErrnoOr<void> Flock(fuse_req_t req, NodeId id, fuse_file_info* file, int operation);
    ErrnoOr<void> Flush(fuse_req_t req, NodeId id, fuse_file_info* file);

    // listing.cpp
    ErrnoOr<void> OpenDirectory(fuse_req_t req, NodeId id, fuse_file_info* file);
    ErrnoOr<void> List(fuse_req_t req, NodeId id, size_t size, off_t offset, fuse_file_info* file);
    ErrnoOr<void> ListPlus(fuse_req_t req, NodeId id, size_t size, off_t offset,
                           fuse_file_info* file);

    // file_system.cpp: the kernel's questions arrive as ioctls.
    ErrnoOr<void> Answer(fuse_req_t req, NodeId id, unsigned int cmd,
                         std::span<const std::byte> in);

  private:
    // See Volume::DirectoryLock(). Taken last, after NodeOpener::Moving().
    ErrnoOr<std::shared_mutex*> LockOf(NodeId directory) const;

    ErrnoOr<fuse_entry_param> Remember(const Payer& payer, const Entry& entry,
                                       const struct stat& st, const Tag& tag);
    ErrnoOr<void> ReplyEntry(fuse_req_t req, const fuse_entry_param& entry);
    void ReplyAttributes(fuse_req_t req, const struct stat& lower, const Tag& tag) const;
    double AttributeTimeout(const struct stat& st) const;

    // Where a new name would be. Gives ENAMETOOLONG if that is too deep.
    ErrnoOr<std::string> NewPath(NodeId parent, const char* name) const;
    Intent::End EndOf(borrowed_fd dir, const Entry& entry) const;
    // Journal::Apply(), for a change that takes its name from `victim` unless that is null.
    ErrnoOr<void> ChangeNames(fuse_req_t req, const Intent& intent, const Intent::End* victim,
                              const std::function<ErrnoOr<void>()>& change);

    // Checks the name, lets `make` create it in the lower directory, and counts a lookup of it.
    // `make` is not called if an earlier process has made it for this request.
    ErrnoOr<fuse_entry_param> MakeEntry(const Operation& operation, NodeId parent, const char* name,
                                        const std::function<ErrnoOr<void>(int dir)>& make);
    ErrnoOr<void> MarkNoMedia(borrowed_fd parent, const char* name, const Tag& tag) const;
    ErrnoOr<void> RemoveEntry(const Operation& operation, NodeId parent, const char* name,
                              int flags);

    struct Move;
    ErrnoOr<Intent> PlanRename(const Move& move) const;
    ErrnoOr<void> RenameLower(Move* move);
    static bool FinishRespelling(const Intent& intent);
    void FollowRename(const Intent& intent);
    uint64_t Settle(const Intent& intent);

    FdRegistry::Record RecordOf(fuse_req_t req, NodeId id, const fuse_file_info& file) const;
    ErrnoOr<FileLocks::Claim> ClaimOf(FdRegistry::Kind kind, fuse_req_t req, NodeId id,
                                      const fuse_file_info& file, const struct flock& range);
    ErrnoOr<void> AddOpenFile(fuse_req_t req, NodeId id, unique_fd fd, fuse_file_info* file);
    void ReleaseOpenFile(NodeId id, uint64_t handle);
    ErrnoOr<uint64_t> Append(NodeId id, borrowed_fd fd, std::string_view data);
    void DropUnsettledData(NodeId id, const struct stat& st);
    // Tells the page caches of the file's other nodes. A `length` of zero reaches to the end.
    void DataChanged(NodeId id, off_t offset, off_t length);
    uint64_t LowerInoOf(NodeId id) const { return nodes_->LowerIdOf(id).value_or(LowerId()).ino; }

    const Volume& volume_;
    const Tier tier_;
    const uint8_t view_;
    const std::unique_ptr<NodeTable> nodes_;
    AccessChecker checker_;
    OpenFiles open_files_;
    NodeOpener opener_;
    Journal journal_;
    fuse_session* session_ = nullptr;
    Passthrough passthrough_ = Passthrough::kNone;
};

}  // namespace android::sdcardfs
