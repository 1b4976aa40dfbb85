// SPDX-License-Identifier: Apache-2.0

#include "fs/lost_nodes.h"

#include <fcntl.h>
#include <linux/fuse.h>

#include <algorithm>
#include <thread>

#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

constexpr std::chrono::seconds kMemory(1);
constexpr size_t kMaxCallers = 128;

const fuse_in_header& HeaderOf(std::span<const std::byte> message) {
    return *reinterpret_cast<const fuse_in_header*>(message.data());
}

template <typename T>
const T& BodyOf(std::span<const std::byte> message) {
    return *reinterpret_cast<const T*>(message.data() + sizeof(fuse_in_header));
}

}  // namespace

bool LostNodes::MayFollow(std::span<const std::byte> message, NodeId id,
                          const Caller& caller) const {
    const uint32_t opcode = HeaderOf(message).opcode;
    if (opcode == FUSE_READDIR || opcode == FUSE_READDIRPLUS || opcode == FUSE_FSYNCDIR)
        return true;
    // It may be futimens(), which is not tried again.
    if (opcode == FUSE_SETATTR && (BodyOf<fuse_setattr_in>(message).valid & FATTR_SIZE) == 0 &&
        open_files_.Get(id, false) != nullptr) {
        return true;
    }
    // When a revalidation fails, the same walk looks the name up once more.
    const bool revalidates = opcode == FUSE_LOOKUP && nodes_.Find(id, &BodyOf<char>(message)) != 0;
    if (caller.failures > (revalidates ? 1 : 0) && nodes_.IsWithin(caller.node, id)) return true;
    return !cache_.MayMislead(checker_.TagOf(id).value_or(Tag()));
}

bool LostNodes::Recover(const Request& request, std::span<const std::byte> message) {
    if (!opener_.goes_by_path()) return false;
    const fuse_in_header& header = HeaderOf(message);
    Caller caller;
    {
        const MutexLock lock(mutex_);
        if (const auto it = callers_.find(request.pid); it != callers_.end()) caller = it->second;
    }

    const auto follow = [&](NodeId id) {
        if (opener_.Open(id, O_PATH).ok()) return true;
        const SharedFd kept = caller.node == id ? caller.kept : nullptr;
        if (kept == nullptr && !MayFollow(message, id, caller)) return false;
        const auto followed = opener_.Follow(id, request.uid, kept);
        if (followed.ok() && followed->name) cache_.Displaced(followed->id, *followed->name);
        return followed.ok();
    };
    const bool renames = header.opcode == FUSE_RENAME || header.opcode == FUSE_RENAME2;
    NodeId lost = header.nodeid;
    if (follow(lost)) {
        if (!renames) return true;
        lost = BodyOf<fuse_rename_in>(message).newdir;
        if (follow(lost)) return true;
    }

    const MutexLock lock(mutex_);
    if (!sweeping_) sweeping_ = StartThread([this] { Sweep(); }).ok();
    if (sweeping_ && (callers_.size() < kMaxCallers || callers_.contains(request.pid))) {
        const int failures = nodes_.IsWithin(caller.node, lost) ? caller.failures : 0;
        callers_[request.pid] = {Clock::now() + kMemory, lost, failures + 1, nullptr};
    }
    return false;
}

SharedFd LostNodes::BeforeEntry(const Request& request, borrowed_fd dir,
                                ErrnoOr<LowerEntry>* found) {
    if (!sweeping_) return nullptr;
    {
        // Closing a deleted file can take long, so that waits until the lock is released.
        decltype(callers_)::node_type done;
        const MutexLock lock(mutex_);
        const auto caller = callers_.find(request.pid);
        if (caller == callers_.end()) return nullptr;
        caller->second.failures = 0;
        const bool is_file = found->ok() && S_ISREG((*found)->st.st_mode);
        if (caller->second.kept != nullptr && !(is_file && caller->second.kept_once)) {
            done = callers_.extract(caller);
        }
        if (done || !is_file) return nullptr;
    }
    unique_fd fd(openat(dir.get(), (*found)->name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0 && errno == ENOENT) *found = Fail(ENOENT);
    const auto st = Stat(fd);
    if (!st.ok() || !S_ISREG(st->st_mode)) return nullptr;
    (*found)->st = *st;
    return std::make_shared<const unique_fd>(std::move(fd));
}

void LostNodes::AfterEntry(const Request& request, SharedFd kept, fuse_entry_param* entry) {
    if (!sweeping_) return;
    const MutexLock lock(mutex_);
    if (const auto caller = callers_.find(request.pid); kept && caller != callers_.end()) {
        const bool first = caller->second.kept == nullptr;
        // The one from before is closed after the lock is released.
        kept = std::exchange(caller->second.kept, kept);
        caller->second = {Clock::now() + kMemory, entry->ino, 0, caller->second.kept, first};
    }
    // The caller's next walk must not come to the kept file by the cache.
    const auto keeps = [entry](const auto& each) {
        return each.second.kept != nullptr && each.second.node == entry->ino;
    };
    if (std::ranges::any_of(callers_, keeps)) entry->entry_timeout = 0;
}

void LostNodes::Sweep() {
    for (bool any = true; any;) {
        std::this_thread::sleep_for(kMemory);
        std::vector<Caller> done;
        const MutexLock lock(mutex_);
        std::erase_if(callers_, [&done](const auto& caller) {
            if (caller.second.until > Clock::now()) return false;
            done.push_back(caller.second);
            return true;
        });
        sweeping_ = any = !callers_.empty();
    }
}

}  // namespace android::sdcardfs
