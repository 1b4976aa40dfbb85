// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <linux/fuse.h>

#include <memory>
#include <optional>
#include <vector>

#include <extfuse/binding.h>

#include "state/request.h"
#include "tiers/context.h"
#include "tiers/node_opener.h"

namespace android::sdcardfs {

// What a request is about to do.
struct Operation {
    const Request& request;
    // For the audit stream. With kPrecheck, only a refusal is recorded, as FUSE_LOOKUP.
    uint32_t opcode;
    sdcard_need need;
};
inline constexpr uint32_t kPrecheck = 0;

// The events for one `sdcardctl audit`. They are recorded until this is destroyed.
class EventSource {
  public:
    virtual ~EventSource() = default;

    // Readable when Take() has something.
    virtual borrowed_fd fd() const = 0;
    virtual std::vector<extfuse::Event> Take() = 0;
};

// Applies the access rules to the requests of one connection. Any thread may call.
//
// The calls that succeed give the file's tag, for Presenter. It may be empty if the attributes in
// the reply do not depend on it.
class AccessChecker {
  public:
    virtual ~AccessChecker() = default;

    // Checks nothing.
    virtual ErrnoOr<Tag> TagOf(NodeId id) const = 0;
    virtual ErrnoOr<Tag> Check(const Operation& operation, NodeId id) = 0;
    // The name need not exist.
    virtual ErrnoOr<Tag> CheckName(const Operation& operation, NodeId parent, const char* name) = 0;

    // Audits an operation on an open file, which was checked when it was opened.
    virtual void Note(const Request& request, uint32_t opcode, NodeId id) = 0;
    // Starts recording the operations of `uid`, or of everyone.
    virtual ErrnoOr<std::shared_ptr<EventSource>> Audit(std::optional<uid_t> uid,
                                                        extfuse::Recorded recorded) = 0;
};

// On a per-uid mount, checks each request. On a view it only refuses the reserved names, and the
// kernel checks the rest against owners and modes (default_permissions).
std::unique_ptr<AccessChecker> MakeDaemonChecker(const TierContext& context);

// Allows everything, because the BPF gate has checked each request before it is sent. `opener` must
// outlive the result.
std::unique_ptr<AccessChecker> MakeGateChecker(const TierContext& context,
                                               const extfuse::Binding& binding, NodeOpener* opener);

}  // namespace android::sdcardfs
