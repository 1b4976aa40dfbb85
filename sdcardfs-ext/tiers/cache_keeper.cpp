// SPDX-License-Identifier: Apache-2.0

#include "tiers/cache_keeper.h"

#include <algorithm>
#include <thread>

#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kEvents = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB |
                             IN_CLOSE_WRITE | IN_EXCL_UNLINK | IN_ONLYDIR;
// Each write to a file that is open through us sends an event that tells nothing new. After this
// many, they are taken in batches.
constexpr int kWritesBeforeNap = 8;
constexpr auto kNap = 2ms;
// How long after an entry is dropped a walk that had passed it may still send a request.
constexpr auto kLongestWalk = 100ms;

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
    TRY(events_.Open());
    auto started = StartThread([this] { FollowEvents(); });
    if (started.ok()) started = StartThread([this] { AwaitChores(); });
    if (!started.ok()) return Error(started.error()) << "cannot start a thread";
    return {};
}

// Removing a watch sends IN_IGNORED, which makes suspects of the names still cached under it.
void CacheKeeper::Watch(const CachedNode& dir, borrowed_fd fd, bool anew) {
    const MutexLock lock(mutex_);
    if ((!anew && index_.WatchOf(dir) >= 0) || clients_[dir.view]->IsAstray(dir.id)) return;
    const int watch = events_.Watch(fd, kEvents);
    if (watch < 0) lacked_watch_ = true;
    events_.Unwatch(index_.SetWatch(dir, watch));
}

ErrnoOr<SharedFd> CacheKeeper::Directory(const CachedNode& dir,
                                         const std::function<ErrnoOr<unique_fd>()>& open) {
    const uint64_t version = held_.version();
    {
        const MutexLock lock(mutex_);
        if (lacked_watch_ || index_.WatchOf(dir) < 0 || !index_.IsNamed(dir)) return nullptr;
    }
    Settle();
    if (SharedFd fd = held_.Find(dir)) return fd;
    const SharedFd fd = std::make_shared<const unique_fd>(TRY(open()));
    held_.Hold(version, dir, fd);
    return fd;
}

bool CacheKeeper::IsWatched(const CachedNode& dir) const {
    const MutexLock lock(mutex_);
    return index_.WatchOf(dir) >= 0;
}

bool CacheKeeper::IsCached(const CachedNode& node) const {
    const MutexLock lock(mutex_);
    return index_.KeepsAllAttributes(node);
}

bool CacheKeeper::Name(const CachedNode& node, uint64_t ino, NodeId dir, std::string_view name,
                       std::optional<uid_t> owner) {
    const MutexLock lock(mutex_);
    if (owner) index_.SetOwner(node, *owner);
    return index_.Name(node, ino, dir, name);
}

// A write to a mapping sends no event, so the attributes of an open file are dropped at the alarm.
void CacheKeeper::NoteOpen(const CachedNode& node) {
    events_.SetAlarm();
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

void CacheKeeper::Outdate(std::vector<CachedNode> nodes) {
    std::erase_if(nodes, [this](const CachedNode& node) {
        return DropAttributes(clients_[node.view]->session(), node.id) != ENOENT;
    });
    if (nodes.empty()) return;
    const MutexLock lock(mutex_);
    std::ranges::copy(nodes, std::back_inserter(chores_.unborn));
    chores_added_.notify_one();
}

void CacheKeeper::Suspect(std::vector<CachedNode> nodes) {
    // The kernel knows of a name that went through its own request.
    undecided_ -= std::erase_if(nodes, [this](const CachedNode& node) {
        return !clients_[node.view]->NameOf(node.id).ok();
    });
    if (nodes.empty()) return;
    const MutexLock lock(mutex_);
    std::ranges::copy(nodes, std::back_inserter(chores_.suspects));
    undecided_ -= nodes.size();
    chores_added_.notify_one();
}

CacheKeeper::Batch CacheKeeper::TakeEvents() {
    const MutexLock reading(events_mutex_);
    CacheIndex::Effects effects;
    Batch batch;
    const auto is_written = [this](const CachedNode& node) {
        return clients_[node.view]->IsOpen(node.id, true);
    };
    events_.Read([&](const inotify_event& event) {
        const MutexLock lock(mutex_);
        files_version_++;
        batch.empty = false;
        if ((event.mask & IN_Q_OVERFLOW) != 0) {
            index_.OutdateAll(&effects);
            chores_.everything = true;
            chores_added_.notify_one();
        }
        if (event.len == 0 || (event.mask & (IN_ISDIR | IN_CREATE)) == IN_ISDIR) held_.Clear();
        const std::vector<CachedNode> nodes = index_.Apply(event, &effects);
        batch.only_our_writes &= (event.mask & (IN_MODIFY | IN_CLOSE_WRITE)) != 0 &&
                                 std::ranges::any_of(nodes, is_written);
    });
    batch.only_our_writes &= effects.outdated.empty();
    Outdate(std::move(effects.outdated));
    undecided_ += effects.suspects.size();
    batch.suspects = std::move(effects.suspects);
    return batch;
}

void CacheKeeper::Settle() {
    Suspect(TakeEvents().suspects);
    events_.EndNap();
}

// Finds the renamed node at its new name without waking the other thread.
void CacheKeeper::SettleRename() {
    tags_version_++;
    std::vector<CachedNode> suspects = TakeEvents().suspects;
    undecided_ -= std::erase_if(suspects, [this](const CachedNode& node) {
        const auto name = clients_[node.view]->NameOf(node.id);
        return name.ok() && clients_[node.view]->Recheck(node.id, *name) && !HasOtherOwner(node);
    });
    Suspect(std::move(suspects));
    events_.EndNap();
}

void CacheKeeper::OwnersChanged() {
    // Before Start(), nothing is cached but what the first chore drops.
    if (!events_.is_open()) return;
    CacheIndex::Effects effects;
    {
        const MutexLock lock(mutex_);
        tags_version_++;
        index_.OutdateAll(&effects);
        chores_.owners = true;
        chores_added_.notify_one();
    }
    Outdate(std::move(effects.outdated));
}

void CacheKeeper::Opened(const CachedNode& node, bool writable) {
    CacheIndex::Effects effects;
    {
        const MutexLock lock(mutex_);
        index_.Opened(node);
        if (index_.KeepsAttributes(node)) NoteOpen(node);
        if (writable) {
            for (const CachedNode& twin : index_.TwinsOf(node)) index_.Outdate(twin, &effects);
        }
    }
    Outdate(std::move(effects.outdated));
}

void CacheKeeper::Forgotten(const CachedNode& node) {
    const MutexLock lock(mutex_);
    events_.Unwatch(index_.Erase(node));
}

bool CacheKeeper::IsDroppingNames() {
    Settle();
    const MutexLock lock(mutex_);
    return undecided_ != 0 || chores_.drops_names() ||
           std::chrono::steady_clock::now() < dropping_until_;
}

void CacheKeeper::Displaced(const CachedNode& node, const NodeName& name) {
    const MutexLock lock(mutex_);
    index_.Unname(node);
    if (index_.WatchOf(node) >= 0) events_.Unwatch(index_.SetWatch(node, -1));
    chores_.displaced.emplace_back(node, name);
    chores_added_.notify_one();
}

void CacheKeeper::OutdateOpenFiles() {
    CacheIndex::Effects effects;
    {
        const MutexLock lock(mutex_);
        for (const CachedNode& node : std::exchange(open_, {})) {
            if (clients_[node.view]->IsOpen(node.id, false)) index_.Outdate(node, &effects);
        }
    }
    Outdate(std::move(effects.outdated));
}

// Urgent, so that whoever changes the lower tree does not get to look at the mount first.
void CacheKeeper::FollowEvents() {
    MakeThreadUrgent();
    for (int writes = 0;;) {
        if (events_.Wait()) OutdateOpenFiles();
        Batch batch = TakeEvents();
        Suspect(std::move(batch.suspects));
        writes = batch.only_our_writes ? writes + (batch.empty ? 0 : 1) : 0;
        if (writes >= kWritesBeforeNap && !batch.empty) events_.Nap(kNap);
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
            if (index_.WatchOf(node) >= 0) events_.Unwatch(index_.SetWatch(node, -1));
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
    for (const auto& [node, name] : chores.displaced) entries.push_back({node, name, false});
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
            using Clock = std::chrono::steady_clock;
            const MutexLock lock(mutex_);
            dropping_until_ = std::min(dropping_until_, Clock::now() + kLongestWalk);
            while (chores_.empty()) {
                mutex_.WaitFor(&chores_added_, 24h);
            }
            chores = std::exchange(chores_, {});
            if (chores.drops_names()) dropping_until_ = Clock::time_point::max();
        }
        DoChores(std::move(chores));
    }
}

}  // namespace android::sdcardfs
