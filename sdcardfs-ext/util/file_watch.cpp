// SPDX-License-Identifier: Apache-2.0

#include "util/file_watch.h"

#include <android-base/file.h>

#include "util/inotify.h"

namespace android::sdcardfs {

Result<FileWatch> FileWatch::Create(const std::string& path) {
    const std::string dir = base::Dirname(path);
    unique_fd inotify(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (inotify < 0 ||
        inotify_add_watch(inotify.get(), dir.c_str(), IN_CLOSE_WRITE | IN_MOVED_TO) < 0) {
        return ErrnoError() << "cannot watch " << dir;
    }
    return FileWatch(std::move(inotify), base::Basename(path));
}

bool FileWatch::TakeChange() {
    bool changed = false;
    ReadInotifyEvents(inotify_, [&](const inotify_event& event) {
        changed |= (event.mask & IN_Q_OVERFLOW) != 0 || (event.len != 0 && name_ == event.name);
    });
    return changed;
}

}  // namespace android::sdcardfs
