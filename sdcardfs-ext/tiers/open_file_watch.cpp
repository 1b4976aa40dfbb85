// SPDX-License-Identifier: Apache-2.0

#include "tiers/open_file_watch.h"

#include <linux/fuse.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/uio.h>

#include <thread>

#include "lower/lower_tree.h"
#include "util/inotify.h"
#include "util/mount_info.h"
#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

// The least time between two rounds, and before a file is watched.
constexpr std::chrono::milliseconds kNap(20);

}  // namespace

void OpenFileWatch::Add(const FdRegistry::Record& open) {
    if (!open.readable) return;
    const MutexLock lock(mutex_);
    if (inotify_ < 0) {
        unique_fd inotify(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
        unique_fd wake(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
        const auto follow = [this, events = inotify.get(), woken = wake.get()] {
            Follow(events, woken);
        };
        if (inotify >= 0 && wake >= 0 && StartThread(follow).ok()) {
            inotify_ = std::move(inotify);
            wake_ = std::move(wake);
        }
    }
    if (files_[open.node].opens++ == 0) MakeDue(open.node);
}

void OpenFileWatch::Remove(const FdRegistry::Record& open) {
    if (!open.readable) return;
    const MutexLock lock(mutex_);
    const auto file = files_.find(open.node);
    if (file == files_.end() || --file->second.opens != 0) return;
    if (const int watch = file->second.watch; by_watch_.erase({watch, open.node}) != 0) {
        const auto other = by_watch_.lower_bound({watch, 0});
        if (other == by_watch_.end() || other->first != watch) {
            inotify_rm_watch(inotify_.get(), watch);
        }
    }
    files_.erase(file);
    due_.erase(open.node);
}

void OpenFileWatch::Suspect(NodeId id) {
    const MutexLock lock(mutex_);
    const auto file = files_.find(id);
    if (file == files_.end()) return;
    file->second.written = ++clock_;
    MakeDue(id);
}

void OpenFileWatch::MakeDue(NodeId id) {
    due_.insert(id);
    if (!woken_) woken_ = eventfd_write(wake_.get(), 1) == 0;
}

void OpenFileWatch::TakeEvents() {
    ReadInotifyEvents(inotify_, [this](const inotify_event& event) {
        mutex_.AssertHeld();
        const bool all = (event.mask & IN_Q_OVERFLOW) != 0;
        auto it = all ? by_watch_.begin() : by_watch_.lower_bound({event.wd, 0});
        while (it != by_watch_.end() && (all || it->first == event.wd)) {
            File& file = files_[it->second];
            if (file.hiding == 0 || event.mask != IN_MODIFY) {
                file.written = ++clock_;
                MakeDue(it->second);
            }
            if ((event.mask & IN_IGNORED) != 0) file.watch = -1;
            it = file.watch < 0 ? by_watch_.erase(it) : std::next(it);
        }
    });
}

ErrnoOr<void> OpenFileWatch::Hide(NodeId id, const std::function<ErrnoOr<void>()>& change) {
    const auto count = [&](int step) {
        const MutexLock lock(mutex_);
        const auto file = files_.find(id);
        if (file == files_.end()) return false;
        if (file->second.watch >= 0) TakeEvents();
        // The file may have been closed and opened again since the first step.
        file->second.hiding = std::max(file->second.hiding + step, 0);
        return true;
    };
    const bool counted = count(1);
    const ErrnoOr<void> changed = change();
    if (counted) count(-1);
    return changed;
}

void OpenFileWatch::CatchUp(NodeId id) {
    const SharedFd fd = open_files_.Get(id, false);
    if (fd == nullptr) return;
    File seen;
    {
        const MutexLock lock(mutex_);
        const auto found = files_.find(id);
        if (found == files_.end()) return;
        TakeEvents();
        File& file = found->second;
        if (file.watch < 0) {
            file.unwatched = ++clock_;
            file.watch =
                    inotify_add_watch(inotify_.get(), ProcFdPath(*fd).c_str(), IN_MODIFY | flags_);
            if (file.watch >= 0) by_watch_.emplace(file.watch, id);
        }
        seen = file;
    }
    const uint64_t latest = std::max(seen.written, seen.unwatched);
    if (latest <= seen.handled) return;
    handler_(id, *fd, seen.written > seen.handled);

    const MutexLock lock(mutex_);
    if (const auto file = files_.find(id); file != files_.end()) {
        file->second.handled = std::max(file->second.handled, latest);
    }
}

// Urgent, so that whoever writes the lower file does not get to look at the mount first.
void OpenFileWatch::Follow(int inotify, int wake) {
    MakeThreadUrgent();
    pollfd fds[] = {{inotify, POLLIN, 0}, {wake, POLLIN, 0}};
    while (true) {
        poll(fds, std::size(fds), -1);
        if (fds[0].revents == 0) poll(fds, 1, kNap.count());
        std::set<NodeId> due;
        {
            const MutexLock lock(mutex_);
            TakeEvents();
            eventfd_t ignored = 0;
            eventfd_read(wake, &ignored);
            woken_ = false;
            due.swap(due_);
        }
        for (const NodeId id : due) CatchUp(id);
        if (fds[0].revents != 0) std::this_thread::sleep_for(kNap);
    }
}

// No notification sets the size but FUSE_NOTIFY_STORE, of at least a byte. A real one could be
// stale by the time it is stored, so this one is at an address that fails after the size is set.
void ExtendSize(borrowed_fd fuse_fd, NodeId id, borrowed_fd file) {
    // Most files have not changed since long before they were opened.
    constexpr time_t kSettledSeconds = 10;
    const auto st = Stat(file);
    if (!st.ok() || st->st_size == 0 || time(nullptr) - st->st_ctime > kSettledSeconds) return;

    struct Notice {
        fuse_out_header header;
        fuse_notify_store_out store;
    } notice = {{sizeof(Notice) + 1, FUSE_NOTIFY_STORE, 0},
                {id, static_cast<uint64_t>(st->st_size - 1), 1, 0}};
    const iovec parts[] = {{&notice, sizeof(notice)}, {nullptr, 1}};
    std::ignore = RunInChildProcess([&] {
        std::ignore = writev(fuse_fd.get(), parts, std::size(parts));
        return 0;
    });
}

}  // namespace android::sdcardfs
