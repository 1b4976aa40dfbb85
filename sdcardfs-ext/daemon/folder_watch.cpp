// SPDX-License-Identifier: Apache-2.0

#include "daemon/folder_watch.h"

#include <fcntl.h>
#include <sys/inotify.h>

#include "lower/covered_folders.h"
#include "util/inotify.h"
#include "util/mount_info.h"

namespace android::sdcardfs {

Result<FolderWatch> FolderWatch::Create(const LowerTree& lower, std::vector<std::string> folders) {
    unique_fd inotify(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (inotify < 0) return ErrnoError() << "cannot watch the covered folders";
    return FolderWatch(lower, std::move(folders), std::move(inotify));
}

bool FolderWatch::Renew() {
    ReadInotifyEvents(inotify_, [](const inotify_event&) {});
    std::set<int> watches;
    bool complete = true;
    const auto watch = [&](const std::string& path, uint32_t mask) {
        const int added = inotify_add_watch(inotify_.get(), path.c_str(), mask | IN_MASK_ADD);
        if (added >= 0) watches.insert(added);
        complete &= added >= 0 || errno == ENOENT;
    };

    for (const std::string& folder : folders_) {
        // From the top down, so that what appears meanwhile is seen or reported.
        std::string path;
        auto dir = lower_.OpenFolder(path);
        for (const std::string& name : NamesIn(folder)) {
            if (!dir.ok()) break;
            watch(ProcFdPath(*dir), IN_CREATE | IN_DELETE | IN_MOVE);
            dir = lower_.OpenFolder(path += "/" + name);
        }
        if (!dir.ok()) continue;
        // The watch also keeps FAT from giving the folder another inode number.
        watch(ProcFdPath(*dir), IN_MOVE_SELF);
        // Losing a name changes its link count.
        watch(ProcFdPath(*dir) + "/" + kNoMedia, IN_ATTRIB | IN_MOVE_SELF | IN_DONT_FOLLOW);
    }
    for (const int old : std::exchange(watches_, watches)) {
        if (!watches.contains(old)) inotify_rm_watch(inotify_.get(), old);
    }
    return complete;
}

}  // namespace android::sdcardfs
