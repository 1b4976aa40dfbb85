// SPDX-License-Identifier: Apache-2.0

#include "lower/case_index.h"

#include <algorithm>
#include <numeric>

#include "lower/lower_tree.h"
#include "util/inotify.h"
#include "util/mount_info.h"

namespace android::sdcardfs {
namespace {

constexpr size_t kMaxDirectories = 64;
// About 25 MiB. A single directory may exceed it.
constexpr size_t kMaxNames = 250'000;
constexpr size_t kSlack = 1024;
constexpr size_t kReadBatch = size_t{32} * 1024;

}  // namespace

void CaseIndex::Directory::Insert(const std::string& name) {
    const auto [begin, end] = names.equal_range(name);
    if (std::find(begin, end, name) == end) names.insert(end, name);
}

void CaseIndex::Drop(Directories::iterator dir) {
    inotify_rm_watch(inotify_.get(), dir->second.watch);
    directories_.erase(dir);
}

void CaseIndex::TakeEvents() {
    ReadInotifyEvents(inotify_, [this](const inotify_event& event) {
        mutex_.AssertHeld();
        if ((event.mask & IN_Q_OVERFLOW) != 0) {
            while (!directories_.empty()) Drop(directories_.begin());
        }
        const auto dir = std::ranges::find(directories_, event.wd,
                                           [](const auto& entry) { return entry.second.watch; });
        if (dir == directories_.end()) return;

        // An event without a name, such as IN_IGNORED, means that the directory is gone.
        if (event.len == 0 || dir->second.names.size() >= dir->second.limit) {
            Drop(dir);
        } else {
            dir->second.Insert(event.name);
        }
    });
}

void CaseIndex::Evict() {
    const auto add_names = [](size_t sum, const auto& dir) {
        return sum + dir.second.names.size();
    };
    while (directories_.size() > kMaxDirectories ||
           (directories_.size() > 1 && std::accumulate(directories_.begin(), directories_.end(),
                                                       size_t{0}, add_names) > kMaxNames)) {
        Drop(std::ranges::min_element(directories_, {},
                                      [](const auto& dir) { return dir.second.last_use; }));
    }
}

std::optional<std::vector<std::string>> CaseIndex::Find(ino_t dir, const char* name) {
    const MutexLock lock(mutex_);
    if (!directories_.contains(dir)) return {};
    TakeEvents();
    const auto found = directories_.find(dir);
    if (found == directories_.end()) return {};

    found->second.last_use = ++uses_;
    const auto [begin, end] = found->second.names.equal_range(name);
    return std::vector<std::string>(begin, end);
}

void CaseIndex::Clear() {
    const MutexLock lock(mutex_);
    while (!directories_.empty()) Drop(directories_.begin());
}

void CaseIndex::Add(borrowed_fd dir, ino_t ino) {
    const MutexLock lock(mutex_);
    if (directories_.contains(ino)) return;
    if (inotify_ < 0) inotify_.reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));

    // The watch first, so that no name falls between it and the reading.
    const int watch =
            inotify_add_watch(inotify_.get(), ProcFdPath(dir).c_str(), IN_CREATE | IN_MOVED_TO);
    if (watch < 0) return;
    const auto added = directories_.emplace(ino, Directory{watch, ++uses_, 0, {}}).first;
    Directory& directory = added->second;

    const auto insert = [&directory](const dirent64& entry) {
        directory.Insert(entry.d_name);
        return true;
    };
    if (lseek(dir.get(), 0, SEEK_SET) != 0 || !ReadEntries(dir, kReadBatch, insert).ok()) {
        Drop(added);
        return;
    }
    directory.limit = 2 * directory.names.size() + kSlack;
    Evict();
}

}  // namespace android::sdcardfs
