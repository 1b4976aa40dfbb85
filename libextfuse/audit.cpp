// SPDX-License-Identifier: Apache-2.0

#include <extfuse/audit.h>

#include <linux/extfuse.h>
#include <unistd.h>

#include <cstring>
#include <string_view>

namespace android::extfuse {

std::vector<Event> AuditStream::Take() {
    std::vector<Event> events;
    TakeEach([&](const Event& event) { events.push_back(event); });
    return events;
}

bool AuditStream::TakeEach(const std::function<void(const Event&)>& visit) {
    char buffer[16 * 1024];
    const ssize_t size = read(fd_.get(), buffer, sizeof(buffer));
    if (size > 0) pending_.append(buffer, size);

    Event event;
    std::string_view rest = pending_;
    extfuse_event raw;
    while (rest.size() >= sizeof(raw)) {
        memcpy(&raw, rest.data(), sizeof(raw));
        if (rest.size() - sizeof(raw) < raw.path_len) break;

        event.time_ns = raw.time;
        event.dropped = raw.dropped;
        event.opcode = raw.opcode;
        event.uid = raw.uid;
        event.pid = static_cast<pid_t>(raw.pid);
        event.error = -raw.error;
        event.path = rest.substr(sizeof(raw), raw.path_len);
        visit(event);
        rest.remove_prefix(sizeof(raw) + raw.path_len);
    }
    const size_t taken = pending_.size() - rest.size();
    pending_.erase(0, taken);
    return taken > 0;
}

}  // namespace android::extfuse
