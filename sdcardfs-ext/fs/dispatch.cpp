// SPDX-License-Identifier: Apache-2.0

#include "fs/dispatch.h"

#include "fs/file_system.h"

namespace android::sdcardfs {
namespace {

// Android's FUSE_CANONICAL_PATH.
constexpr uint32_t kCanonicalPathOpcode = 2016;

// Bounds the work for a file that keeps moving.
constexpr int kMaxFollows = 8;

struct Call {
    FileSystem& file_system;
    Request& request;
    // The opcode as the kernel sent it.
    uint32_t opcode;
    std::span<const std::byte> message;
};

// libfuse has no way to pass a pointer from fuse_session_process_buf() to the handler that it
// calls. This bridges that one call, and nothing outside this file sees it.
thread_local const Call* current_call;

template <auto kGroup, auto kOperation, typename... Args>
void Serve(fuse_req_t req, Args... args) {
    const Call& call = *current_call;
    call.request.req = req;
    for (int follows = 0;; follows++) {
        const ErrnoOr<void> served = (call.file_system.*kGroup.*kOperation)(call.request, args...);
        if (served.ok()) return;
        if (served.error() == ESTALE) {
            // The kernel will try the path again, which must not lead to a moved folder's cover.
            call.file_system.covered.DetachStale();
            if (follows < kMaxFollows &&
                call.file_system.lost.Recover(call.request, call.message)) {
                continue;
            }
        }
        fuse_reply_err(req, served.error());
        return;
    }
}

void Forget(fuse_req_t req, fuse_ino_t id, uint64_t lookups) {
    current_call->file_system.entries.Forget(id, lookups);
    fuse_reply_none(req);
}

void ForgetMany(fuse_req_t req, size_t count, fuse_forget_data* nodes) {
    for (const fuse_forget_data& node : std::span(nodes, count)) {
        current_call->file_system.entries.Forget(node.ino, node.nlookup);
    }
    fuse_reply_none(req);
}

void ReadLink(fuse_req_t req, fuse_ino_t id) {
    if (current_call->opcode == kCanonicalPathOpcode) {
        Serve<&FileSystem::attributes, &AttributeOps::CanonicalPath>(req, id);
    } else {
        Serve<&FileSystem::attributes, &AttributeOps::ReadLink>(req, id);
    }
}

void Ioctl(fuse_req_t req, fuse_ino_t id, unsigned int cmd, void* /*arg*/, fuse_file_info* /*file*/,
           unsigned /*flags*/, const void* in, size_t in_size, size_t /*out_size*/) {
    Serve<&FileSystem::questions, &QuestionOps::Answer>(
            req, id, cmd, std::span(static_cast<const std::byte*>(in), in_size));
}

}  // namespace

fuse_lowlevel_ops Operations() {
    fuse_lowlevel_ops ops = {};
    ops.lookup = Serve<&FileSystem::lookups, &LookupOps::Lookup>;
    ops.mknod = Serve<&FileSystem::creates, &CreateOps::MakeNode>;
    ops.mkdir = Serve<&FileSystem::creates, &CreateOps::MakeDirectory>;
    ops.create = Serve<&FileSystem::creates, &CreateOps::Create>;
    ops.symlink = Serve<&FileSystem::creates, &CreateOps::Symlink>;
    ops.link = Serve<&FileSystem::creates, &CreateOps::Link>;
    ops.unlink = Serve<&FileSystem::removes, &RemoveOps::Unlink>;
    ops.rmdir = Serve<&FileSystem::removes, &RemoveOps::RemoveDirectory>;
    ops.rename = Serve<&FileSystem::renames, &RenameOps::Rename>;
    ops.getattr = Serve<&FileSystem::attributes, &AttributeOps::GetAttributes>;
    ops.setattr = Serve<&FileSystem::attributes, &AttributeOps::SetAttributes>;
    ops.access = Serve<&FileSystem::attributes, &AttributeOps::Access>;
    ops.statfs = Serve<&FileSystem::attributes, &AttributeOps::StatFs>;
    ops.open = Serve<&FileSystem::files, &FileOps::Open>;
    ops.release = Serve<&FileSystem::files, &FileOps::Release>;
    ops.read = Serve<&FileSystem::files, &FileOps::Read>;
    ops.write = Serve<&FileSystem::files, &FileOps::Write>;
    ops.fsync = Serve<&FileSystem::files, &FileOps::Sync>;
    ops.fsyncdir = Serve<&FileSystem::files, &FileOps::Sync>;
    ops.fallocate = Serve<&FileSystem::files, &FileOps::Allocate>;
    ops.lseek = Serve<&FileSystem::files, &FileOps::Seek>;
    ops.getlk = Serve<&FileSystem::locks, &LockOps::TestLock>;
    ops.setlk = Serve<&FileSystem::locks, &LockOps::SetLock>;
    ops.flock = Serve<&FileSystem::locks, &LockOps::Flock>;
    ops.flush = Serve<&FileSystem::locks, &LockOps::Flush>;
    ops.opendir = Serve<&FileSystem::directories, &DirectoryOps::OpenDirectory>;
    ops.readdir = Serve<&FileSystem::directories, &DirectoryOps::List>;
    ops.readdirplus = Serve<&FileSystem::directories, &DirectoryOps::ListPlus>;
    ops.forget = Forget;
    ops.forget_multi = ForgetMany;
    ops.readlink = ReadLink;
    ops.ioctl = Ioctl;
    return ops;
}

void Dispatch(FileSystem& file_system, fuse_session* session, Request& request,
              std::span<std::byte> message) {
    auto& header = *reinterpret_cast<fuse_in_header*>(message.data());
    const Call call = {file_system, request, header.opcode, message};
    // Only AOSP's libfuse knows this opcode, but FUSE_READLINK has the same request and reply.
    if (header.opcode == kCanonicalPathOpcode) header.opcode = FUSE_READLINK;

    fuse_buf buffer = {};
    buffer.mem = message.data();
    buffer.size = message.size();
    current_call = &call;
    fuse_session_process_buf(session, &buffer);
    current_call = nullptr;
    file_system.journal.Finish(request);
}

}  // namespace android::sdcardfs
