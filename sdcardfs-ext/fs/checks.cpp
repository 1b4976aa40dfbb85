// SPDX-License-Identifier: Apache-2.0

// Verdicts: on requests where there is no gate, and on the gate's questions where there is.

#include "fs/file_system.h"

namespace android::sdcardfs {
namespace {

Caller CallerOf(fuse_req_t req) {
    const fuse_ctx* context = fuse_req_ctx(req);
    return {context->uid, context->gid};
}

}  // namespace

ErrnoOr<Tag> FileSystem::TagOf(NodeId id) const {
    return volume_.tagger.OfPath(TRY(nodes_->PathOf(id)).path);
}

ErrnoOr<Tag> FileSystem::Check(fuse_req_t req, NodeId id, sdcard_need need) const {
    if (gated_) return Tag();
    const Tag tag = TRY(TagOf(id));
    TRY(volume_.policy.Check(CallerOf(req), tag, need));
    return tag;
}

ErrnoOr<Tag> FileSystem::CheckName(fuse_req_t req, NodeId parent, const char* name,
                                   sdcard_need need) const {
    if (gated_) return Tag();
    const Tag tag = TRY(volume_.tagger.OfChild(TRY(TagOf(parent)), name));
    TRY(volume_.policy.Check(CallerOf(req), tag, need));
    return tag;
}

ErrnoOr<void> FileSystem::Answer(fuse_req_t req, NodeId id, unsigned int cmd,
                                 std::span<const std::byte> in) {
    const auto question = extfuse::ParseQuestion(cmd, in);
    if (!question) return Fail(ENOTTY);

    if (question->kind == EXTFUSE_ASK_TAG) {
        const Tag tag = TRY(volume_.tagger.OfChild(question->ctx.parent_tag, question->name));
        fuse_reply_ioctl(req, 0, &tag, sizeof(tag));
    } else if (question->kind == EXTFUSE_ASK_NAME) {
        const std::string name = TRY(nodes_->LowerNameOf(id));
        fuse_reply_ioctl(req, 0, name.data(), name.size());
    } else {
        TRY(volume_.policy.CheckGate(question->ctx));
        fuse_reply_ioctl(req, 0, nullptr, 0);
    }
    return {};
}

}  // namespace android::sdcardfs
