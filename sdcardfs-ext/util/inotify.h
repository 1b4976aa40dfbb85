// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/inotify.h>
#include <unistd.h>

#include <android-base/unique_fd.h>

namespace android::sdcardfs {

// Calls `visit` on each event that is waiting on a non-blocking descriptor.
template <typename Visit>
void ReadInotifyEvents(base::borrowed_fd inotify, const Visit& visit) {
    alignas(inotify_event) char buffer[4096];
    ssize_t size = 0;
    while ((size = read(inotify.get(), buffer, sizeof(buffer))) > 0) {
        for (size_t offset = 0; offset < static_cast<size_t>(size);) {
            const auto* event = reinterpret_cast<const inotify_event*>(buffer + offset);
            visit(*event);
            offset += sizeof(*event) + event->len;
        }
    }
}

}  // namespace android::sdcardfs
