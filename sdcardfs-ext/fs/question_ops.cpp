// SPDX-License-Identifier: Apache-2.0

#include "fs/question_ops.h"

#include <android-base/strings.h>

#include "tiers/fuse.h"

namespace android::sdcardfs {

ErrnoOr<void> QuestionOps::Answer(Request& request, NodeId id, unsigned int cmd,
                                  std::span<const std::byte> in) const {
    const auto question = extfuse::ParseQuestion(cmd, in);
    if (!question) return Fail(ENOTTY);

    if (question->kind == EXTFUSE_ASK_TAG) {
        // The name is not plain ASCII, and may be an alias.
        const Tag tag = TRY(tagger.OfChild(question->ctx.parent_tag, question->name));
        fuse_reply_ioctl(request.req, 0, &tag, sizeof(tag));
    } else if (question->kind == EXTFUSE_ASK_NAME) {
        // The lower file is not under the name that was looked up.
        std::string name = TRY(nodes.LowerNameOf(id));
        // The kernel has renamed the node since, and this is no spelling of its present name.
        if (!base::EqualsIgnoreCase(name, question->name)) name.clear();
        if (shared_obb.Replaces(TRY(tagger.OfChild(question->ctx.parent_tag, question->name)))) {
            name = std::string("/") + SharedObb::kName;
        }
        fuse_reply_ioctl(request.req, 0, name.data(), name.size());
    } else if (question->kind == EXTFUSE_ASK_MOVED) {
        covered.DetachStale();
        fuse_reply_ioctl(request.req, 0, nullptr, 0);
    } else {
        // EXTFUSE_ASK_GATE: the gate lacks a fact, or wants MediaProvider asked.
        if (const int error = policy.JudgeGate(config, question->ctx)) return Fail(error);
        fuse_reply_ioctl(request.req, 0, nullptr, 0);
    }
    return {};
}

}  // namespace android::sdcardfs
