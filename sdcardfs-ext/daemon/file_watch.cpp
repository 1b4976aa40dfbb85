// SPDX-License-Identifier: Apache-2.0

#include "daemon/file_watch.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <android-base/file.h>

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
    alignas(inotify_event) char buffer[4096];
    ssize_t size = 0;
    while ((size = read(inotify_.get(), buffer, sizeof(buffer))) > 0) {
        for (size_t offset = 0; offset < static_cast<size_t>(size);) {
            const auto* event = reinterpret_cast<const inotify_event*>(buffer + offset);
            changed |=
                    (event->mask & IN_Q_OVERFLOW) != 0 || (event->len != 0 && name_ == event->name);
            offset += sizeof(*event) + event->len;
        }
    }
    return changed;
}

}  // namespace android::sdcardfs
