// SPDX-License-Identifier: Apache-2.0

#include "tiers/access_checker.h"

#include <chrono>
#include <climits>

#include "tiers/audit_log.h"
#include "util/groups.h"

namespace android::sdcardfs {
namespace {

class DaemonChecker final : public AccessChecker {
  public:
    explicit DaemonChecker(const TierContext& context) : context_(context) {}

    ErrnoOr<Tag> TagOf(NodeId id) const override {
        return context_.tagger.OfPath(TRY(context_.nodes.PathOf(id)).path);
    }

    ErrnoOr<Tag> Check(const Operation& operation, NodeId id) override {
        return Judge(operation, TRY(TagOf(id)), id, nullptr);
    }

    ErrnoOr<Tag> CheckName(const Operation& operation, NodeId parent, const char* name) override {
        const Tag tag = TRY(context_.tagger.OfChild(TRY(TagOf(parent)), name));
        return Judge(operation, tag, parent, name);
    }

    void Note(const Request& request, uint32_t opcode, NodeId id) override {
        if (audit_log_.active()) Record({request, opcode, SDCARD_NEED_SEE}, id, nullptr, 0);
    }

    ErrnoOr<std::shared_ptr<EventSource>> Audit(std::optional<uid_t> uid,
                                                extfuse::Recorded recorded) override {
        return std::shared_ptr<EventSource>(audit_log_.Listen(uid, recorded));
    }

  private:
    ErrnoOr<Tag> Judge(const Operation& operation, const Tag& tag, NodeId id, const char* name);
    void Record(const Operation& operation, NodeId id, const char* name, int error);

    const TierContext context_;
    AuditLog audit_log_;
};

ErrnoOr<Tag> DaemonChecker::Judge(const Operation& operation, const Tag& tag, NodeId id,
                                  const char* name) {
    const Request& request = operation.request;
    int error = ViewRefuses(tag) ? EACCES : 0;
    if (!context_.is_view()) {
        const auto judge = [&](gid_t gid) {
            return ErrnoOf(context_.policy.Judge({request.uid, gid}, tag, operation.need),
                           operation.opcode);
        };
        error = judge(request.gid);
        // A request carries only the primary group, and the others take long to find.
        const gid_t group = error == 0 ? 0 : sdcard_group_of(&tag);
        if (group != 0 && HasGroup(request.pid, request.uid, group)) error = judge(group);
    }
    if (error != 0 || audit_log_.active()) Record(operation, id, name, error);
    if (error == 0) return tag;
    ++*request.refusals;
    return Fail(error);
}

void DaemonChecker::Record(const Operation& operation, NodeId id, const char* name, int error) {
    if (operation.opcode == kPrecheck && error == 0) return;

    std::string path = "/" + context_.nodes.PathOf(id).value_or(NodePath()).path;
    if (name != nullptr) path += (path.size() > 1 ? "/" : "") + std::string(name);
    if (path.size() >= PATH_MAX) path.clear();

    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    audit_log_.Record({.time_ns = static_cast<uint64_t>(now.count()),
                       .dropped = 0,
                       .opcode = operation.opcode == kPrecheck ? FUSE_LOOKUP : operation.opcode,
                       .uid = operation.request.uid,
                       .pid = operation.request.pid,
                       .error = error,
                       .path = std::move(path)});
}

class KernelEvents final : public EventSource {
  public:
    explicit KernelEvents(extfuse::AuditStream stream) : stream_(std::move(stream)) {}

    borrowed_fd fd() const override { return stream_.fd(); }
    std::vector<extfuse::Event> Take() override { return stream_.Take(); }

  private:
    extfuse::AuditStream stream_;
};

class GateChecker final : public AccessChecker {
  public:
    GateChecker(const TierContext& context, const extfuse::Binding& binding, NodeOpener* opener)
        : context_(context), binding_(binding), opener_(*opener) {}

    // Only a view needs the tag, for the owner and mode that it shows.
    ErrnoOr<Tag> TagOf(NodeId id) const override {
        if (!context_.is_view()) return Tag();
        const auto path = opener_.PathOf(id);
        if (path.ok()) return context_.tagger.OfPath(*path);
        // A file that is open goes on working wherever it is.
        if (S_ISDIR(TRY(context_.nodes.LowerIdOf(id)).type)) return Fail(path.error());
        return Tag();
    }

    ErrnoOr<Tag> Check(const Operation& /*operation*/, NodeId id) override { return TagOf(id); }

    ErrnoOr<Tag> CheckName(const Operation& /*operation*/, NodeId parent,
                           const char* name) override {
        if (!context_.is_view()) return Tag();
        return context_.tagger.OfChild(TRY(TagOf(parent)), name);
    }

    // The kernel has recorded it.
    void Note(const Request& /*request*/, uint32_t /*opcode*/, NodeId /*id*/) override {}

    ErrnoOr<std::shared_ptr<EventSource>> Audit(std::optional<uid_t> uid,
                                                extfuse::Recorded recorded) override {
        extfuse::AuditStream stream = TRY(binding_.Audit(uid, recorded));
        return std::shared_ptr<EventSource>(std::make_shared<KernelEvents>(std::move(stream)));
    }

  private:
    const TierContext context_;
    const extfuse::Binding binding_;
    NodeOpener& opener_;
};

}  // namespace

std::unique_ptr<AccessChecker> MakeDaemonChecker(const TierContext& context) {
    return std::make_unique<DaemonChecker>(context);
}

std::unique_ptr<AccessChecker> MakeGateChecker(const TierContext& context,
                                               const extfuse::Binding& binding,
                                               NodeOpener* opener) {
    return std::make_unique<GateChecker>(context, binding, opener);
}

}  // namespace android::sdcardfs
