// SPDX-License-Identifier: Apache-2.0

#include "tiers/cache_keeper.h"

#include <poll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <thread>

#include "util/inotify.h"
#include "util/mount_info.h"
#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kEvents = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB |
                             IN_CLOSE_WRITE | IN_EXCL_UNLINK | IN_ONLYDIR;
// A write to a mapping sends no event, so an open file's attributes are dropped after this long.
constexpr itimerspec kOpenFileTimeout = {.it_interval = {}, .it_value = {0, 500'000'000}};
// Each write to a file that is open through us sends an event that tells nothing new. After this
// many, they are taken in batches.
constexpr int kWritesBeforeNap = 8;
constexpr auto kNap = 2ms;

int DropAttributes(fuse_session* session, NodeId id) {
    return -fuse_lowlevel_notify_inval_inode(session, id, kNoPages, 0);
}

struct StaleEntry {
    CachedNode node;
    NodeName name;
    // Then it is better only to expire it, which spares getcwd() below it. That needs Linux 6.2.
    bool still_leads_there;
};

// Waits for the lock of the entry's directory.
void Drop(fuse_session* session, const StaleEntry& entry) {
    const auto& [parent, name] = entry.name;
    if (!entry.still_leads_there ||
        fuse_lowlevel_notify_expire_entry(session, parent, name.c_str(), name.size()) == -ENOSYS) {
        fuse_lowlevel_notify_inval_entry(session, parent, name.c_str(), name.size());
    }
    DropAttributes(session, entry.node.id);
}

}  // namespace

Result<void> CacheKeeper::Start() {
    if (std::ranges::count(clients_, nullptr) == std::ssize(clients_)) return {};
    inotify_.reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    timer_.reset(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
    if (inotify_ < 0 || timer_ < 0) return ErrnoError() << "cannot watch the lower tree";
    auto started = StartThread([this] { FollowEvents(); });
    if (started.ok()) started = StartThread([this] { AwaitChores(); });
    if (!started.ok()) return Error(started.error()) << "cannot start a thread";
    return {};
}

// Its IN_IGNORED makes suspects of the names that are still cached in the directory.
void CacheKeeper::RemoveWatch(int watch) const {
    if (watch >= 0) inotify_rm_watch(inotify_.get(), watch);
}

void CacheKeeper::Watch(const CachedNode& dir, borrowed_fd fd, bool anew) {
    const MutexLock lock(mutex_);
    if (!anew && index_.WatchOf(dir) >= 0) return;
    const int watch =
            inotify_add_watch(inotify_.get(), ProcFdPath(fd).c_str(), kEvents | IN_MASK_ADD);
    RemoveWatch(index_.SetWatch(dir, watch));
}

bool CacheKeeper::IsWatched(const CachedNode& dir) const {
    const MutexLock lock(mutex_);
    return index_.WatchOf(dir) >= 0;
}

bool CacheKeeper::Name(const CachedNode& node, uint64_t ino, NodeId dir, std::string_view name,
                       std::optional<uid_t> owner) {
    const MutexLock lock(mutex_);
    if (owner) index_.SetOwner(node, *owner);
    return index_.Name(node, ino, dir, name);
}

void CacheKeeper::NoteOpen(const CachedNode& node) {
    if (open_.empty()) timerfd_settime(timer_.get(), 0, &kOpenFileTimeout, nullptr);
    open_.insert(node);
}

std::optional<bool> CacheKeeper::KeepAttributes(const ReplyCache::Ticket& ticket,
                                                const CachedNode& node, const struct stat& st) {
    const MutexLock lock(mutex_);
    if (!index_.IsNamed(node)) return {};
    // A directory's change with its contents, and a file's through links that may not be watched.
    if (ticket != Now() || (S_ISDIR(st.st_mode) ? index_.WatchOf(node) < 0 : st.st_nlink != 1)) {
        return false;
    }
    // A write by passthrough returns before we have heard of it.
    for (const CachedNode& twin : index_.TwinsOf(node)) {
        if (clients_[twin.view]->IsOpen(twin.id, true)) return false;
    }
    if (S_ISREG(st.st_mode) && clients_[node.view]->IsOpen(node.id, false)) NoteOpen(node);
    index_.KeepAttributes(node);
    return true;
}

void CacheKeeper::Tell(CacheIndex::Effects effects) {
    std::erase_if(effects.outdated, [this](const CachedNode& node) {
        return DropAttributes(clients_[node.view]->session(), node.id) != ENOENT;
    });
    if (effects.outdated.empty() && effects.suspects.empty()) return;
    const MutexLock lock(mutex_);
    std::ranges::copy(effects.outdated, std::back_inserter(chores_.unborn));
    std::ranges::copy(effects.suspects, std::back_inserter(chores_.suspects));
    chores_added_.notify_one();
}

// Returns whether there were only writes through us, which outdated nothing.
bool CacheKeeper::TakeEvents() {
    CacheIndex::Effects effects;
    bool only_our_writes = true;
    const auto is_written = [this](const CachedNode& node) {
        return clients_[node.view]->IsOpen(node.id, true);
    };
    ReadInotifyEvents(inotify_, [&](const inotify_event& event) {
        const MutexLock lock(mutex_);
        files_version_++;
        if ((event.mask & IN_Q_OVERFLOW) != 0) {
            index_.OutdateAll(&effects);
            chores_.everything = true;
            chores_added_.notify_one();
        }
        const std::vector<CachedNode> nodes = index_.Apply(event, &effects);
        only_our_writes &= event.mask == IN_MODIFY && std::ranges::any_of(nodes, is_written);
    });
    only_our_writes &= effects.outdated.empty();
    Tell(std::move(effects));
    return only_our_writes;
}

void CacheKeeper::Settle() {
    const MutexLock lock(events_mutex_);
    TakeEvents();
    settled_.notify_one();
}

void CacheKeeper::OwnersChanged() {
    // Before Start(), nothing is cached but what the first chore drops.
    if (inotify_ < 0) return;
    CacheIndex::Effects effects;
    {
        const MutexLock lock(mutex_);
        tags_version_++;
        index_.OutdateAll(&effects);
        chores_.owners = true;
        chores_added_.notify_one();
    }
    Tell(std::move(effects));
}

void CacheKeeper::Opened(const CachedNode& node, bool writable) {
    CacheIndex::Effects effects;
    {
        const MutexLock lock(mutex_);
        if (index_.KeepsAttributes(node)) NoteOpen(node);
        if (writable) {
            for (const CachedNode& twin : index_.TwinsOf(node)) index_.Outdate(twin, &effects);
        }
    }
    Tell(std::move(effects));
}

void CacheKeeper::Forgotten(const CachedNode& node) {
    const MutexLock lock(mutex_);
    RemoveWatch(index_.Erase(node));
}

void CacheKeeper::OutdateOpenFiles() {
    uint64_t expirations = 0;
    if (read(timer_.get(), &expirations, sizeof(expirations)) < 0) return;
    CacheIndex::Effects effects;
    {
        const MutexLock lock(mutex_);
        for (const CachedNode& node : std::exchange(open_, {})) {
            if (clients_[node.view]->IsOpen(node.id, false)) index_.Outdate(node, &effects);
        }
    }
    Tell(std::move(effects));
}

// Urgent, so that whoever changes the lower tree does not get to look at the mount first.
void CacheKeeper::FollowEvents() {
    MakeThreadUrgent();
    pollfd fds[] = {{inotify_.get(), POLLIN, 0}, {timer_.get(), POLLIN, 0}};
    for (int writes = 0;;) {
        poll(fds, std::size(fds), -1);
        const MutexLock lock(events_mutex_);
        if (fds[1].revents != 0) OutdateOpenFiles();
        writes = TakeEvents() ? writes + 1 : 0;
        if (writes >= kWritesBeforeNap) events_mutex_.WaitFor(&settled_, kNap);
    }
}

std::optional<NodeName> CacheKeeper::LostName(const CachedNode& node) {
    Client& client = *clients_[node.view];
    for (auto name = client.NameOf(node.id); name.ok();) {
        if (client.Recheck(node.id, *name)) return {};
        // A rename through this node may have been under way.
        if (const auto before = std::exchange(name, client.NameOf(node.id)); before == name) {
            const MutexLock lock(mutex_);
            index_.Unname(node);
            if (index_.WatchOf(node) >= 0) RemoveWatch(index_.SetWatch(node, -1));
            return *name;
        }
    }
    return {};
}

// utimensat() goes by the inode's owner without asking for new attributes, so only another lookup
// will do.
bool CacheKeeper::HasOtherOwner(const CachedNode& node) const {
    const std::optional<uid_t> owner = clients_[node.view]->OwnerOf(node.id);
    const MutexLock lock(mutex_);
    return owner && index_.OwnerOf(node).value_or(*owner) != *owner;
}

void CacheKeeper::DoChores(Chores chores) {
    std::vector<StaleEntry> entries;
    const auto check_owner = [&](const CachedNode& node) {
        if (!HasOtherOwner(node)) return;
        const auto name = clients_[node.view]->NameOf(node.id);
        if (name.ok()) entries.push_back({node, *name, true});
    };
    for (size_t view = 0; view < clients_.size() && (chores.everything || chores.owners); view++) {
        if (clients_[view] == nullptr) continue;
        for (const NodeId id : clients_[view]->KeptNodes()) {
            const CachedNode node = {static_cast<uint8_t>(view), id};
            if (chores.everything) {
                DropAttributes(clients_[view]->session(), id);
                chores.suspects.push_back(node);
            } else {
                check_owner(node);
            }
        }
    }
    for (const CachedNode& node : chores.suspects) {
        if (auto name = LostName(node)) {
            entries.push_back({node, *std::move(name), false});
        } else {
            check_owner(node);
        }
    }
    // No entry has this name. Dropping it only waits for the lookup that is making the inode.
    for (const CachedNode& node : chores.unborn) {
        const auto name = clients_[node.view]->NameOf(node.id);
        if (name.ok()) entries.push_back({node, {name->parent, "/"}, false});
    }

    const auto drop = [&] {
        for (const StaleEntry& entry : entries) Drop(clients_[entry.node.view]->session(), entry);
        return 0;
    };
    while (!entries.empty() && !RunInChildProcess(drop).ok()) std::this_thread::sleep_for(100ms);
}

void CacheKeeper::AwaitChores() {
    MakeThreadUrgent();
    while (true) {
        Chores chores;
        {
            const MutexLock lock(mutex_);
            while (chores_.empty()) {
                mutex_.WaitFor(&chores_added_, 24h);
            }
            chores = std::exchange(chores_, {});
        }
        DoChores(std::move(chores));
    }
}

}  // namespace android::sdcardfs
