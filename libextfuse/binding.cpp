// SPDX-License-Identifier: Apache-2.0

#include <extfuse/binding.h>

#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>

namespace android::extfuse {

using base::expected;
using base::unexpected;

namespace {

// Returns false with errno set.
bool AddLayers(base::borrowed_fd fuse_fd, const BindOptions& options) {
    extfuse_layers layers = {};
    if (options.layer_fds.size() > std::size(layers.root_fds)) {
        errno = EINVAL;
        return false;
    }
    layers.timeout_ms = std::clamp<int64_t>(options.layer_timeout.count(), 0, INT32_MAX);
    layers.count = options.layer_fds.size();
    std::ranges::copy(options.layer_fds, layers.root_fds);
    return ioctl(fuse_fd.get(), EXTFUSE_IOC_LAYERS, &layers) == 0;
}

}  // namespace

bool HasExtFuse(base::borrowed_fd fuse_fd) {
    extfuse_stats stats;
    return ioctl(fuse_fd.get(), EXTFUSE_IOC_STATS, &stats) == 0 || errno == EPERM;
}

base::Result<Binding> Binding::Bind(base::borrowed_fd fuse_fd, const BindOptions& options) {
    extfuse_bind bind = {};
    if (options.programs.size() >= sizeof(bind.name)) {
        return base::Error(ENAMETOOLONG) << "cannot bind to '" << options.programs << "'";
    }
    bind.version = EXTFUSE_VERSION;
    options.programs.copy(bind.name, sizeof(bind.name));
    std::ranges::copy(options.data, bind.conn_data);
    if (options.root_fd >= 0) {
        bind.flags = EXTFUSE_BIND_BACKING;
        bind.root_fd = options.root_fd;
        bind.root_tag = options.root_tag;
    }
    if (!options.has_acls) bind.flags |= EXTFUSE_BIND_NO_ACL;
    if (options.checks_shown) bind.flags |= EXTFUSE_BIND_SHOWN;
    if (ioctl(fuse_fd.get(), EXTFUSE_IOC_BIND, &bind) == 0) {
        if (options.layer_fds.empty() || AddLayers(fuse_fd, options)) return Binding(fuse_fd.get());
        return base::ErrnoError() << "the kernel cannot make the union";
    }

    const int error = errno;
    std::string reason;
    switch (error) {
        case ENOTTY:
            reason = "the kernel has no ExtFUSE";
            break;
        case ENOENT:
            reason = "the BPF programs '" + options.programs + "' are not loaded";
            break;
        case EPROTONOSUPPORT:
            reason = "the kernel's ExtFUSE is older than version " + std::to_string(bind.version);
            break;
        default:
            reason = std::string("cannot bind to the BPF programs: ") + strerror(error);
    }
    return unexpected(base::ResultError(reason, error));
}

expected<void, int> Binding::Control(std::span<const std::byte> message) const {
    extfuse_control control = {};
    if (message.size() > sizeof(control.message)) return unexpected(EMSGSIZE);
    control.size = message.size();
    std::ranges::copy(message, reinterpret_cast<std::byte*>(control.message));
    if (ioctl(fuse_fd_, EXTFUSE_IOC_CONTROL, &control) != 0) return unexpected(errno);
    return {};
}

expected<base::unique_fd, int> Binding::Open(uint64_t nodeid, int flags) const {
    extfuse_open request = {.nodeid = nodeid, .flags = static_cast<uint32_t>(flags), .padding = 0};
    base::unique_fd fd(ioctl(fuse_fd_, EXTFUSE_IOC_OPEN, &request));
    if (fd < 0) return unexpected(errno);
    return fd;
}

expected<uint64_t, int> Binding::Find(uint64_t parent, std::string_view name) const {
    extfuse_find request = {.nodeid = parent, .name = {}};
    if (name.size() >= sizeof(request.name)) return unexpected(ENAMETOOLONG);
    name.copy(request.name, name.size());
    if (ioctl(fuse_fd_, EXTFUSE_IOC_FIND, &request) != 0) return unexpected(errno);
    return uint64_t{request.nodeid};
}

expected<void, int> Binding::Fix(uint64_t nodeid) const {
    if (ioctl(fuse_fd_, EXTFUSE_IOC_FIX, &nodeid) != 0) return unexpected(errno);
    return {};
}

expected<extfuse_stats, int> Binding::Stats() const {
    extfuse_stats stats = {};
    if (ioctl(fuse_fd_, EXTFUSE_IOC_STATS, &stats) != 0) return unexpected(errno);
    return stats;
}

expected<AuditStream, int> Binding::Audit(std::optional<uid_t> uid, Recorded recorded) const {
    extfuse_audit request = {.uid = uid.value_or(EXTFUSE_AUDIT_ANY_UID),
                             .flags = recorded == Recorded::kRefusals ? EXTFUSE_AUDIT_REFUSALS : 0};
    base::unique_fd fd(ioctl(fuse_fd_, EXTFUSE_IOC_AUDIT, &request));
    if (fd < 0) return unexpected(errno);
    return AuditStream(std::move(fd));
}

expected<AuditStream, int> Binding::Log(std::optional<uid_t> uid, uint64_t opcodes,
                                        uint32_t queue_size) const {
    extfuse_log request = {.opcodes = opcodes,
                           .uid = uid.value_or(EXTFUSE_AUDIT_ANY_UID),
                           .queue_size = queue_size};
    base::unique_fd fd(ioctl(fuse_fd_, EXTFUSE_IOC_LOG, &request));
    if (fd < 0) return unexpected(errno);
    return AuditStream(std::move(fd));
}

std::optional<Question> ParseQuestion(unsigned int cmd, std::span<const std::byte> in) {
    if (cmd < EXTFUSE_ASK_GATE || cmd > EXTFUSE_ASK_MOVED) return {};

    // A later kernel may send more, but a user's ioctl with these numbers carries nothing.
    extfuse_question question;
    if (in.size() < sizeof(question)) return {};
    memcpy(&question, in.data(), sizeof(question));
    return Question{.kind = cmd,
                    .name = {question.name, strnlen(question.name, sizeof(question.name))},
                    .ctx = question.ctx};
}

}  // namespace android::extfuse
