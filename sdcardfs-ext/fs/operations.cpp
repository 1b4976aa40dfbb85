// SPDX-License-Identifier: Apache-2.0

#include "fs/operations.h"

#include "fs/file_system.h"
#include "state/request.h"

namespace android::sdcardfs {
namespace {

FileSystem& FileSystemOf(fuse_req_t req) {
    return *static_cast<FileSystem*>(fuse_req_userdata(req));
}

template <auto kOperation, typename... Args>
void Serve(fuse_req_t req, Args... args) {
    const ErrnoOr<void> served = (FileSystemOf(req).*kOperation)(req, args...);
    if (!served.ok()) fuse_reply_err(req, served.error());
}

void Init(void* file_system, fuse_conn_info* connection) {
    static_cast<FileSystem*>(file_system)->Init(connection);
}

void Forget(fuse_req_t req, fuse_ino_t id, uint64_t lookups) {
    FileSystemOf(req).Forget(id, lookups);
    fuse_reply_none(req);
}

void ForgetMany(fuse_req_t req, size_t count, fuse_forget_data* nodes) {
    for (const fuse_forget_data& node : std::span(nodes, count)) {
        FileSystemOf(req).Forget(node.ino, node.nlookup);
    }
    fuse_reply_none(req);
}

void ReadLink(fuse_req_t req, fuse_ino_t id) {
    if (current_request.canonical_path) {
        Serve<&FileSystem::CanonicalPath>(req, id);
    } else {
        Serve<&FileSystem::ReadLink>(req, id);
    }
}

void Ioctl(fuse_req_t req, fuse_ino_t id, unsigned int cmd, void* /*arg*/, fuse_file_info* /*file*/,
           unsigned /*flags*/, const void* in, size_t in_size, size_t /*out_size*/) {
    Serve<&FileSystem::Answer>(req, id, cmd, std::span(static_cast<const std::byte*>(in), in_size));
}

fuse_lowlevel_ops MakeOperations() {
    fuse_lowlevel_ops ops = {};
    ops.init = Init;
    ops.lookup = Serve<&FileSystem::Lookup>;
    ops.forget = Forget;
    ops.forget_multi = ForgetMany;
    ops.mknod = Serve<&FileSystem::MakeNode>;
    ops.mkdir = Serve<&FileSystem::MakeDirectory>;
    ops.symlink = Serve<&FileSystem::Symlink>;
    ops.link = Serve<&FileSystem::Link>;
    ops.unlink = Serve<&FileSystem::Unlink>;
    ops.rmdir = Serve<&FileSystem::RemoveDirectory>;
    ops.rename = Serve<&FileSystem::Rename>;
    ops.getattr = Serve<&FileSystem::GetAttributes>;
    ops.setattr = Serve<&FileSystem::SetAttributes>;
    ops.access = Serve<&FileSystem::Access>;
    ops.readlink = ReadLink;
    ops.statfs = Serve<&FileSystem::StatFs>;
    ops.create = Serve<&FileSystem::Create>;
    ops.open = Serve<&FileSystem::Open>;
    ops.release = Serve<&FileSystem::Release>;
    ops.read = Serve<&FileSystem::Read>;
    ops.write = Serve<&FileSystem::Write>;
    ops.fsync = Serve<&FileSystem::Sync>;
    ops.fallocate = Serve<&FileSystem::Allocate>;
    ops.lseek = Serve<&FileSystem::Seek>;
    ops.getlk = Serve<&FileSystem::TestLock>;
    ops.setlk = Serve<&FileSystem::SetLock>;
    ops.flock = Serve<&FileSystem::Flock>;
    ops.flush = Serve<&FileSystem::Flush>;
    ops.opendir = Serve<&FileSystem::OpenDirectory>;
    ops.readdir = Serve<&FileSystem::List>;
    ops.readdirplus = Serve<&FileSystem::ListPlus>;
    ops.fsyncdir = Serve<&FileSystem::Sync>;
    ops.ioctl = Ioctl;
    return ops;
}

}  // namespace

const fuse_lowlevel_ops& Operations() {
    static const fuse_lowlevel_ops kOperations = MakeOperations();
    return kOperations;
}

}  // namespace android::sdcardfs
