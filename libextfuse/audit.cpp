// SPDX-License-Identifier: Apache-2.0

#include <extfuse/audit.h>

#include <linux/extfuse.h>
#include <unistd.h>

#include <cstring>
#include <string_view>

namespace android::extfuse {

std::vector<Event> AuditStream::Take() {
    char buffer[16 * 1024];
    const ssize_t size = read(fd_.get(), buffer, sizeof(buffer));
    if (size > 0) pending_.append(buffer, size);

    std::vector<Event> events;
    std::string_view rest = pending_;
    extfuse_event raw;
    while (rest.size() >= sizeof(raw)) {
        memcpy(&raw, rest.data(), sizeof(raw));
        if (rest.size() - sizeof(raw) < raw.path_len) break;

        events.push_back({raw.time, raw.dropped, raw.opcode, raw.uid, static_cast<pid_t>(raw.pid),
                          -raw.error, std::string(rest.substr(sizeof(raw), raw.path_len))});
        rest.remove_prefix(sizeof(raw) + raw.path_len);
    }
    pending_.erase(0, pending_.size() - rest.size());
    return events;
}

}  // namespace android::extfuse
