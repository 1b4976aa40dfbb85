// SPDX-License-Identifier: Apache-2.0

#include "tiers/access_checker.h"

#include <chrono>

#include "state/request.h"

namespace android::sdcardfs {

ErrnoOr<Tag> AccessChecker::TagOf(NodeId id) const {
    if (gated_ && !is_view()) return Tag();
    return volume_.tagger.OfPath(TRY(nodes_.PathOf(id)).path);
}

ErrnoOr<Tag> AccessChecker::Check(const Operation& operation, NodeId id) {
    return Judge(operation, TRY(TagOf(id)), id, nullptr);
}

ErrnoOr<Tag> AccessChecker::CheckName(const Operation& operation, NodeId parent, const char* name) {
    if (gated_ && !is_view()) return Tag();
    return Judge(operation, TRY(volume_.tagger.OfChild(TRY(TagOf(parent)), name)), parent, name);
}

ErrnoOr<Tag> AccessChecker::Judge(const Operation& operation, const Tag& tag, NodeId id,
                                  const char* name) {
    if (gated_) return tag;

    const fuse_ctx* caller = fuse_req_ctx(operation.req);
    int error = ViewRefuses(tag) ? EACCES : 0;
    if (!is_view()) {
        error = ErrnoOf(volume_.policy.Judge({caller->uid, caller->gid}, tag, operation.need));
    }
    if (audit_log_.active()) Record(operation, id, name, error);
    if (error == 0) return tag;
    ++*current_request.refusals;
    return Fail(error);
}

ErrnoOr<void> AccessChecker::CheckSpelling(NodeId parent, const char* name) const {
    if (strlen(name) > NAME_MAX) return Fail(ENAMETOOLONG);
    if (IsPlainName(name)) return {};

    const Tag tag = TRY(volume_.tagger.OfPath(TRY(nodes_.PathOf(parent)).path));
    if (volume_.tagger.IsSpecialAlias(tag, name)) return Fail(EINVAL);
    return {};
}

void AccessChecker::Note(fuse_req_t req, uint32_t opcode, NodeId id) {
    if (audit_log_.active()) Record({req, opcode, SDCARD_NEED_SEE}, id, nullptr, 0);
}

void AccessChecker::Record(const Operation& operation, NodeId id, const char* name, int error) {
    if (operation.opcode == kPrecheck && error == 0) return;

    std::string path = "/" + nodes_.PathOf(id).value_or(NodePath()).path;
    if (name != nullptr) path += (path.size() > 1 ? "/" : "") + std::string(name);
    if (path.size() >= PATH_MAX) path.clear();

    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    const fuse_ctx* caller = fuse_req_ctx(operation.req);
    audit_log_.Record({.time_ns = static_cast<uint64_t>(now.count()),
                       .dropped = 0,
                       .opcode = operation.opcode == kPrecheck ? FUSE_LOOKUP : operation.opcode,
                       .uid = caller->uid,
                       .pid = caller->pid,
                       .error = error,
                       .path = std::move(path)});
}

ErrnoOr<void> AccessChecker::CheckGate(const extfuse_ctx& ctx) const {
    if (const int error = volume_.policy.JudgeGate(config_, ctx)) return Fail(error);
    return {};
}

struct stat AccessChecker::Present(struct stat st, const Tag& tag) const {
    if (is_view()) {
        const sdcard_owner owner = volume_.policy.OwnerOf(config_, tag, st.st_mode);
        st.st_uid = owner.uid;
        st.st_gid = owner.gid;
        st.st_mode = (st.st_mode & S_IFMT) | owner.mode;
    } else if (sdcard_hides_links(&tag)) {
        st.st_nlink = 1;
    }
    return st;
}

}  // namespace android::sdcardfs
