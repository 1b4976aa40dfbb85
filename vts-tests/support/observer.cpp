// SPDX-License-Identifier: Apache-2.0

#include "support/observer.h"

#include <gtest/gtest.h>

#include "support/process.h"

namespace android::sdcardfs::vts {

std::string Watch(const std::string& path) {
    const unique_fd inotify(inotify_init1(IN_CLOEXEC));
    return Outcome(inotify_add_watch(inotify.get(), path.c_str(), IN_ALL_EVENTS));
}

Observer::Observer(const std::string& path) : fd_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
    EXPECT_EQ(Outcome(inotify_add_watch(fd_.get(), path.c_str(), IN_ALL_EVENTS)), "ok");
}

bool Observer::Hears(std::vector<uint32_t> masks) {
    return WaitUntil([&] {
        alignas(inotify_event) char buffer[4096];
        const ssize_t size = read(fd_.get(), buffer, sizeof(buffer));
        for (ssize_t offset = 0; offset < size && !masks.empty();) {
            const auto* event = reinterpret_cast<const inotify_event*>(&buffer[offset]);
            if ((event->mask & masks.front()) != 0) masks.erase(masks.begin());
            offset += static_cast<ssize_t>(sizeof(*event) + event->len);
        }
        return masks.empty();
    });
}

}  // namespace android::sdcardfs::vts
